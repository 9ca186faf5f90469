"""Core as an OpenID Connect client: the authorisation code flow, with PKCE.

A sign-in starts with one random secret that only the browser keeps. Its `state`, `nonce` and PKCE verifier all follow
from that secret, so any replica can finish a sign-in that another began.
"""

import contextlib
import hashlib
import secrets
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

import httpx
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import ExpiredTokenError, JoseError
from joserfc.jwk import KeySet, import_key
from joserfc.jws import JWSRegistry
from pydantic import BaseModel, ValidationError

from modgate_core.errors import CoreError, Unauthenticated
from modgate_core.services.people import Identity
from modgate_core.settings import Provider, is_protected

ANSWER_SECONDS = 10
METADATA_SECONDS = 300
CLOCK_SKEW_SECONDS = 30
ALGORITHMS = [*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA", "Ed25519"]
"""Only signatures by the provider's own keys. That leaves out `none`, and those made with the client's secret."""

Document = dict[str, Any]
"""A JSON object from the provider."""


class ProviderFault(CoreError):
    status = 502


class _Metadata(BaseModel):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]
    authorization_response_iss_parameter_supported: bool = False


class _Tokens(BaseModel):
    id_token: str
    access_token: str
    token_type: str


class OpenIdClient:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._trusted = httpx.create_ssl_context()
        self._known: tuple[float, _Metadata] | None = None

    @staticmethod
    def state_of(secret: str) -> str:
        return _derived("state", secret)

    def authorization_url(self, secret: str, redirect_uri: str) -> str:
        metadata = self._metadata()
        if not self._provider.client_secret and not is_protected(redirect_uri):
            raise CoreError("Signing in with no client secret needs HTTPS. Give core an https:// --url, or a secret.")
        usual = "profile email groups" if "groups" in metadata.scopes_supported else "profile email"
        scopes = dict.fromkeys(["openid", *(self._provider.scopes or usual).replace(",", " ").split()])
        return prepare_grant_uri(
            metadata.authorization_endpoint,
            self._provider.client_id,
            "code",
            redirect_uri,
            " ".join(scopes),
            self.state_of(secret),
            nonce=_derived("nonce", secret),
            code_challenge=create_s256_code_challenge(_derived("verifier", secret)),
            code_challenge_method="S256",
        )

    def identify(self, secret: str, redirect_uri: str, answer: Mapping[str, str]) -> Identity:
        """`answer` is the query with which the browser came back. Raises Unauthenticated or ProviderFault."""
        if not secret or not secrets.compare_digest(self.state_of(secret).encode(), answer.get("state", "").encode()):
            raise Unauthenticated("This sign-in did not start in this browser, or it took too long. Try again.")
        metadata = self._metadata()
        must_name_issuer = "iss" in answer or metadata.authorization_response_iss_parameter_supported
        if must_name_issuer and answer.get("iss") != metadata.issuer:
            raise Unauthenticated("The answer does not name the issuer that core is set up with.")
        if "error" in answer or not answer.get("code"):
            raise Unauthenticated(f"The provider did not sign you in: {answer.get('error', 'it sent no code')[:100]}.")
        tokens = self._redeem(metadata, answer["code"], redirect_uri, _derived("verifier", secret))
        claims = self._verified_claims(metadata, tokens, _derived("nonce", secret))
        name, groups = _name(claims), self._groups(claims)
        if metadata.userinfo_endpoint and (groups is None or not name):
            # The two are read apart, because one's `email_verified` says nothing of the other's address.
            more = self._user_info(metadata.userinfo_endpoint, tokens, claims)
            name, groups = name or _name(more), self._groups(more) if groups is None else groups
        return Identity(metadata.issuer, claims["sub"], name or claims["sub"], groups or [])

    def _metadata(self) -> _Metadata:
        if self._known and time.monotonic() < self._known[0]:
            return self._known[1]
        issuer = self._provider.issuer
        try:
            metadata = _Metadata.model_validate(self._ask(f"{issuer.rstrip('/')}/.well-known/openid-configuration"))
        except ValidationError:
            raise ProviderFault(f"{issuer} does not describe itself as an OpenID Connect provider.") from None
        if metadata.issuer != issuer:
            raise ProviderFault(f"The provider calls itself {metadata.issuer[:200]}. Give that as --oidc-issuer.")
        endpoints = metadata.authorization_endpoint, metadata.token_endpoint, metadata.jwks_uri
        if not all(map(is_protected, (*endpoints, metadata.userinfo_endpoint or issuer))):
            raise ProviderFault("The provider names an endpoint that does not use HTTPS.")
        self._known = time.monotonic() + METADATA_SECONDS, metadata
        return metadata

    def _redeem(self, metadata: _Metadata, code: str, redirect_uri: str, verifier: str) -> _Tokens:
        client, secret = self._provider.client_id, self._provider.client_secret
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri}
        form["code_verifier"], auth = verifier, None
        if secret and "client_secret_basic" in metadata.token_endpoint_auth_methods_supported:
            auth = httpx.BasicAuth(quote_plus(client), quote_plus(secret))
        else:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
        try:
            tokens = _Tokens.model_validate(self._ask(metadata.token_endpoint, form, auth))
        except ValidationError:
            raise ProviderFault("The provider's answer lacks an ID token or an access token.") from None
        if tokens.token_type.lower() != "bearer":
            raise ProviderFault("The provider's access token is not a bearer token.")
        return tokens

    def _verified_claims(self, metadata: _Metadata, tokens: _Tokens, nonce: str) -> Document:
        """The keys are fetched for each sign-in, so the provider can replace one at any time."""
        client, registry = self._provider.client_id, JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        published = self._ask(metadata.jwks_uri)
        expected = {"client_id": client, "nonce": nonce, "access_token": tokens.access_token}
        try:
            token = jwt.decode(tokens.id_token, _usable_keys(published), registry=registry)
            claims = CodeIDToken(token.claims, token.header, {"iss": {"value": metadata.issuer}}, expected)
            claims.validate(leeway=CLOCK_SKEW_SECONDS)
        except ExpiredTokenError:
            raise _bad_token("it has expired. Check the clocks of core and the provider") from None
        except JoseError as error:
            raise _bad_token((error.description or error.error)[:200].rstrip(".")) from None
        except (ValueError, TypeError, KeyError):
            raise _bad_token("it or the provider's list of keys is malformed") from None
        if claims["iss"] != metadata.issuer:
            raise _bad_token("its `iss` is another issuer")
        if claims["aud"] not in (client, [client]):
            raise _bad_token("its `aud` names an audience other than core")
        if not isinstance(claims["sub"], str) or not claims["sub"]:
            raise _bad_token("its `sub` names nobody")
        return dict(claims)

    def _user_info(self, endpoint: str, tokens: _Tokens, claims: Document) -> Document:
        more = self._ask(endpoint, headers={"Authorization": f"Bearer {tokens.access_token}"})
        if more.get("sub") != claims["sub"]:
            raise Unauthenticated("The provider's user info is about someone other than the ID token's `sub`.")
        return more

    def _groups(self, claims: Document) -> list[str] | None:
        """The claim's name is tried whole, and then as a path such as `realm_access.roles`."""
        name = self._provider.groups_claim
        found: object = claims
        for step in [name] if name in claims else name.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        if isinstance(found, list):
            return [group for group in found if isinstance(group, str)]
        return [found] if isinstance(found, str) else None

    def _ask(
        self,
        url: str,
        form: Mapping[str, str] | None = None,
        auth: httpx.Auth | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Document:
        method, headers = "POST" if form else "GET", {"Accept": "application/json", **(headers or {})}
        try:
            with httpx.Client(verify=self._trusted, timeout=ANSWER_SECONDS, auth=auth) as http:
                response = http.request(method, url, data=form, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            hint = " Name its CA in SSL_CERT_FILE." if "CERTIFICATE_VERIFY" in str(error) else ""
            raise ProviderFault(f"Core cannot reach the provider at {url} ({type(error).__name__}).{hint}") from None
        try:
            document = response.json()
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise ProviderFault(f"The provider answered {url} with HTTP {response.status_code} and no JSON object.")
        if response.status_code != httpx.codes.OK:
            cause = str(document.get("error", f"HTTP {response.status_code}"))[:100]
            raise ProviderFault(f"The provider refused core's request to {url}: {cause}.")
        return document


def _derived(purpose: str, secret: str) -> str:
    return hashlib.sha256(f"{purpose}:{secret}".encode(errors="replace")).hexdigest()


def _usable_keys(published: Document) -> KeySet:
    """RFC 7517 has a client pass over any key that it cannot read, such as one on a newer curve."""
    keys = []
    for key in published["keys"]:
        with contextlib.suppress(JoseError, ValueError, TypeError, KeyError):
            keys.append(import_key(key))
    return KeySet(keys)


def _name(claims: Document) -> str:
    """An address that the provider calls unverified could be anybody's, so it is passed over."""
    email = None if claims.get("email_verified") in (False, "false") else claims.get("email")
    names = (email, claims.get("preferred_username"), claims.get("name"))
    return next((name for name in names if isinstance(name, str) and name.strip()), "")


def _bad_token(cause: str) -> Unauthenticated:
    return Unauthenticated(f"Core refused the provider's ID token: {cause}.")

"""A real OpenID Connect provider on loopback, behind a layer that can make it lie."""

import contextlib
import json
import logging
import operator
import threading

import oidc_provider_mock
from authlib.oauth2 import OAuth2Request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jws, jwt
from joserfc.jwk import RSAKey
from oidc_provider_mock._app import OpenIDCode
from werkzeug import Request, Response
from werkzeug.serving import make_server

from modgate_core.settings import Provider

GROUPS = {"admin": ["security"], "approver": ["leads"], "viewer": ["auditors"], "enroll": ["engineers"]}
PEOPLE = {
    "admin-1": ["security"],
    "admin-2": ["engineers", "security"],
    "lead-1": ["leads"],
    "lead-2": ["leads"],
    "auditor": ["auditors"],
    "developer": ["engineers"],
    "guest": ["sales"],
}
"""Each subject's groups. Its address is SUBJECT@example.com."""


def _fit_the_provider_to_authlib():
    """oidc-provider-mock 0.3.4 uses server-side names that Authlib 1.10 has replaced. Core uses none of them."""
    for name in ("redirect_uri", "data"):
        setattr(OAuth2Request, name, property(operator.attrgetter(f"payload.{name}")))
    OpenIDCode.get_client_claims = lambda self, _: {"iss": self.get_jwt_config(None)["iss"]}
    OpenIDCode.resolve_client_private_key = lambda self, _: self.get_jwt_config(None)["key"]


class LocalProvider:
    """While nothing is set, every answer is the provider's own."""

    def __init__(self):
        users = [
            oidc_provider_mock.User(sub=sub, claims={"email": f"{sub}@example.com", "groups": groups})
            for sub, groups in PEOPLE.items()
        ]
        self._app = oidc_provider_mock.app(require_nonce=True, user_claims=users)
        self._key = RSAKey.generate_key(2048, auto_kid=True)
        self._challenges = set()
        self.url = ""
        self.tell_the_truth()

    def tell_the_truth(self):
        self.claims = None
        """Changes to the ID token, which is then signed again by a listed key. None removes a claim."""
        self.sign = lambda claims: jwt.encode({"alg": "RS256", "kid": self._key.kid}, claims, self._key)
        self.documents = {}
        """Changes to the JSON at a path."""

    def settings(self, **more):
        return Provider(self.url, GROUPS, "modgate", "a made-up secret", **more)

    def options(self):
        groups = zip(("admins", "approvers", "viewers", "developers"), GROUPS.values(), strict=True)
        named = [f"--oidc-{role}={','.join(names)}" for role, names in groups]
        return [f"--oidc-issuer={self.url}", "--oidc-client-id=modgate", "--oidc-client-secret=made-up", *named]

    def __call__(self, environ, start_response):
        request = Request(environ)
        form = Request.from_values(data=request.get_data(), content_type=request.content_type, method="POST").form
        if request.args.get("code_challenge_method") == "S256":
            self._challenges.add(request.args["code_challenge"])
        if (
            request.path == "/oauth2/token"
            and create_s256_code_challenge(form["code_verifier"]) not in self._challenges
        ):
            return Response('{"error": "invalid_grant"}', 400)(environ, start_response)
        answer = self._app.test_client().open(
            request.path,
            base_url=request.host_url,
            query_string=request.query_string.decode(),
            method=request.method,
            headers=list(request.headers),
            data=request.get_data(),
        )
        if answer.is_json:
            answer.set_data(json.dumps(self._changed(answer.json) | self.documents.get(request.path, {})))
        return answer(environ, start_response)

    def _changed(self, document):
        if self.claims is not None and "keys" in document:
            document["keys"].append(self._key.as_dict(private=False))
        if self.claims is not None and "id_token" in document:
            claims = json.loads(jws.extract_compact(document["id_token"].encode()).payload) | self.claims
            document["id_token"] = self.sign({name: value for name, value in claims.items() if value is not None})
        return document


@contextlib.contextmanager
def local_provider():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    _fit_the_provider_to_authlib()
    provider = LocalProvider()
    # By name, so that to a browser it is another site than core, which is at 127.0.0.1.
    server = make_server("localhost", 0, provider, threaded=True)
    provider.url = f"http://localhost:{server.server_port}"
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    try:
        yield provider
    finally:
        server.shutdown()
        thread.join()

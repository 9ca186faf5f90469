"""Signing in through a real provider, and refusing what a wrong or hostile one sends."""

import base64
import functools
import json
import subprocess
import sys
import time

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.settings import Provider, Settings
from tests.core.people.company import ON_BOTH, person, sign_in, way_back
from tests.core.portal.client import Client
from tests.core.provider import GROUPS
from tests.product import modgate

DISCOVERY = "/.well-known/openid-configuration"


def assert_refused(core, page, cause, status=401):
    assert (page.status, page.texts("h1")) == (status, ["Sign in"]) and cause in page.text, page.text
    assert "modgate_session" not in page.client.http.cookies
    assert core.audit.entries()[0].action == "sign-in.failed"


@ON_BOTH
def test_groups_give_the_role_and_the_audit_log_names_the_person(new_core):
    for subject, role in (("admin-2", "admin"), ("lead-1", "approver"), ("auditor", "viewer")):
        page = sign_in(new_core, subject, then="/portal/audit?before=999")
        assert page.texts(".account p") == [f"{subject}@example.com{role}"]
        assert page.response.url.query == b"before=999"
        assert page.texts("tbody tr")[0].split()[2:4] == [f"{subject}@example.com", "sign-in"]
    assert len(page.client.get("/portal/people").texts("tbody tr")) == 3
    assert page.client.get("/portal/tokens").status == 403


def test_a_person_with_no_role_is_refused_and_a_developer_may_only_enrol(new_core):
    assert_refused(new_core, sign_in(new_core, "guest"), "none of your groups has a role", 403)
    assert new_core.audit.entries()[0].actor.startswith("guest@example.com (") and new_core.people.all() == []
    page = sign_in(new_core, "developer")
    assert page.texts("h1") == ["Enrol a machine"] and page.client.get("/portal/decisions").status == 403
    assert page.press("Sign out").texts("h1") == ["Sign in"]


def test_the_request_has_a_fresh_state_and_nonce_and_pkce(new_core):
    answers = [Client(new_core).http.get("/portal/sign-in/provider", follow_redirects=False) for _ in range(2)]
    first, second = (httpx.URL(answer.headers["location"]).params for answer in answers)
    assert len({query[name] for query in (first, second) for name in ("state", "nonce", "code_challenge")}) == 6
    assert (first["response_type"], first["code_challenge_method"]) == ("code", "S256")
    assert first["scope"].startswith("openid ") and first["redirect_uri"] == "http://testserver/portal/sign-in/callback"


def test_a_wrong_state_is_refused(new_core):
    client = Client(new_core)
    back = way_back(client, "admin-1")
    for state in ("", "é", back.params["state"][:-1] + "x"):
        assert_refused(new_core, client.get(str(back.copy_set_param("state", state))), "did not start in this browser")


def test_the_way_back_works_only_once_and_only_in_the_browser_that_began(new_core):
    client = Client(new_core)
    back, other_tab = way_back(client, "admin-1"), way_back(client, "admin-1")
    assert_refused(new_core, Client(new_core).get(str(back)), "did not start in this browser")
    assert [client.get(str(url)).status for url in (back, other_tab, back)] == [200, 200, 401]


def test_an_id_token_with_a_wrong_claim_is_refused(new_core, provider):
    provider.claims = {}
    assert sign_in(new_core, "admin-1").texts("h1") == ["Overview"]
    for claims, cause in [
        ({"nonce": "another sign-in's"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"iss": "https://elsewhere.example.com"}, "iss"),
        ({"iss": provider.url + "/"}, "iss"),
        ({"iss": [provider.url]}, "iss"),
        ({"aud": "another-client"}, "aud"),
        ({"aud": ["modgate", "another-client"], "azp": "modgate"}, "aud"),
        ({"azp": "another-client"}, "azp"),
        ({"exp": int(time.time()) - 120}, "expired"),
        ({"exp": None}, "exp"),
        ({"exp": "never"}, "exp"),
        ({"iat": int(time.time()) + 3600}, "ID token"),
        ({"sub": ""}, "sub"),
        ({"at_hash": "x" * 22}, "at_hash"),
    ]:
        provider.claims = claims
        assert_refused(new_core, sign_in(new_core, "admin-1"), cause)


def test_an_id_token_that_the_providers_keys_did_not_sign_is_refused(new_core, provider):
    def unsigned(claims):
        parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
        return "".join(part.decode().rstrip("=") + "." for part in parts)

    provider.claims, stranger = {}, RSAKey.generate_key(2048)
    for provider.sign in [
        unsigned,
        lambda claims: jwt.encode({"alg": "RS256"}, claims, stranger),
        lambda claims: jwt.encode({"alg": "HS256"}, claims, OctKey.import_key("a made-up secret")),
        lambda _: "not a token",
    ]:
        assert_refused(new_core, sign_in(new_core, "admin-1"), "refused the provider's ID token")


def test_the_provider_may_change_its_keys_and_list_kinds_that_core_does_not_know(new_core, provider):
    provider.claims = {}
    for algorithm, key in (("ES256", ECKey.generate_key("P-256")), ("PS256", RSAKey.generate_key(2048))):
        unknown = [{"kty": "future", "kid": "a"}, {"kty": "EC", "crv": "future", "x": "AA", "y": "AA"}, {"kty": "RSA"}]
        provider.documents = {"/jwks": {"keys": [*unknown, key.as_dict(private=False, kid="b")]}}
        provider.sign = functools.partial(jwt.encode, {"alg": algorithm, "kid": "b"}, key=key, algorithms=[algorithm])
        assert sign_in(new_core, "admin-1").texts("h1") == ["Overview"]


def test_a_client_with_no_secret_does_not_have_codes_sent_over_plain_http(tmp_path, provider):
    public = Provider(provider.url, GROUPS, "modgate")
    for url, status in (("http://core.example.com", 400), ("https://core.example.com", 303), ("http://[::1]", 303)):
        with Core(tmp_path, settings=Settings(url, public)) as core:
            answer = Client(core).http.get("/portal/sign-in/provider", follow_redirects=False)
        assert (answer.status_code, "needs HTTPS" in answer.text) == (status, status == 400)


def test_a_provider_may_take_the_secret_only_in_the_form(new_core, provider):
    provider.documents = {DISCOVERY: {"token_endpoint_auth_methods_supported": ["client_secret_post"]}}
    assert sign_in(new_core, "admin-1").texts("h1") == ["Overview"]


def test_an_answer_that_names_another_issuer_or_an_error_is_refused(new_core):
    for name, cause in (("iss", "does not name the issuer"), ("error", "did not sign you in: <b>")):
        client = Client(new_core)
        assert_refused(new_core, client.get(str(way_back(client, "admin-1").copy_set_param(name, "<b>"))), cause)


def test_groups_may_come_from_the_user_info_but_only_the_same_subjects(new_core, provider):
    provider.claims = {"groups": None}
    assert sign_in(new_core, "lead-1").texts(".account .small") == ["approver"]
    provider.documents = {"/userinfo": {"sub": "admin-1"}}
    assert_refused(new_core, sign_in(new_core, "lead-1"), "about someone other")


def test_groups_may_lie_in_a_nested_claim(tmp_path, provider):
    provider.claims = {"realm_access": {"roles": ["leads"]}}
    with Core(tmp_path, settings=Settings(provider=provider.settings(groups_claim="realm_access.roles"))) as core:
        assert sign_in(core, "guest").texts(".account .small") == ["approver"]
        provider.claims = {"realm_access": {"other": 1}}
        provider.documents = {"/userinfo": {"realm_access": {"roles": ["auditors"]}}}
        assert sign_in(core, "guest").texts(".account .small") == ["viewer"]


def test_a_provider_that_is_down_or_misnamed_is_explained_and_tokens_still_work(tmp_path, provider):
    for issuer, changes, cause in [
        ("http://127.0.0.1:9", {}, "cannot reach the provider"),
        (provider.url + "/", {}, f"calls itself {provider.url}."),
        (provider.url, {"token_endpoint": "http://provider.example.com/token"}, "does not use HTTPS"),
    ]:
        provider.documents = {DISCOVERY: changes}
        with Core(tmp_path, settings=Settings(provider=Provider(issuer, GROUPS, "modgate"))) as core:
            page = Client(core).get("/").follow("Continue with single sign-on")
            assert page.status == 502 and cause in page.text
            token = core.access.create_token(CONSOLE, "admin")[1]
            assert page.press("Sign in", token=token).texts("h1") == ["Overview"]


def test_nobody_takes_anothers_name_or_an_unverified_address(new_core, provider):
    person(new_core, "admin-1")
    provider.claims = {"email": "admin-1@example.com"}
    assert sign_in(new_core, "auditor").texts(".account strong")[0].startswith("admin-1@example.com #")
    provider.claims = {"email_verified": False, "preferred_username": "the lead"}
    assert sign_in(new_core, "lead-1").texts(".account strong") == ["the lead"]
    provider.claims = {"email": None, "email_verified": True}
    provider.documents = {"/userinfo": {"email": "boss@example.com", "email_verified": False}}
    assert sign_in(new_core, "lead-2").texts(".account strong") == ["lead-2"]


def test_sessions_end_when_the_role_is_gone_or_an_admin_ends_them(new_core, provider):
    lead, auditor = (sign_in(new_core, subject).client for subject in ("lead-1", "auditor"))
    sign_in(new_core, "admin-1").client.get("/portal/people", text="lead").press("End their sessions")
    assert [one.get("/").texts("h1") for one in (lead, auditor)] == [["Sign in"], ["Overview"]]
    provider.claims = {"groups": []}
    assert sign_in(new_core, "auditor").status == 403 and auditor.get("/").texts("h1") == ["Sign in"]


def test_signing_in_never_leads_off_the_portal(new_core):
    assert sign_in(new_core, "admin-1", then="//example.com/portal/").response.url == "http://testserver/portal/"


def test_cores_own_address_makes_the_redirect_uri_whatever_the_request_says(tmp_path, provider):
    with Core(tmp_path, settings=Settings("https://core.example.com/", provider.settings())) as core:
        answer = Client(core).http.get("/portal/sign-in/provider", follow_redirects=False)
    query = httpx.URL(answer.headers["location"]).params
    assert query["redirect_uri"] == "https://core.example.com/portal/sign-in/callback"
    assert "Secure" in answer.headers["set-cookie"] and "HttpOnly" in answer.headers["set-cookie"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--oidc-admins=security", "no effect without --oidc-issuer"),
        ("--oidc-issuer=http://id.example.com --oidc-client-id=x --oidc-admins=a", "https://"),
        ("--oidc-issuer=https://id.example.com --oidc-client-id=x", "Nobody could sign in"),
        ("--second-person=everything", "publish, grant or both"),
    ],
)
def test_bad_settings_are_explained(options, cause):
    assert cause in modgate("core", "serve", "--port=0", *options.split(), status=2).stderr


def test_core_loads_no_library_for_what_is_not_set_up():
    libraries = "{'authlib', 'joserfc', 'apprise', 'standardwebhooks', 'opentelemetry.proto'}"
    loaded = f"import sys, modgate_core.server; print({libraries} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", loaded], capture_output=True, text=True).stdout == "set()\n"

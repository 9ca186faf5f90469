import re

import pytest

from modgate_core.portal.app import PAGES
from modgate_core.services.access import MAX_FAILED_SIGN_INS
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from tests.core.portal.client import Client
from tests.core.simulated import Simulated, small_source

ROUTES = [(min(route.methods), "/portal" + route.path) for page in PAGES for route in page.router.routes]
GUARDED = [(method, path) for method, path in ROUTES if not path.startswith("/portal/sign-in")]
VIEWER_MAY_POST = {"/portal/sign-out", "/portal/policy/{group}/try", "/portal/exports/csv", "/portal/exports/jsonl"}
ADMIN_PAGES = {"/portal/tokens"}


@pytest.fixture
def places(core, device):
    """Something real for each parameter of a path."""
    device.send(device.sign(device.decide(["ls", "kubectl get pods"]))[1:])
    row = core.decisions.search(Query()).rows[0]
    core.policies.save_draft(CONSOLE, "default", small_source("helm"), based_on=2)
    return {
        "key": row.key,
        "device": device.id,
        "group": "default",
        "number": 1,
        "request": device.ask(row.id).id,
        "alert": core.devices.alerts()[0].id,
        "destination": core.destinations.create(CONSOLE, "webhook", "http://127.0.0.1:9", ["alert"])[0].id,
        "person": "0" * 32,
        "token": core.access.create_token(CONSOLE, "viewer")[0].id,
    }


def send(client, method, url, **fields):
    return client.http.request(method, url, data=fields or None, follow_redirects=False)


def test_no_route_answers_without_a_session(core, places):
    client, before = Client(core), core.audit.entries()
    for method, path in GUARDED:
        answer = send(client, method, path.format(**places))
        if method == "GET":
            assert answer.status_code == 303 and answer.headers["location"].startswith("/portal/sign-in"), path
        else:
            assert answer.status_code == 401, path
    assert core.audit.entries() == before


def test_a_viewer_reads_and_changes_nothing(core, places):
    viewer = Client(core, "viewer")
    before = core.audit.entries()
    for method, path in GUARDED:
        if method == "GET" and path not in ADMIN_PAGES:
            page = viewer.get(path.format(**places))
            assert page.status == 200, path
            offered = {
                button.get("formaction", button.find_parent("form")["action"])
                for button in page.html.select("form[method=post] button:not([type=button])")
            }
            assert offered <= {allowed.format(**places) for allowed in VIEWER_MAY_POST}, path
        elif method == "GET" or path not in VIEWER_MAY_POST:
            assert send(viewer, method, path.format(**places), csrf=viewer.csrf).status_code == 403, path
    tried = viewer.get("/portal/policy/default/editor").press("Try", command="helm list", text="package sneaky")
    assert tried.texts("#verdict .badge") == ["deny"]
    assert core.audit.entries() == before


def test_an_admin_reaches_every_route(core, places):
    admin = Client(core, "admin")
    for method, path in sorted(GUARDED, key=lambda route: route[1] == "/portal/sign-out"):
        assert send(admin, method, path.format(**places), csrf=admin.csrf).status_code in (200, 303, 400, 404, 409) or (
            path == "/portal/enroll"  # Only a person does that.
        ), path


def test_every_form_needs_its_own_sessions_token(core, places, admin):
    other = Client(core, "admin")
    before = core.audit.entries()
    for url in (path.format(**places) for method, path in ROUTES if method == "POST"):
        for csrf in ("", other.csrf, "é"):
            assert admin.post(url, {"csrf": csrf}).status == 403, url
        assert admin.post(url, {"csrf": admin.csrf}, headers={"Sec-Fetch-Site": "same-site"}).status == 403, url
    assert core.audit.entries() == before


def test_pages_keep_to_their_content_security_policy(places, admin):
    pages = [path.format(**places) for method, path in ROUTES if method == "GET"]
    for url in [*pages, "/portal/nowhere"]:
        page = admin.get(url)
        policy = page.response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert page.response.headers["cache-control"] == "no-store"
        assert not page.html.select("style, [style], script:not([src])"), url
        for element in page.html.select("[href], [src]"):
            assert re.match("/portal/|#", element.get("href") or element["src"]), url


def test_bad_parameters_are_explained(places, admin):
    names = ("before", "start", "days", "cursor", "since", "until", "device", "group", "state", "text", "file")
    for value in ("-1", "9" * 30, "\0<", "0001-01-01", "9999-12-31", "999999999"):
        for method, path in GUARDED:
            if method == "GET" and "review" not in path:
                assert admin.get(path.format(**places), **dict.fromkeys(names, value)).status < 500
                if "{" in path and "\0" not in value:
                    assert admin.get(path.format_map(dict.fromkeys(places, value))).status == 404, path
    assert "must be a date" in admin.get("/portal/decisions", since="yesterday").text
    assert "ends before it starts" in admin.get("/portal/decisions", since="2026-02-01", until="2026-01-01").text
    assert admin.post("/portal/groups", {"csrf": admin.csrf, "name": "x" * 9 * 2**20}).status == 413


def test_signing_in_goes_on_to_the_page_that_was_wanted_and_never_elsewhere(new_core):
    secret = new_core.access.create_token(CONSOLE, "viewer")[1]
    page = Client(new_core).get("/portal/decisions?effect=deny").press("Sign in", token=f" {secret} ")
    assert str(page.response.url).endswith("/portal/decisions?effect=deny")
    cookie = page.response.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and secret not in cookie
    for then in ("https://example.com/portal/", "//example.com"):
        page = Client(new_core).get("/portal/sign-in", then=then).press("Sign in", token=secret)
        assert page.response.history[0].headers["location"] == "/portal/"


def test_cookies_are_secure_over_https(new_core):
    assert "Secure" in Client(new_core).get("https://testserver/portal/sign-in").response.headers["set-cookie"]


def test_an_enrolment_token_does_not_sign_in(new_core):
    client = Client(new_core)
    page = client.get("/").press("Sign in", token=new_core.access.create_token(CONSOLE, "enroll")[1])
    assert page.status == 403 and client.get("/portal/").texts("h1") == ["Sign in"]


def test_sign_in_is_rate_limited(new_core):
    form = Client(new_core).get("/")
    for _ in range(MAX_FAILED_SIGN_INS):
        refused = form.press("Sign in", token="mgt_wrong")
        assert refused.status == 401 and "mgt_wrong" not in refused.response.text
    assert form.press("Sign in", token=new_core.access.create_token(CONSOLE, "admin")[1]).status == 429


def test_signing_out_ends_the_session_on_core(new_core):
    client = Client(new_core, "viewer")
    cookie = client.http.cookies["modgate_session"]
    assert client.get("/").press("Sign out").texts("h1") == ["Sign in"]
    assert new_core.access.session(cookie) is None


def test_a_token_is_shown_once_and_can_be_revoked(new_core):
    admin = Client(new_core, "admin")
    refused = admin.get("/portal/tokens").press("Create token", name="auditor", days=99999)
    assert refused.status == 400 and refused.html.select_one("[name=name]")["value"] == "auditor"
    secret = refused.press("Create token", days=7).texts("#made pre")[0]
    assert new_core.access.authenticate(secret).role == "viewer"
    assert secret not in admin.get("/portal/tokens").response.text
    admin.get("/portal/tokens").press("Revoke")
    assert Client(new_core).get("/").press("Sign in", token=secret).status == 401
    actions = admin.get("/portal/audit").texts("tbody td:nth-child(3)")
    assert actions[:3] == ["sign-in.failed", "token.revoke", "token.create"]


def test_a_new_core_says_how_to_enrol_the_first_machine(new_core):
    admin = Client(new_core, "admin")
    command = admin.get("/").press("Create an enrolment token").texts("#made pre")[1]
    assert command.startswith("modgate enroll http://testserver --token mgt_")
    assert new_core.access.authenticate(command.split()[-1]).role == "enroll"
    assert "Ask an admin" in Client(new_core, "viewer").get("/portal/devices").text
    for section in ("decisions", "alerts", "exceptions", "exceptions/all", "policy/default/editor"):
        assert admin.get(f"/portal/{section}").html.select(".empty"), section
    Simulated(new_core)
    assert "Nothing was denied in this period" in admin.get("/").text

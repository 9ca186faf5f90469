import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from modgate_core import protocol
from modgate_core.core import Core
from modgate_core.errors import Conflict, CoreError, RateLimited, Unauthenticated
from modgate_core.services import access, attempts
from modgate_core.services.audit import CONSOLE, now
from modgate_core.store import tables
from modgate_signing.keys import PrivateKey, public_pem
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import api, eventually, serving
from tests.core.simulated import Simulated, enrolment, rule, small_source
from tests.product import modgate


def secret(core, role):
    return core.access.create_token(CONSOLE, role)[1]


def signed(core, key, method, path, body=b"", moment=None):
    header = protocol.authorization(key, core.keys.organisation, moment or int(time.time()), method, path, body)
    return {"Authorization": header, "Content-Type": "application/json"}


def post_as(core, device, url, path, message):
    body = message.model_dump_json().encode()
    return httpx.post(url + path, content=body, headers=signed(core, device.key, "POST", path, body), timeout=60)


@pytest.fixture
def admin(core, url):
    with api(url, secret(core, "admin")) as client:
        yield client


def who_may(method, path):
    """Said here by the shape of a route, apart from how the routes declare it."""
    if path == "/v1/enroll":
        return {"enroll"}
    if path == "/v1/enroll/sign-in":
        return {
            "admin",
            "approver",
            "viewer",
            "enroll",
            "revoked",
            "expired",
            "unknown",
        }  # The caller picks its secret.
    if path.startswith("/v1/device/"):
        return {"device"}
    if (method == "GET" and path != "/v1/tokens") or path.startswith("/v1/data/"):
        return {"admin", "approver", "viewer"}
    if path.startswith("/v1/exceptions/"):
        return {"admin", "approver"}
    return {"admin"}


def test_every_route_but_health_needs_its_role(core, url, admin):
    tokens = {role: secret(core, role) for role in ("admin", "approver", "viewer", "enroll")}
    revoked, tokens["revoked"] = core.access.create_token(CONSOLE, "admin")
    core.access.revoke_token(CONSOLE, revoked.id)
    tokens["expired"] = core.access.create_token(CONSOLE, "admin", lifetime=timedelta(milliseconds=1))[1]
    tokens["unknown"] = "mgt_unknown"
    paths = admin.get("/openapi.json").json()["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path] if path != "/healthz"]
    assert len(routes) > 35

    with httpx.Client(base_url=url, timeout=60) as http:
        assert http.get("/healthz").json() == {"status": "ok"}
        for method, pattern in routes:
            path, device = re.sub(r"{\w+}", "999", pattern), Simulated(core)
            callers = {name: {"Authorization": f"Bearer {token}"} for name, token in tokens.items()}
            callers |= {"nobody": {}, "device": signed(core, device.key, method, path)}
            if not path.endswith("rejoin"):
                callers["stranger"] = signed(core, PrivateKey.generate(), method, path)
            answers = {name: http.request(method, path, headers=sent).status_code for name, sent in callers.items()}
            assert {name for name in answers if answers[name] not in (401, 403)} == who_may(method, pattern), pattern
            assert answers["nobody"] == 401 and max(answers.values()) < 500
        assert http.get("/docs").status_code == 404


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_devices_signature_covers_its_request_and_grows_old(core, url):
    device, path, body = Simulated(core), "/v1/device/heads", b'{"chains": {}}'

    def status(*request):
        return httpx.post(url + path, content=body, headers=signed(core, device.key, *request)).status_code

    assert status("POST", path, body) == 200
    assert status("POST", path, b"{}") == status("POST", "/v1/device/leave", body) == 401
    assert status("POST", path, body, int(time.time()) - 3600) == 401


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_key_joins_only_by_its_own_proof(core, url):
    member, token = Simulated(core), secret(core, "enroll")
    stranger = type("Stranger", (), {"key": PrivateKey.generate()})
    pem = public_pem(stranger.key.public_key())
    borrowed = protocol.Rejoin(public_key=pem, assignment=core.fleet.orders(member.member, "n").assignment)
    assert post_as(core, stranger, url, "/v1/device/rejoin", borrowed).status_code == 401
    others_key = enrolment(stranger.key, token, "x").model_copy(
        update={"public_key": public_pem(member.key.public_key())}
    )
    assert api(url, token).post("/v1/enroll", json=others_key.model_dump()).status_code == 400
    assert member.report(epoch=2**30, bundle="claimed").serial == (1, 1)
    assert [device.name for device in core.devices.all()] == ["laptop"]


def test_a_pack_that_fails_its_checks_or_its_tests_is_not_published(core, admin):
    def publish(files, **more):
        body = {"source": {"files": files, "include_default": False}, **more}
        return admin.post("/v1/groups/default/revisions", json=body)

    failing = "package acme_test\n\ntest_it if {\n\t1 == 2\n}\n"
    assert "acme.rego:4:" in publish({"acme.rego": rule().replace("commands", "comands")}).json()["error"]
    assert "acme_test.rego:3: " in publish({"acme.rego": rule(), "acme_test.rego": failing}).json()["error"]
    assert (
        "cannot decide" in publish({"acme.rego": rule().replace("c.name ==", "to_number(c.name) ==")}).json()["error"]
    )
    assert "leaves its folder" in publish({"../acme.rego": rule()}).json()["error"]
    assert publish({"acme.rego": rule()}, based_on=7).status_code == 409
    assert [revision["number"] for revision in admin.get("/v1/groups/default/revisions").json()] == [1]


def test_the_data_api_answers_as_opa_does(core, admin):
    core.policies.publish(CONSOLE, "default", small_source())

    def decide(document):
        return admin.post("/v1/data/modgate/decision", json={"input": document}).json()

    finding = {"id": "acme.prod-cluster", "effect": "deny", "reason": "Use the deploy pipeline."}
    denied = {"result": {"effect": "deny", "findings": [finding]}}
    assert decide({"commands": [{"name": "kubectl", "args": ['a"\\\n']}]}) == denied
    assert decide({"tool": "Bash", "input": {"command": "sudo kubectl get pods"}}) == denied
    assert decide({}) == {"result": {"effect": "pass", "findings": []}}
    assert "no fact 'comands'" in decide({"comands": []})["error"]
    assert "input.commands[0].args must be of type array" in decide({"commands": [{"args": "x"}]})["error"]


def test_every_admin_action_is_recorded_and_no_secret_is_stored(core, admin):
    device = Simulated(core)
    device.upload(["cat .env"])
    request = device.ask(f"{device.head.chain[:8]}-1")
    made = admin.post("/v1/tokens", json={"role": "viewer", "name": "auditor"}).json()
    for path, body in [
        ("/v1/groups", {"name": "ops"}),
        (f"/v1/devices/{device.id}/move", {"group": "ops"}),
        ("/v1/groups/ops/rollback", {"revision": 1}),
        (f"/v1/exceptions/{request.id}/grant", {"seconds": 60}),
        (f"/v1/exceptions/{request.id}/revoke", None),
        (f"/v1/devices/{device.id}/revoke", None),
        (f"/v1/tokens/{made['token']['id']}/revoke", None),
    ]:
        assert admin.post(path, json=body).is_success, path
    actions = [
        entry["action"] for entry in reversed(admin.get("/v1/audit").json()) if entry["actor"].startswith("admin")
    ]
    assert actions == [
        *("token.create", "group.create", "policy.initial", "device.move", "group.epoch", "policy.reissue"),
        *("policy.rollback", "exception.grant", "exception.revoke", "device.revoke", "token.revoke"),
    ]
    assert not any(made["secret"] in str(core.database.rows(table.select())) for table in tables.metadata.sorted_tables)
    for path in (
        "overview",
        "devices",
        "exceptions",
        "exceptions/ranking",
        "decisions",
        "groups/ops/revisions/1/source",
    ):
        assert admin.get(f"/v1/{path}").json()


def test_odd_input_gets_a_clear_refusal(admin):
    huge = 10**30
    for path in (
        f"decisions/{huge}",
        f"audit?before={huge}",
        "decisions?cursor=x",
        "decisions?since=soon",
        "groups/%00/next",
    ):
        assert (answer := admin.get(f"/v1/{path}")).status_code in (400, 404) and answer.json()["error"]
    assert admin.get("/v1/decisions?text=%00&since=0001-01-01T00:00:00").json()["rows"] == []
    assert admin.post(f"/v1/exceptions/{2**40}/grant").status_code == 404
    assert admin.post("/v1/tokens", json={"role": "admin", "secs": 1}).status_code == 400
    assert (
        admin.post("/v1/tokens", content=b"[" * 100_000, headers={"Content-Type": "application/json"}).status_code
        == 400
    )
    assert admin.post("/v1/tokens", content=bytes(2**20 + 1)).status_code == 413


def test_sign_in_is_rate_limited_and_a_session_ends_with_its_token(core, monkeypatch):
    token, good = core.access.create_token(CONSOLE, "viewer")
    for _ in range(access.MAX_FAILED_SIGN_INS):
        with pytest.raises(Unauthenticated):
            core.access.sign_in("wrong", "192.0.2.1")
    with pytest.raises(RateLimited):
        core.access.sign_in(good, "192.0.2.1")
    later = now() + attempts.WINDOW * 2
    monkeypatch.setattr(attempts, "now", lambda: later)
    cookie = core.access.sign_in(good, "192.0.2.1")
    assert core.access.session(cookie).actor.role == "viewer"
    core.access.revoke_token(CONSOLE, token.id)
    assert core.access.session(cookie) is None


def test_two_admins_do_not_overwrite_each_others_draft(core):
    core.policies.save_draft(CONSOLE, "default", small_source("one"), based_on=1, replaces="")
    with pytest.raises(Conflict):
        core.policies.save_draft(CONSOLE, "default", small_source("two"), based_on=1, replaces="")
    version = core.policies.draft("default").version
    core.policies.save_draft(CONSOLE, "default", small_source("two"), based_on=1, replaces=version)
    assert core.policies.draft("default").source == small_source("two")


def test_replicas_start_together_and_one_wakes_the_others_long_poll(tmp_path, new_postgres_database):
    database = new_postgres_database()
    with ThreadPoolExecutor(3) as pool:
        opened = pool.map(lambda _: Core(tmp_path / "shared", database), range(2))
        with (
            next(opened) as first,
            next(opened) as second,
            serving(second) as url,
            api(url, secret(first, "viewer")) as http,
        ):
            device = Simulated(first)
            report = protocol.Report(nonce="n", seen=first.fleet.orders(device.member, "n").tag, wait=55)
            waiting = pool.submit(post_as, first, device, url, "/v1/device/orders", report)
            eventually(lambda: "modgate_long_polls 1.0" in http.get("/metrics").text)
            first.policies.roll_back(CONSOLE, "default", 1)
            assert waiting.result(timeout=30).json()["tag"] != report.seen
    with pytest.raises(CoreError, match="same data folder"):
        Core(tmp_path / "without-the-keys", database)


def test_the_migrations_make_the_schema_and_a_newer_one_is_refused(core, tmp_path, database):
    with core.database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CoreError, match="newer modgate"):
        Core(tmp_path / "core", database)


def test_commands_that_race_to_set_core_up_agree(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        done = list(
            pool.map(lambda _: modgate("core", "token", "--role", "admin", "--data", tmp_path / "core"), range(4))
        )
    with Core(tmp_path / "core") as core:
        assert [core.access.authenticate(one.stdout).role for one in done] == ["admin"] * 4
        assert len(core.policies.history("default")) == 1


def test_keys_that_have_lost_their_database_do_not_start_an_empty_core(tmp_path):
    Core(tmp_path).close()
    (tmp_path / "core.db").unlink()
    with pytest.raises(CoreError, match="restore it"):
        Core(tmp_path)

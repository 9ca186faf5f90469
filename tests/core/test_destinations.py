"""What receivers get, read by their own libraries, and what core does when they fail."""

import contextlib
import re
import threading
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from standardwebhooks import Webhook, WebhookVerificationError

from modgate_core.core import Core
from modgate_core.delivery.messages import Undelivered
from modgate_core.delivery.wording import inert
from modgate_core.protocol import History
from modgate_core.services import dispatch
from modgate_core.services.audit import CONSOLE, now
from modgate_core.store.destination_tables import outbox
from tests.core.machines import SQLITE_ONLY
from tests.core.portal.client import Client
from tests.core.receiver import Receiver
from tests.core.servers import api, eventually, serving
from tests.core.simulated import Simulated, small_source

sqlite_only = pytest.mark.parametrize(*SQLITE_ONLY)
MARKUP = "kubectl @everyone <!channel> <@U123> [a](https://evil.example.com) www.evil.example.com *b* `c` :smile: <b>"


@pytest.fixture
def device(core):
    core.policies.publish(CONSOLE, "default", small_source())
    return Simulated(core)


@pytest.fixture
def receiver():
    with contextlib.closing(Receiver()) as made:
        yield made.listen()


@pytest.fixture
def admin(core, url):
    with api(url, core.access.create_token(CONSOLE, "admin")[1]) as client:
        yield client


def make(core, kind, url, events=("decision.deny",), **more):
    return core.destinations.create(CONSOLE, kind, url, events, **more)[0].id


def drained(core, destination):
    eventually(lambda: not core.destinations.get(destination).waiting)
    return core.destinations.get(destination)


def queued(core):
    return [row.data.get("summary") for row in core.database.rows(outbox.select().order_by(outbox.c.number))]


def test_the_standard_webhooks_library_verifies_stops_alerts_and_requests(core, device, receiver, admin):
    new = {"kind": "webhook", "url": f"{receiver.url}/in?key=hidden", "events": ["decision.deny", "alert", "request"]}
    made = admin.post("/v1/destinations", json=new).json()
    device.send(device.sign(device.decide(["lost", "ls", "kubectl get é"]))[1:])
    device.ask(f"{device.head.chain[:8]}-3", reason="An incident")
    assert drained(core, made["id"]).delivered == 3
    verified = [Webhook(made["secret"]).verify(one.body, dict(one.headers)) for one in receiver.received]
    assert all(list(message) == ["type", "timestamp", "data"] for message in verified)
    data = {message["type"]: message["data"] for message in verified}
    assert data["decision.deny"] == admin.get("/v1/decisions?effect=deny").json()["rows"][0]
    assert (data["alert"]["kind"], data["request"]["reason"]) == ("gap", "An incident")
    with pytest.raises(WebhookVerificationError):
        Webhook(made["secret"]).verify(receiver.received[0].body + b" ", dict(receiver.received[0].headers))
    later = admin.get("/v1/destinations").text + admin.get("/v1/audit").text
    later += Client(core, "admin").get("/portal/destinations").response.text
    assert made["secret"] not in later and "key=hidden" not in later


@sqlite_only
def test_opentelemetrys_own_types_read_the_logs(core, device, receiver, url):
    partly = ExportLogsServiceResponse(partial_success={"rejected_log_records": 1}).SerializeToString()
    receiver.answer = lambda _: (200, {"content-type": "application/x-protobuf"}, partly)
    made = make(core, "otlp", receiver.url, ["decision.deny", "decision.pass"], headers={"x-api-key": "k"})
    device.upload(["kubectl get pods", "ls"])
    assert (drained(core, made).delivered, drained(core, made).dropped) == (1, 1)
    (sent,) = receiver.received
    assert (sent.path, sent.headers["content-type"], sent.headers["x-api-key"]) == (
        "/v1/logs",
        "application/x-protobuf",
        "k",
    )
    (logs,) = ExportLogsServiceRequest.FromString(sent.body).resource_logs
    assert {pair.key: pair.value.string_value for pair in logs.resource.attributes}["service.name"] == "modgate"
    denied, passed = logs.scope_logs[0].log_records
    fields = {pair.key: pair.value for pair in denied.attributes}
    assert (denied.event_name, denied.severity_text, passed.severity_text) == ("modgate.decision.deny", "WARN", "INFO")
    assert [rule.string_value for rule in fields["modgate.rules"].array_value.values] == ["acme.prod-cluster"]
    assert fields["log.record.uid"].string_value.startswith("msg_") and "kubectl get pods" in denied.body.string_value
    assert abs(denied.time_unix_nano / 1e9 - now().timestamp()) < 3600


@sqlite_only
def test_a_collectors_refusal_waits_for_an_admin_as_otlp_demands(core, device, receiver, url):
    receiver.answer = lambda _: (400, {}, b"")
    made = make(core, "otlp", f"{receiver.url}/own/path")
    device.upload(["kubectl get pods"])
    assert "HTTP 400" in eventually(lambda: core.destinations.get(made).problem)
    assert core.database.row(outbox.select()).due is None
    receiver.answer = lambda _: (200, {}, b"")
    core.destinations.retry(CONSOLE, made)
    assert drained(core, made).state == "working" and receiver.received[-1].path == "/own/path"


@sqlite_only
def test_chat_gets_a_link_to_the_portal_and_users_text_stays_text(core, device, receiver, url):
    made = make(core, "apprise", receiver.url.replace("http", "json"), portal="https://core.example.com/portal")
    device.upload([MARKUP])
    drained(core, made)
    (sent,) = receiver.received
    call, *_, link, _ = sent.json["message"].splitlines()
    assert sent.json["title"] == "modgate denied a call" and link.startswith(
        "https://core.example.com/portal/decisions/"
    )
    assert "everyone" in call and not re.search(r"[@<>*`\[\]]|://|:smile|example\.com|www\.", call)


@given(st.text(st.sampled_from("@<>[]()*_~`#&:/.\n\r\x1b\u202e wcom1")))
def test_no_text_comes_alive_in_chat(text):
    assert inert(text).isprintable() and not re.search(r"[@<>\[\]*_~`#&]|:/|www\.", inert(text))


@sqlite_only
def test_nothing_from_before_the_destination_or_the_enrolment_is_sent(core, device):
    early = device.sign(device.decide(["kubectl before the destination"]), now() - timedelta(seconds=1))
    make(core, "webhook", "http://127.0.0.1:9")
    device.send(early)
    newcomer = Simulated(core, "newcomer")
    history = newcomer.sign(newcomer.decide(["kubectl before enrolling"]))
    core.ingest.heads(newcomer.member, History(chains={newcomer.head.chain: 1}))
    since = newcomer.sign(newcomer.decide(["kubectl since", "ls"]))
    for _ in range(2):
        newcomer.send([*history, *since])
    assert queued(core) == ["kubectl since"]


@sqlite_only
def test_a_redirect_is_not_followed_and_the_portal_shows_the_failure(core, device, receiver, url):
    receiver.answer = lambda _: (307, {"location": f"{receiver.url}/elsewhere"}, b"")
    made = [make(core, kind, f"{receiver.url}/in") for kind in ("webhook", "otlp")]
    made.append(make(core, "apprise", receiver.url.replace("http", "json") + "/in"))
    device.upload(["kubectl get pods"])
    eventually(lambda: len(core.destinations.failing()) == len(made))
    assert {one.path for one in receiver.received} == {"/in"}
    page = Client(core, "viewer").get("/portal/destinations")
    assert "which core does not follow" in page.text and "Destinations 3" in page.texts("nav a")


@sqlite_only
def test_a_receiver_that_is_gone_is_left_alone_until_an_admin_retries(core, device, receiver, url):
    receiver.answer = lambda _: (410, {}, b"")
    made = make(core, "webhook", receiver.url)
    device.upload(["kubectl get pods"])
    eventually(lambda: core.destinations.get(made).state == "stopped")
    receiver.answer = lambda _: (204, {}, b"")
    core.destinations.retry(CONSOLE, made)
    assert drained(core, made).delivered == 1
    assert len(receiver.received) == 2 and len({one.headers["webhook-id"] for one in receiver.received}) == 1


@sqlite_only
def test_retries_begin_within_half_a_minute_back_off_and_heed_retry_after(core, device, monkeypatch):
    made, work, clock, waits = make(core, "webhook", "http://127.0.0.1:9"), dispatch.Dispatch(core.database), [], []
    device.upload(["kubectl get pods"])
    clock.append(now())
    monkeypatch.setattr(dispatch, "now", lambda: clock[-1])
    for _ in range(70):
        work.failed(made, work.due(made, 1), Undelivered("down"))
        clock.append(core.database.row(outbox.select()).due)
        waits.append((clock[-1] - clock[-2]).total_seconds())
    assert waits[0] < waits[1] < waits[2] < 30 and 400 < waits[-1] <= dispatch.LONGEST_RETRY_SECONDS
    work.failed(made, work.due(made, 1), Undelivered("busy", retry_after=3000))
    clock.append(clock[-1] + timedelta(seconds=2999))
    assert work.ready() == []
    clock.append(clock[-1] + dispatch.KEPT)
    assert work.ready() == [made]
    work.drop_expired()
    assert (core.destinations.get(made).waiting, core.destinations.get(made).dropped) == (0, 1)


@sqlite_only
def test_a_receiver_that_hangs_holds_up_neither_uploads_nor_other_destinations(core, device, receiver, url):
    released = threading.Event()
    receiver.answer = lambda request: (200, {}, b"") if request.path == "/quick" or released.wait() else None
    stuck, quick = (make(core, "webhook", f"{receiver.url}/{path}") for path in ("stuck", "quick"))
    try:
        device.upload(["kubectl first"])
        eventually(lambda: len(receiver.received) >= 2)
        assert device.upload(["kubectl second"]).accepted == 1
        assert drained(core, quick).delivered == 2 and core.destinations.get(stuck).delivered == 0
    finally:
        released.set()


@sqlite_only
def test_a_message_that_is_always_refused_does_not_hold_up_the_others(core, device, receiver, url):
    receiver.answer = lambda request: (422 if b"poison" in request.body else 200, {}, b"")
    made = make(core, "webhook", receiver.url)
    device.upload(["kubectl poison", "kubectl fine"])
    eventually(lambda: core.destinations.get(made).delivered)
    assert queued(core) == ["kubectl poison"] and core.destinations.get(made).state == "failing"


def test_two_replicas_share_the_work_without_doubling_it(tmp_path, new_postgres_database, receiver):
    place = tmp_path / "core", new_postgres_database()
    with Core(*place) as first, Core(*place) as second, serving(first), serving(second):
        made = make(first, "webhook", receiver.url, ["decision.pass"])
        device = Simulated(second)
        for batch in range(5):
            device.upload([f"echo {batch} {number}" for number in range(10)])
        assert drained(first, made).delivered == 50
    assert len({one.json["data"]["summary"] for one in receiver.received}) == 50


@sqlite_only
def test_a_bad_destination_is_refused_without_quoting_its_address(admin):
    good = {"kind": "webhook", "url": "https://hooks.example.com/hidden", "events": ["alert"]}
    for change in [
        {"kind": "pigeon"},
        {"events": []},
        {"events": ["decision.warn"]},
        {"url": "file:///hidden"},
        {"url": "https://hooks.example.com/hidden\nHost: x"},
        {"kind": "apprise", "url": "nothing://hidden"},
        {"headers": {"webhook-signature": "hidden"}},
    ]:
        answer = admin.post("/v1/destinations", json=good | change)
        assert answer.status_code == 400 and "hidden" not in answer.text, change
    assert admin.get("/v1/destinations").json() == []


@sqlite_only
def test_an_admin_adds_tests_and_removes_a_destination_in_the_portal(core, receiver, url):
    page = Client(core, "admin").get("/portal/destinations").press("Add destination", name="pager", url=receiver.url)
    secret = next(text for text in page.texts("#made pre") if text.startswith("whsec_"))
    page = page.press("Send a test")
    (sent,) = eventually(lambda: receiver.received)
    assert Webhook(secret).verify(sent.body, dict(sent.headers))["type"] == "test" and secret not in page.text
    assert "The destination is removed" in page.press("Remove").text and core.destinations.all() == []

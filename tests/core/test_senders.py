"""How each sender reads a receiver's answer, and what it makes of odd text."""

import contextlib
import io
import logging
import time
from datetime import timedelta

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from modgate_core.delivery.messages import Gone, Message, Receipt, Rejected, Target, Undelivered
from modgate_core.delivery.senders import open_sender
from modgate_core.delivery.wording import inert
from modgate_core.services.audit import now
from tests.core.receiver import Receiver


@pytest.fixture
def receiver():
    with contextlib.closing(Receiver()) as made:
        yield made.listen()


def send(kind, url, **data):
    with contextlib.closing(open_sender(Target(kind, url, {}, "AAAA", ""))) as sender:
        return sender.send([Message(1, "msg_1", "request", now(), data, now(), 0)])


def test_the_status_counts_although_the_body_is_cut_off(receiver):
    receiver.answer = lambda request: (int(request.path[1:]), {"content-length": 100}, b"short")
    assert send("webhook", f"{receiver.url}/200") == Receipt()
    with pytest.raises(Gone):
        send("webhook", f"{receiver.url}/410")
    with pytest.raises(Rejected):
        send("otlp", f"{receiver.url}/400")


def test_otlp_tries_again_only_after_the_statuses_that_it_lists(receiver):
    receiver.answer = lambda request: (int(request.path[1:]), {"retry-after": 7}, b"")
    for status in (400, 401, 408, 413, 429, 500, 502, 503, 504):
        with pytest.raises(Undelivered) as failure:
            send("otlp", f"{receiver.url}/{status}")
        expected = (Undelivered, 7) if status in (429, 502, 503, 504) else (Rejected, 0)
        assert (failure.type, failure.value.retry_after) == expected


def test_a_web_page_is_not_taken_for_a_collectors_receipt(receiver):
    receiver.answer = lambda _: (200, {"content-type": "text/html; charset=utf-8"}, b"<h1>Sign in</h1>")
    with pytest.raises(Undelivered, match="web page"):
        send("otlp", receiver.url)


def test_a_file_name_that_is_not_unicode_does_not_spoil_a_batch_of_logs(receiver):
    send("otlp", receiver.url, scope={"path": "caf\udce9", "pins": {"caf\udce9": None, "b\udce9": "1"}})
    (sent,) = receiver.received
    (record,) = ExportLogsServiceRequest.FromString(sent.body).resource_logs[0].scope_logs[0].log_records
    assert record.attributes[0].value.kvlist_value.values[0].value.string_value == "caf?"
    assert "Python" in sent.headers["user-agent"]


@pytest.mark.parametrize("form", ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"])
def test_each_form_of_date_in_retry_after_is_in_utc(receiver, form):
    receiver.answer = lambda _: (503, {"retry-after": (now() + timedelta(minutes=30)).strftime(form)}, b"")
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Undelivered) as failure:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            send("webhook", receiver.url)
    finally:
        time.tzset()
    assert 900 < failure.value.retry_after <= 1800


def test_a_chat_services_address_reaches_no_log_whatever_it_answers(receiver, monkeypatch):
    # Not caplog, which also hears the loggers that pass nothing on to core's log.
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    receiver.answer = lambda _: (500, {"x-broken": "a\r\nthis is no header"}, b"")
    with pytest.raises(Undelivered):
        send("apprise", receiver.url.replace("http", "json") + "/hidden")
    assert "hidden" not in log.getvalue()


@pytest.mark.parametrize("host", ["example.com_1", "example.com-x", "i\u2764.ws", "example.भारत", "10。0。0。1"])
def test_no_host_name_is_left_whole_in_chat(host):
    assert "\N{ONE DOT LEADER}" in inert(host)

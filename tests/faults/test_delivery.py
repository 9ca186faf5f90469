"""Core is killed again and again, first while its receiver is down and then in the middle of sending."""

import contextlib
import random
import threading
import time

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from standardwebhooks import Webhook

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.conftest import database, new_postgres_database  # noqa: F401
from tests.core.receiver import Receiver
from tests.core.servers import CoreProcess, eventually
from tests.core.simulated import Simulated, small_source

# ruff: noqa: F811 (the fixtures above are named again as arguments)


def test_every_message_arrives_although_the_receiver_is_down_and_core_is_killed(database, tmp_path, soak):
    chance, commands, kills_in_flight = random.Random(3), [], [None] * (5 if soak else 1)
    restarting = threading.Lock()

    def upload():
        commands.extend(new := [f"kubectl get pod {len(commands) + number}" for number in range(5)])
        device.upload(new)

    def kill_before_answering(_):
        with restarting:
            if kills_in_flight:
                kills_in_flight.pop()
                process.kill()
        return 200, {}, b""

    with (
        Core(tmp_path / "core", database) as core,
        contextlib.closing(Receiver()) as receiver,
        CoreProcess(tmp_path / "core", database, "--no-replay") as process,
    ):
        core.policies.publish(CONSOLE, "default", small_source())
        device = Simulated(core)
        secret = core.destinations.create(CONSOLE, "webhook", f"{receiver.url}/hook", ["decision.deny"])[1]
        core.destinations.create(CONSOLE, "otlp", receiver.url, ["decision.deny"])
        for _ in range(50 if soak else 2):
            upload()
            time.sleep(chance.uniform(0, 0.8))
            process.kill()
            process.start()
        receiver.answer = kill_before_answering
        receiver.listen()

        def all_is_sent():
            with restarting:
                if process.process.poll() is not None:
                    process.start()
            return not any(destination.waiting for destination in core.destinations.all())

        eventually(all_is_sent, 300)

    by_webhook, by_otlp = set(), set()
    for one in receiver.received:
        if one.path == "/hook":
            summary = Webhook(secret).verify(one.body, dict(one.headers))["data"]["summary"]
            by_webhook.add((summary, one.headers["webhook-id"]))
            continue
        for record in ExportLogsServiceRequest.FromString(one.body).resource_logs[0].scope_logs[0].log_records:
            fields = {pair.key: pair.value.string_value for pair in record.attributes}
            by_otlp.add((fields["modgate.summary"], fields["log.record.uid"]))
    # A repeat carries the same id, so each command is in each set once.
    assert [sorted(summary for summary, _ in got) for got in (by_webhook, by_otlp)] == [sorted(commands)] * 2

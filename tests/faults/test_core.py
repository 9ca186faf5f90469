"""A core that dies, stalls or talks nonsense; a bundle damaged on disk; a clock that is far out."""

import asyncio
import contextlib
import json
import random
import shutil
import subprocess
import sys
import threading
import time

import pytest

from modgate_adapter.state import enrolment as state
from modgate_adapter.sync import client, follow
from modgate_adapter.sync.client import SyncError
from modgate_adapter.sync.ledger import waiting_records
from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine.evidence.exports import verify_export
from modgate_signing.keys import parse_public_key, public_pem
from tests.core.conftest import core, database, machines, new_postgres_database, url  # noqa: F401
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import CoreProcess, eventually, serving
from tests.core.simulated import small_source

# ruff: noqa: F811 (the fixtures above are named again as arguments)


def test_core_killed_at_random_loses_no_record_and_doubles_none(database, machines, tmp_path, soak):
    chance, done, answers = random.Random(5), threading.Event(), []
    with Core(tmp_path / "core", database) as core, CoreProcess(tmp_path / "core", database) as process:
        core.policies.publish(CONSOLE, "default", small_source())
        laptop = machines.new().enrol(core, process.url)

        def work():
            while not done.wait(0.01):
                answers.append(laptop.effect(f"kubectl get pod {len(answers)}"))

        def sync():
            while not done.wait(0.01):
                with contextlib.suppress(SyncError):
                    laptop.sync()

        threads = [threading.Thread(target=job) for job in (work, sync)]
        for thread in threads:
            thread.start()
        try:
            for _ in range(50 if soak else 3):
                core.policies.roll_back(CONSOLE, "default", 2)
                time.sleep(chance.uniform(0, 0.6))
                process.kill()
                process.start()
        finally:
            done.set()
            for thread in threads:
                thread.join()
        laptop.sync()
        assert set(answers) == {"deny"} and laptop.held.revision == core.policies.revision("default").number
        assert (
            len(list(core.decisions.every(Query(tool="Bash"))))
            == core.decisions.overview().total["deny"]
            == len(answers)
        )
        lines = "".join(core.exports.jsonl(CONSOLE)).splitlines()
        assert verify_export(lines, parse_public_key(core.keys.trust.root)).records == len(answers) + 1
        assert core.devices.alerts() == []


class Meddler:
    """Stands between a device and its core, and answers one path in core's place."""

    path, answer = "", None

    def __call__(self, app):
        async def meddled(scope, receive, send):
            if not self.answer or not scope.get("path", "").startswith(self.path):
                return await app(scope, receive, send)
            status, chunks, pause = self.answer
            await send({"type": "http.response.start", "status": status, "headers": [(b"location", b"/healthz")]})
            for chunk in chunks:
                await asyncio.sleep(pause)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            return await send({"type": "http.response.body"})

        return meddled


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_slow_or_senseless_core_changes_nothing_and_loses_nothing(core, machines, monkeypatch):
    core.policies.publish(CONSOLE, "default", small_source())
    with serving(core, meddler := Meddler()) as url:
        laptop = machines.new().enrol(core, url)
        played_again = core.fleet.orders(core.fleet.member(laptop.id), "an old nonce").model_dump_json().encode()
        forged = json.dumps({"accepted": 1, "repeated": 0, "refused": 0, "receipt": "{}"}).encode()
        nonsense = [
            (200, [b"<html>Sign in to the hotel's network</html>"], 0),
            (200, [b"[" * 100_000], 0),
            (200, [random.Random(1).randbytes(500)], 0),
            (200, [bytes(2**20)] * 5, 0),
            (200, [], 0),
            (302, [], 0),
            (502, [b"Bad Gateway"], 0),
            (401, [b'{"error": "no", "code": "clock", "time": -5}'], 0),
            (401, [b'{"error": "no", "code": "clock", "time": 1%s}' % (b"0" * 400)], 0),
            (401, [b'{"error": "no", "code": "unknown-device"}'], 0),
        ]
        cases = [(f"/v1/device/{path}", answer) for path in ("orders", "heads", "evidence") for answer in nonsense]
        cases += [("/v1/device/orders", (200, [played_again], 0)), ("/v1/device/evidence", (200, [forged], 0))]
        cases += [("/v1/device/orders", (200, [b" "], 5)), ("/v1/device/orders", (200, [b" "] * 50, 0.1))]
        before = state.read_enrolment(laptop.home)
        for meddler.path, meddler.answer in cases:
            monkeypatch.setattr(follow, "ANSWER_SECONDS", 0.5 if meddler.answer[2] else client.ANSWER_SECONDS)
            with pytest.raises(SyncError):
                laptop.sync()
            assert state.read_enrolment(laptop.home) == before and laptop.effect("kubectl get pods") == "deny"
        assert "did not answer within 0.5 s" in state.read_progress(laptop.home).unreachable

        monkeypatch.setattr(follow, "ANSWER_SECONDS", client.ANSWER_SECONDS)
        meddler.answer = None
        assert waiting_records(laptop.home, public_pem(laptop.guard.recorder.key.public_key())) == len(cases) + 1
        assert laptop.sync().uploaded == len(cases) + 1


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_damage_on_disk_never_loosens_the_policy_and_has_a_way_out(core, url, machines):
    core.policies.publish(CONSOLE, "default", small_source())
    laptop = machines.new().enrol(core, url)
    archive = state.archive_file(laptop.home, laptop.held.digest)

    archive.write_bytes(archive.read_bytes()[:-1])
    assert "ledger's copy" in laptop.run("status", status=1).stdout
    assert laptop.json("check", "kubectl get pods", status=1)["findings"][0]["id"] == "acme.prod-cluster"
    shutil.rmtree(laptop.home.ledger / "policies")
    assert (
        laptop.effect("ls") == "deny" and "`modgate sync` fetches it" in laptop.decide("ls").decision.findings[0].reason
    )
    laptop.sync()
    assert [laptop.effect("ls"), laptop.effect("kubectl get pods")] == ["pass", "deny"]

    next(state.fleet_folder(laptop.home).glob("progress/*.json")).write_text("{")
    assert laptop.sync().uploaded == 2

    state.enrolment_file(laptop.home).write_text("{}")
    assert laptop.effect("ls") == "deny" and "modgate enroll" in laptop.decide("ls").decision.findings[0].reason
    assert laptop.enrol(core, url).effect("ls") == "pass"


@pytest.mark.parametrize(*SQLITE_ONLY)
@pytest.mark.parametrize("days", [-400, 400])
def test_a_device_whose_clock_is_far_out_still_syncs(core, url, machines, monkeypatch, days):
    laptop = machines.new().enrol(core, url)

    class WrongClock:
        monotonic = staticmethod(time.monotonic)
        time = staticmethod(lambda: time.time() + days * 86400)

    monkeypatch.setattr(client, "time", WrongClock)
    core.policies.roll_back(CONSOLE, "default", 1)
    assert laptop.sync().uploaded == 1 and laptop.held.revision == 2


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_the_daemon_answers_calls_while_core_hangs(core, machines):
    core.policies.publish(CONSOLE, "default", small_source())
    with serving(core, meddler := Meddler()) as url:
        laptop = machines.new().enrol(core, url)
        meddler.answer = (200, [b" "] * 1000, 0.3)
        assert [laptop.hook("kubectl get pods"), laptop.hook("ls")] == ["deny", "pass"]
        laptop.run("daemon", "stop")
        meddler.answer = None
        assert laptop.hook("ls") == "pass"
        eventually(lambda: len(core.decisions.search(Query(tool="Bash")).rows) == 3)
        laptop.run("daemon", "stop")


def test_the_daemon_loads_no_http_client_until_it_is_enrolled():
    loaded = "import sys, modgate_adapter.daemon.main; print({'httpx', 'fastapi', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", loaded], capture_output=True, text=True).stdout == "set()\n"

"""State as the first release stored it. Never regenerate these fixtures: add new ones beside them."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from modgate_adapter.guard.layers import TrustedProjects
from modgate_engine import Record
from modgate_engine.evidence.ledger import Ledger
from modgate_signing import dsse
from modgate_signing.keys import PrivateKey
from tests.product import modgate, modgate_json

FIXTURE = Path(__file__).parents[2] / "fixtures/home-v1"


@pytest.fixture(autouse=True)
def stored(state):
    shutil.copytree(FIXTURE, state, dirs_exist_ok=True)


def test_the_ledger_opens_whole_replays_and_goes_on(state):
    assert modgate("evidence", "export").stdout == (FIXTURE / "evidence.jsonl").read_text()
    Ledger(state / "ledger").append(Record(action={"name": "resume"}), PrivateKey.from_private_bytes(bytes(range(32))))
    assert modgate_json("evidence", "verify", "--replay", "--key", FIXTURE / "device.pub")["records"] == 7
    for record in modgate_json("log"):
        assert record["id"] in modgate("explain", record["id"]).stdout


def test_reading_a_record_loses_nothing():
    for envelope in (FIXTURE / "evidence.jsonl").read_text().splitlines():
        assert Record.from_unverified(envelope).payload() == dsse.unverified_payload(envelope)


def test_settings_exceptions_and_trust_open(state):
    status = modgate_json("status", status=None)
    assert (status["profile"], status["exceptions"][0]["rules"]) == ("strict", ["acme.cluster"])
    assert TrustedProjects.read(state / "trusted.json").projects == ["/home/dev/project"]


def test_a_newer_ledger_is_refused_and_not_set_aside(state):
    (path,) = state.glob("ledger/*.db")
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    assert "Upgrade modgate" in modgate("log", status=2).stderr
    assert "Upgrade modgate" in modgate("pause", "1m", status=2).stderr
    assert list(state.glob("ledger/*.db")) == [path]

import contextlib
import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from modgate_engine import Event, Gate
from modgate_engine.evidence.chain_file import ChainFile
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.packing import Packer, new_dictionary
from modgate_engine.evidence.records import Record
from modgate_engine.facts import FACTS_VERSION, StaticWorkspace
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE
from modgate_signing.errors import VerificationError
from modgate_signing.keys import key_id, load_or_create_key
from tests.released_ledger import as_released

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project")


@pytest.fixture(scope="module")
def record():
    event = Event("Bash", {"command": "rm -f build/a.o && git status"}, cwd=WORKSPACE.root, host="claude-code")
    return Record.of(event, Gate().decide(event, WORKSPACE), "pass", FACTS_VERSION)


@pytest.fixture
def key(tmp_path):
    return load_or_create_key(tmp_path / "device.key")


def filled(folder, record, key, count):
    ledger = Ledger(folder)
    for number in range(count):
        ledger.append(replace(record, call_id=f"call-{number}"), key)
    ledger.close()
    return ledger


def exported(ledger):
    with ledger.open() as chain:
        return list(chain.envelopes())


def test_any_text_comes_back_as_it_went_in(key, tmp_path):
    packer = Packer(new_dictionary("0" * 32, "0" * 64), key_id(key.public_key()))
    generator = random.Random(18)
    signed = [dsse.sign(generator.randbytes(size), PAYLOAD_TYPE, key) for size in (0, 1, 2, 3, 500, 300_000)]
    assert all(packer.unpack(packer.pack(envelope)) == envelope for envelope in signed)
    stranger = dsse.sign(b"{}", PAYLOAD_TYPE, load_or_create_key(tmp_path / "other.key"))
    odd = ["", "{}", signed[4][:-9], signed[4].replace(":", ": "), dsse.sign(b"{}", "text/plain", key), stranger]
    assert [packer.pack(text) for text in odd] == odd


def test_a_packed_record_with_any_bit_changed_is_still_exact_or_fails_verification(record, key):
    packer = Packer(new_dictionary("0" * 32, "0" * 64), key_id(key.public_key()))
    envelope = dsse.sign(record.payload(), PAYLOAD_TYPE, key)
    packed, generator = packer.pack(envelope), random.Random(18)
    for position in range(len(packed)):
        damaged = bytearray(packed)
        damaged[position] ^= 1 << generator.randrange(8)
        if (text := packer.unpack(bytes(damaged))) != envelope:
            with pytest.raises(VerificationError):
                dsse.verify(text, PAYLOAD_TYPE, key.public_key())


def test_a_released_ledger_shrinks_and_exports_the_same_bytes(tmp_path, record, key):
    ledger = filled(tmp_path / "ledger", record, key, 400)
    before = exported(ledger)
    (path,) = ledger.paths()
    as_released(path)
    size = path.stat().st_size
    with ChainFile(path) as reader:
        ledger.append(record, key)
        with contextlib.closing(sqlite3.connect(path)) as db:
            assert db.execute("PRAGMA user_version").fetchone() == (1,), "a released daemon may still be reading it"
        ledger.compact(60)
        ledger.append(record, key)
        assert list(reader.envelopes())[:400] == before and reader.count() == 402
    ledger.close()
    assert path.stat().st_size < size / 3


def compact_until(path, statements):
    """Die without warning as SQLite begins its statement of this number."""

    def count(_):
        nonlocal statements
        statements -= 1
        if not statements:
            os.kill(os.getpid(), signal.SIGKILL)

    chain = ChainFile(path)
    chain._db.set_trace_callback(count)
    while chain.compact_some():
        pass


def test_compaction_that_is_killed_at_any_point_loses_nothing(tmp_path, record, key):
    ledger = filled(tmp_path / "ledger", record, key, 600)
    before = exported(ledger)
    (path,) = ledger.paths()
    as_released(path)
    kills = 0
    for statements in [*range(1, 13), *range(55, 200)]:
        child = multiprocessing.get_context("fork").Process(target=compact_until, args=(path, statements))
        child.start()
        child.join()
        assert exported(ledger) == before
        if child.exitcode == 0:
            break
        kills += 1
    assert child.exitcode == 0 and kills > 20
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT DISTINCT typeof(envelope) FROM records").fetchall() == [("blob",)]


def test_a_ledger_of_format_2_opens_whole(tmp_path):
    fixture = Path(__file__).parents[2] / "fixtures/ledger-v2"
    shutil.copytree(fixture, tmp_path / "ledger")
    assert exported(Ledger(tmp_path / "ledger")) == (fixture / "../home-v1/evidence.jsonl").read_text().splitlines()

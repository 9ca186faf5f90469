import base64
import contextlib
import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from modgate_engine import BadRecord, Event, Gate, Pack, Record, StaticWorkspace, VerificationError, verify_evidence
from modgate_engine.evidence.chain_file import Filter
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.verification import Replayer
from modgate_signing import dsse
from modgate_signing.keys import PrivateKey, public_pem

KEY = PrivateKey.from_private_bytes(bytes(range(32)))
OTHER_KEY = PrivateKey.from_private_bytes(bytes(32))
TOMORROW = datetime.now(UTC) + timedelta(days=1)


def filled(folder, key=KEY, count=5):
    ledger = Ledger(folder)
    for number in range(count):
        ledger.append(Record(tool="Bash", session=f"s{number % 2}"), key)
    return ledger


def exported(ledger):
    with ledger.open() as chain:
        return list(chain.envelopes())


def edited(envelope):
    payload = dsse.unverified_payload(envelope).replace(b'"Bash"', b'"Read"')
    return json.dumps(json.loads(envelope) | {"payload": base64.b64encode(payload).decode()})


def test_a_whole_chain_verifies_against_a_pem_and_gives_its_head(tmp_path):
    ledger = filled(tmp_path)
    assert verify_evidence(exported(ledger), public_pem(KEY.public_key())) == ledger.open().head()


@pytest.mark.parametrize(
    ("tamper", "position", "cause"),
    [
        (lambda own, _: [*own[:2], edited(own[2]), *own[3:]], 3, "does not match its content"),
        (lambda own, _: [*own[:2], *own[3:]], 3, "expected sequence 3, found 4"),
        (lambda own, _: own[1:], 1, "expected sequence 1, found 2"),
        (lambda own, _: [own[0], own[2], own[1], *own[3:]], 2, "expected sequence 2, found 3"),
        (lambda own, _: [own[1], own[0], *own[2:]], 1, "expected sequence 1, found 2"),
        (lambda own, _: [*own[:2], *own[1:]], 3, "expected sequence 3, found 2"),
        (lambda own, others: [*own[:3], others["device"][3], own[4]], 4, "another key"),
        (lambda own, others: [*own[:3], others["chain"][3], own[4]], 4, "belongs to chain"),
        (lambda own, _: [*own[:4], own[4][:100]], 5, "not a whole DSSE envelope"),
    ],
)
def test_the_first_bad_record_is_named(tmp_path, tamper, position, cause):
    others = {"device": exported(filled(tmp_path / "b", OTHER_KEY)), "chain": exported(filled(tmp_path / "c"))}
    with pytest.raises(BadRecord, match=cause) as raised:
        verify_evidence(tamper(exported(filled(tmp_path / "a")), others), KEY.public_key())
    assert raised.value.position == position


def test_a_fork_by_the_holder_of_the_key_is_found(tmp_path):
    filled(tmp_path / "a", count=2).close()
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    fork = Ledger(tmp_path / "b")
    fork.append(Record(tool="Read"), KEY)
    own = exported(filled(tmp_path / "a", count=2))
    with pytest.raises(BadRecord, match=r"record 4 .* forks"):
        verify_evidence([*exported(fork), own[3]], KEY.public_key())


def test_a_pruned_chain_verifies_but_not_once_more_is_removed(tmp_path):
    ledger = filled(tmp_path)
    assert ledger.prune(TOMORROW - timedelta(days=2), KEY) == 0
    assert ledger.prune(TOMORROW, KEY, at_most=2) == 2
    assert verify_evidence(exported(ledger), KEY.public_key()).sequence == 6
    with pytest.raises(BadRecord, match="record 1"):
        verify_evidence(exported(ledger)[1:], KEY.public_key())
    assert ledger.prune(TOMORROW, KEY) == 4
    assert verify_evidence(exported(ledger), KEY.public_key()).sequence == 7


@pytest.mark.parametrize("reason", ["damaged", "new key", "removed"])
def test_a_chain_that_cannot_go_on_is_left_alone_and_named_by_the_next(tmp_path, reason):
    ledger = filled(tmp_path)
    old, chain_id = ledger.paths()[0], ledger.find(Record.from_unverified(exported(ledger)[0]).id).chain
    key = OTHER_KEY if reason == "new key" else KEY
    if reason == "damaged":
        ledger.close()
        old.write_bytes(b"not a database" * 100)
    elif reason == "removed":
        shutil.rmtree(tmp_path)
    record = ledger.append(Record(), key)
    assert (record.sequence, record.predecessor) == (1, {"chain": chain_id, "reason": reason})
    assert verify_evidence(exported(ledger), key.public_key()).chain != chain_id
    if reason == "damaged":
        assert old.read_bytes() == b"not a database" * 100


def test_filters_page_through_every_match_newest_first(tmp_path):
    with filled(tmp_path, count=130).open() as chain:
        assert [record.sequence for record in chain.newest(Filter(session="s1"))] == list(range(130, 0, -2))
        assert list(chain.newest(Filter(since="2999"))) == []
        assert len(list(chain.newest(Filter(since="2000")))) == 130


def test_replay_finds_a_signed_record_that_its_policy_does_not_give():
    event = Event("Bash", {"command": "cat .env"}, cwd="/home/dev/project")
    decision = Gate().decide(event, StaticWorkspace("/home/dev", "/home/dev/project"))
    silent = replace(decision.layers[0], findings=())
    unknown = replace(decision.layers[0], digest="0" * 64)
    with contextlib.closing(Replayer({Pack.default().digest: Pack.default()}.get)) as replayer:
        replayer.check(Record(decision=decision))
        for forged, cause in [
            (replace(decision, effect="pass"), "do not give pass"),
            (replace(decision, effect="pass", findings=(), layers=(silent,)), "not what was recorded"),
            (replace(decision, effect="pass", facts=None), "no facts"),
            (replace(decision, layers=(unknown,)), "not kept here"),
        ]:
            with pytest.raises(VerificationError, match=cause):
                replayer.check(Record(decision=forged))

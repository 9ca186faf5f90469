"""What core does with records: ingest, review, search, retention and export."""

import csv
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modgate_core.services import decisions
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine import Record, VerificationError
from modgate_engine.decisions import RuleException
from modgate_engine.evidence.exports import verify_export
from modgate_engine.evidence.statements import Receipt
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE
from modgate_signing.keys import PrivateKey, parse_public_key
from tests.core.simulated import Simulated, small_source
from tests.core.test_bundles import json_values
from tests.core.test_sync import replay_all

NOW = datetime.now(UTC)


@pytest.fixture
def device(core):
    core.policies.publish(CONSOLE, "default", small_source())
    return Simulated(core)


def echoes(count):
    return [f"echo {n}" for n in range(count)]


def exported(core, **scope):
    return "".join(core.exports.jsonl(CONSOLE, **scope)).splitlines()


def audit(core, lines, **options):
    return verify_export(lines, parse_public_key(core.keys.trust.root), **options)


def test_overlapping_and_racing_uploads_store_each_record_once(core, device):
    envelopes = device.sign(device.decide(echoes(40)))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(device.send, [envelopes[:end] for end in (10, 25, 40, 40, 5, 30)]))
    assert sum(answer.accepted for answer in answers) == 40 == core.decisions.overview().total["pass"]
    assert Receipt.verify(device.send(envelopes[-1:]).receipt, core.keys.trust.keyring).head == device.head
    assert core.devices.alerts() == []


def test_a_gap_and_a_bad_signature_are_flagged_and_stop_nothing(core, device):
    envelopes = device.sign(device.decide(echoes(8)))
    envelopes[5] = dsse.sign(dsse.unverified_payload(envelopes[5]), PAYLOAD_TYPE, PrivateKey.generate())
    answer = device.send([*envelopes[:2], *envelopes[4:], "not json"])
    assert (answer.accepted, answer.refused) == (5, 2)
    gaps = [alert.detail for alert in core.devices.alerts() if alert.kind == "gap"]
    assert [gap.partition(",")[0] for gap in gaps] == ["Records 6 to 6", "Records 3 to 4"]
    assert sum(alert.kind == "invalid" for alert in core.devices.alerts()) == 2
    assert len(audit(core, exported(core)).flaws) == 2
    assert Simulated(core, "other").send(envelopes[:1]).refused == 1


def test_whatever_a_device_signs_is_refused_or_can_be_shown_and_reviewed(core, device):
    (sample,) = device.sign(device.decide(["kubectl get pods"]))
    names = list(json.loads(dsse.unverified_payload(sample))["predicate"])
    places = [(name,) for name in names] + [("call", name) for name in ("tool", "cwd", "mod", "input", "fingerprint")]
    places += [("layers", 0, name) for name in ("digest", "matches", "findings", "modes")] + [("findings", 0, "id")]
    odd = st.sampled_from(["\0", "\ud800", "x" * 10_000, 2**70, "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z"])

    @settings(max_examples=150)
    @given(st.sampled_from(places), odd | json_values)
    def check(place, value):
        statement = json.loads(dsse.unverified_payload(sample))
        holder = statement["predicate"]
        holder["chain"] = random.SystemRandom().randbytes(16).hex()
        for step in place[:-1]:
            holder = holder[step]
        holder[place[-1]] = value
        answer = device.send([dsse.sign(json.dumps(statement).encode(), PAYLOAD_TYPE, device.key)])
        assert answer.accepted + answer.refused == 1

    check()
    replay_all(core)
    rows = list(core.decisions.every(Query()))
    assert {core.decisions.get(row.key).replay for row in rows} >= {"agrees", "flagged"}
    assert audit(core, exported(core)).records == len(rows)


def test_core_flags_each_way_of_disobeying(core, device):
    (honest,) = device.decide(["kubectl get pods"])
    decision, (layer,) = honest.decision, honest.decision.layers
    invented = RuleException("00000000-1", ("acme.prod-cluster",), decision.fingerprint, 2e9, "console")
    own_pack = small_source("nothing").pack()
    core.ingest.keep_pack(device.member, own_pack.to_json().encode())

    def passed(exceptions=(), **of_layer):
        lie = replace(decision, effect="pass", findings=(), layers=(replace(layer, **of_layer),), exceptions=exceptions)
        return replace(honest, decision=lie, delivered="pass")

    lies = {
        "not what was recorded": passed(findings=()),
        "do not give pass": passed(),
        "another mode": passed(modes={"acme.prod-cluster": "off"}),
        "did not grant": passed((invented,)),
        "not one that this core published": passed(findings=(), digest=own_pack.digest),
        "this core published": passed(findings=(), digest="0" * 64),
        "let through": replace(honest, delivered="pass", override="pause"),
    }
    device.send(device.sign([honest, *lies.values()]))
    assert core.review.backlog() == 8
    replay_all(core)
    first, *flagged = sorted(core.decisions.every(Query()), key=lambda row: row.key)
    assert core.decisions.get(first.key).replay == "agrees"
    for cause, row in zip(lies, flagged, strict=True):
        assert cause in row.flag
    assert len(core.decisions.search(Query(flagged=True)).rows) == len(core.devices.alerts()) + 1 == 7


def test_paging_by_any_filter_gives_each_match_once_newest_first(core, device, monkeypatch):
    monkeypatch.setattr(decisions, "FIRST_WINDOW", 7)
    monkeypatch.setattr(decisions, "SEARCH_SECONDS", 0)
    core.policies.create_group(CONSOLE, "ops")
    other, chance = Simulated(core, "other", "ops"), random.Random(1)
    for _ in range(15):
        commands = chance.choices(["kubectl get pods", "echo 100%", "echo a_b", "LS -l"], k=4)
        time = NOW - timedelta(hours=chance.randrange(6))
        chance.choice([device, other]).upload(commands, time, host=chance.choice(["codex", "cursor"]))
    rows = list(core.decisions.every(Query()))
    assert len(rows) == 60 and rows == sorted(rows, key=lambda row: (row.time, row.key), reverse=True)

    middle = NOW - timedelta(minutes=150)
    for query, test in [
        (Query(effect="deny"), lambda row: row.effect == "deny"),
        (Query(rule="acme.prod-cluster", host="codex"), lambda row: row.rules and row.host == "codex"),
        (Query(result="deny", group="ops"), lambda row: row.rules and row.device == other.id),
        (Query(device=other.id, text="%"), lambda row: row.device == other.id and "%" in row.summary),
        (Query(group="ops", text="ls -L"), lambda row: row.device == other.id and "LS" in row.summary),
        (Query(since=middle, text="_"), lambda row: row.time >= middle and "_" in row.summary),
        (Query(until=middle), lambda row: row.time < middle),
        (Query(text=rows[9].id.upper()), lambda row: row == rows[9]),
    ]:
        found = (page := core.decisions.search(query, limit=4)).rows
        while page.cursor:
            found += (page := core.decisions.search(query, cursor=page.cursor, limit=4)).rows
        assert found == list(filter(test, rows)) != []
    of_session = Query(session="session-1", rule="acme.prod-cluster", since=middle)
    found = (page := core.decisions.search(of_session, limit=2)).rows
    while page.cursor:
        found += (page := core.decisions.search(of_session, cursor=page.cursor, limit=2)).rows
    assert found == sorted((row for row in rows if row.rules and row.time >= middle), key=lambda row: -row.key) != []
    assert core.decisions.overview().rules["acme.prod-cluster"]["deny"] == sum(row.effect == "deny" for row in rows)


def test_a_record_from_the_future_does_not_stay_on_top(core, device):
    device.upload(["echo future"], NOW + timedelta(days=900))
    device.upload(["echo later"])
    assert [row.summary for row in core.decisions.search(Query()).rows] == ["echo later", "echo future"]


def test_an_export_verifies_by_the_root_alone_and_no_change_to_it_does(core, device):
    device.upload(["ls", "kubectl get pods", "pwd"])
    Simulated(core, "other").upload(["ls", "pwd"])
    lines = exported(core)
    found = audit(core, lines, replay=True)
    assert (found.records, len(found.devices), found.flaws) == (5, 2, [])

    kinds = [json.loads(line)["payloadType"] for line in lines]
    records = [n for n, kind in enumerate(kinds) if kind == PAYLOAD_TYPE]
    last_receipt = max(n for n, kind in enumerate(kinds) if "receipt" in kind)
    changed = [lines[:n] + lines[n + 1 :] for n, kind in enumerate(kinds) if "pack" not in kind]
    changed += [[*lines[:n], lines[n], *lines[n:]] for n in records]
    changed += [lines[:last_receipt] + lines[-1:], [*lines, lines[records[0]]]]
    # The device's own key cannot rewrite what core has countersigned.
    for n in records:
        payload = dsse.unverified_payload(lines[n]).replace(b"session-1", b"session-2")
        changed.append([*lines[:n], dsse.sign(payload, PAYLOAD_TYPE, device.key), *lines[n + 1 :]])
    for broken in changed:
        with pytest.raises(VerificationError):
            audit(core, broken)
    with pytest.raises(VerificationError, match="record 1 is bad"):
        verify_export(lines, PrivateKey.generate().public_key())


def test_an_export_of_the_first_format_still_verifies():
    stored = json.loads((Path(__file__).parent / "fixtures/formats-1.json").read_text())
    assert verify_export(stored["export"], parse_public_key(stored["root"]), replay=True).records == 2


def test_what_retention_leaves_still_verifies_and_is_not_uploaded_again(core, device):
    old = device.sign(device.decide(["kubectl get pods", *echoes(4)]), NOW - timedelta(days=3))
    device.send(old)
    cutoff = datetime.now(UTC) + timedelta(milliseconds=1)
    device.upload(echoes(3))
    assert audit(core, exported(core, since=NOW - timedelta(days=1))).records == 3
    assert audit(core, exported(core, until=NOW - timedelta(days=1), device=device.id)).records == 5

    assert core.review.prune(cutoff) == 0, "they are not reviewed yet"
    replay_all(core)
    assert core.review.prune(cutoff) == 5
    assert device.send(old).repeated == 5 and device.upload(["ls"]).accepted == 1
    assert audit(core, exported(core), replay=True).records == 4
    assert core.decisions.search(Query(rule="acme.prod-cluster")).rows == core.devices.alerts() == []


def test_a_formula_stays_text_in_csv(core, device):
    commands = ["=HYPERLINK(1)", "+1", "-1", "@SUM(A1)", " =1", "\t=1", 'echo "a,b"\n=1']
    device.upload(commands, session="=cmd")
    rows = list(csv.DictReader(io.StringIO("".join(core.exports.csv(CONSOLE, Query())), newline="")))
    assert [row["summary"] for row in reversed(rows)] == [*(f"'{text}" for text in commands[:-1]), commands[-1]]
    assert {row["session"] for row in rows} == {"'=cmd"}
    assert core.audit.entries()[0].action == "evidence.export"


def test_the_records_that_name_a_call_are_found_from_it(core, device):
    device.upload(["ls"])
    (call,) = core.decisions.search(Query()).rows
    acts = [{"name": "approve", "decision": call.id}, {"name": "outcome", "decision": call.id + "0"}]
    device.send(device.sign(Record(session=call.session, action=act) for act in acts))
    assert [sequel.record.action for sequel in core.decisions.sequels(call)] == acts[:1]

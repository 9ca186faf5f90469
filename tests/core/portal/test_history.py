"""A seeded fleet with every kind of delivery. Each count that core shows must equal one taken from the envelopes.

The expected counts are worked out here from the envelopes' JSON, with none of the product's code.
"""

import base64
import csv
import io
import json
import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_engine import Record
from modgate_engine.bundles import Source
from modgate_engine.decisions import Decision, Finding, RuleException
from modgate_engine.evidence.exports import verify_export
from modgate_signing.keys import parse_public_key
from tests.core.portal.client import Client
from tests.core.simulated import Simulated

NOW = datetime.now(UTC)
EFFECTS = {"kubectl": "deny", "helm": "ask", "terraform": "warn", "ssh": "deny", "nc": "deny"}
COMMANDS = [*EFFECTS, "ls", "pwd", "ssh a; kubectl b", "ssh a; terraform b", "helm a; terraform b", "curl a.example"]
RESULTS = ("deny", "ask", "let-through", "warn", "excepted", "pass")


def policy(group):
    rules = "".join(
        f'\n{effect} contains {{"id": "acme.{name}", "reason": "Not in {group}."}} if {{\n'
        f'\tsome c in input.commands\n\tc.name == "{name}"\n}}\n'
        for name, effect in EFFECTS.items()
    )
    modes = json.dumps({"modes": {"acme.ssh": "shadow", "acme.nc": "off"}})
    return Source(files={"a.rego": f"package modgate.rules.acme\n{rules}", "data.json": modes}, include_default=False)


def delivered_somehow(record, chance):
    decision = record.decision
    if decision.effect == "pass":
        mod_denial = Decision("deny", (Finding("mods.deny", "deny", "No."),), input=decision.input)
        by_mod = {"name": "mod-deny", "mod": "audit", "reason": "No.", "decision": "00000000-1"}
        rare = [
            replace(record, decision=Decision.failure("It crashed."), delivered="deny"),
            replace(record, decision=mod_denial, delivered="deny", action=by_mod),
            Record(action={"name": "pause", "seconds": 60}),
            Record(host=record.host, action={"name": "approve", "decision": "00000000-1"}),
            Record(host=record.host, action={"name": "outcome", "decision": "00000000-1", "outcome": "ran"}),
        ]
        return chance.choice([record] * 8 + rare)
    lifted = decision.excepting([RuleException("00000000-1", decision.stopped_by, decision.fingerprint, 4e9)], 0)
    return chance.choice(
        [
            *[record] * 3,
            *(replace(record, delivered="pass", override=override) for override in ("observe", "pause", None)),
            replace(record, delivered="deny" if decision.effect == "ask" else "ask"),
            replace(record, decision=lifted, delivered="pass"),
        ]
    )


def live(core, chance):
    """Returns every envelope that was sent. Devices also repeat uploads, lose records, fork, and move."""
    core.policies.create_group(CONSOLE, "ops")
    packs = {core.policies.publish(CONSOLE, group, policy(group)).pack: group for group in ("default", "ops")}
    devices, sent = [Simulated(core, f"device-{n}", chance.choice(["default", "ops"])) for n in range(4)], set()
    for turn in range(40):
        device, host = chance.choice(devices), chance.choice(["claude-code", "codex", "cursor"])
        earlier = device.head
        decided = device.decide(chance.choices(COMMANDS, k=8), host, f"session-{turn % 5}")
        if turn % 9 == 8:  # What it has decided arrives only after the move.
            core.devices.move(CONSOLE, device.id, "ops" if device.member.group == "default" else "default")
        times = [NOW - timedelta(days=chance.choice([0, 0, 1, 6, 7, 13, 14, 29, 30])) for _ in decided]
        signed = [
            device.sign([delivered_somehow(*pair)], time)[0]
            for *pair, time in zip(decided, [chance] * 8, times, strict=True)
        ]
        signed = signed[2:] if turn % 11 == 10 else signed
        for _ in range(chance.choice([1, 1, 2])):
            device.send(signed)
        sent.update(signed)
        device.head = earlier if turn % 13 == 12 else device.head
    for device in devices:
        stop = core.decisions.search(Query(device=device.id, result="deny", rule="acme.kubectl")).rows
        for row in [row for row in stop if not row.forked][:1]:
            core.exceptions.grant(CONSOLE, device.ask(row.id).id)
    return [read(envelope, packs) for envelope in sent]


def read(envelope, packs):
    said = json.loads(base64.b64decode(json.loads(envelope)["payload"]))["predicate"]
    act, stopped = (said["action"] or {}).get("name"), said["effect"] != "pass"
    effect = said["effect"] if stopped or not said["findings"] else "warn"
    result = {"ask": "ask", "deny": "deny"}.get(said["delivered"]) or (
        "let-through" if stopped else "excepted" if said["exceptions"] else effect
    )
    if act not in (None, "mod-deny"):
        effect, result = "action", "outcome" if act == "outcome" else "action"
    modes = {found["id"]: layer["modes"].get(found["id"]) for layer in said["layers"] for found in layer["findings"]}
    decided = {rule: mode or "excepted" for rule, mode in modes.items() if mode != "off"}
    decided |= {finding["id"]: finding["effect"] for finding in said["findings"]}
    let_through = {
        rule: "let-through" for rule in decided if result == "let-through" and decided[rule] in ("deny", "ask")
    }
    return SimpleNamespace(
        day=datetime.fromisoformat(said["time"]).date(),
        host=said["host"],
        device=said["device"],
        session=said["session"],
        group=packs[said["layers"][0]["digest"]] if said["layers"] else None,
        hosts=[url["host"] for url in (said["facts"] or {}).get("urls", [])],
        command=said["call"]["input"].get("command", ""),
        effect=effect,
        result=result,
        decided=decided,
        fates=decided | let_through,
        shadow="shadow" in decided.values(),
    )


def back_to_the_first_schema(data):
    """Keep only the tables, columns and counts that the first release had."""
    (data / "core.db").rename(data / "today.db")
    engine = sa.create_engine(f"sqlite:///{data}/core.db")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "modgate_core.store:migrations")
        command.upgrade(config, "0001")
    with engine.begin() as connection:
        connection.exec_driver_sql("ATTACH ? AS today", (str(data / "today.db"),))
        for table in {*sa.inspect(connection).get_table_names()} - {"alembic_version"}:
            columns = ", ".join(f'"{column["name"]}"' for column in sa.inspect(connection).get_columns(table))
            connection.exec_driver_sql(f"INSERT INTO main.{table} SELECT {columns} FROM today.{table}")
        connection.exec_driver_sql("DELETE FROM main.tallies WHERE dimension NOT IN ('host', 'rule')")
        connection.exec_driver_sql("DELETE FROM main.groups WHERE revision = 0")
    engine.dispose()


@pytest.fixture(scope="module", params=["sqlite", "postgres", "migrated"])
def fleet(request, tmp_path_factory):
    data = tmp_path_factory.mktemp("history") / "core"
    database = request.getfixturevalue("new_postgres_database")() if request.param == "postgres" else None
    with Core(data, database) as core:
        records = live(core, random.Random(15))
    if request.param == "migrated":
        back_to_the_first_schema(data)
    with Core(data, database) as core, pytest.MonkeyPatch.context() as patch:
        for module in ("services.decisions", "services.usage", "portal.formats"):
            patch.setattr(f"modgate_core.{module}.now", lambda: NOW)  # Midnight may pass while the tests run.
        assert {record.result for record in records} == {*RESULTS, "action", "outcome"}
        assert {alert.kind for alert in core.devices.alerts()} == {"gap", "fork"}
        viewer = Client(core, "viewer")
        viewer.http.headers["Authorization"] = f"Bearer {core.access.create_token(CONSOLE, 'viewer')[1]}"
        yield SimpleNamespace(core=core, records=records, viewer=viewer)


def calls_within(fleet, days):
    return [one for one in fleet.records if one.effect != "action" and (NOW.date() - one.day).days < days]


def nested(pairs):
    counts = {}
    for name, value in pairs:
        counts.setdefault(name, Counter())[value] += 1
    return counts


def listed(fleet, href):
    """How many rows the page at this address has, with all its older pages."""
    page = fleet.viewer.get(href)
    older = page.html.select_one("a[rel=next]")
    return len(page.texts("td.fill a")) + (listed(fleet, older["href"]) if older else 0)


@pytest.mark.parametrize("days", [1, 7, 30])
def test_the_apis_counts(fleet, days):
    calls, answer = calls_within(fleet, days), fleet.viewer.http.get("/v1/overview", params={"days": days}).json()
    for counts, of_call, of_rules in ((answer, "effect", "decided"), (answer["results"], "result", "fates")):
        assert counts["total"] == Counter(getattr(one, of_call) for one in calls)
        assert counts["hosts"] == nested((one.host, getattr(one, of_call)) for one in calls)
        assert counts["rules"] == nested(pair for one in calls for pair in getattr(one, of_rules).items())
        by_day = {day: tally for day, tally in counts["days"].items() if tally}
        assert by_day == nested((str(one.day), getattr(one, of_call)) for one in calls)
    assert answer["results"]["shadow"] == sum(one.shadow for one in calls)


def test_each_search_and_its_spreadsheet(fleet):
    shown, device = [one for one in fleet.records if one.result != "outcome"], fleet.records[0].device
    week = (NOW - timedelta(days=6)).date()
    searches = [
        ({}, shown),
        *(({"result": name}, [one for one in fleet.records if one.result == name]) for name in (*RESULTS, "outcome")),
        *(({"effect": name}, [one for one in shown if one.effect == name]) for name in ("deny", "warn", "action")),
        ({"shadow": True}, [one for one in shown if one.shadow]),
        ({"shadow": True, "rule": "acme.kubectl"}, []),
        ({"rule": "acme.nc"}, []),
        ({"text": "A.EXAMPLE"}, [one for one in shown if "a.example" in one.command]),
        ({"rule": "acme.helm", "host": "codex"}, [o for o in shown if "acme.helm" in o.fates and o.host == "codex"]),
        ({"group": "ops", "rule": "acme.ssh"}, [one for one in shown if one.group == "ops" and one.shadow]),
        ({"device": device, "calls": True}, [one for one in shown if one.device == device and one.effect != "action"]),
        ({"session": "session-1", "since": week}, [o for o in shown if o.session == "session-1" and o.day >= week]),
    ]
    for filters, expected in searches:
        rows = fleet.viewer.http.get("/v1/decisions", params=filters | {"limit": 1000}).json()["rows"]
        sheet = csv.DictReader(io.StringIO(fleet.viewer.http.get("/v1/export.csv", params=filters).text))
        for found in (rows, sheet):
            assert Counter((row["effect"], row["result"]) for row in found) == Counter(
                (one.effect, one.result) for one in expected
            ), filters


@pytest.mark.parametrize("days", [7, 30])
def test_the_overview_and_the_lists_behind_its_figures(fleet, days):
    calls, page = calls_within(fleet, days), fleet.viewer.get("/portal/", days=days)
    results = Counter(one.result for one in calls)
    figures = {"Calls decided": len(calls), "Denied": results["deny"], "Asked first": results["ask"]}
    figures |= {"Let through": results["let-through"], "Warned": results["warn"]}
    figures |= {"Shadow hits": sum(one.shadow for one in calls)}
    assert dict(zip(page.texts(".figure .dot"), map(int, page.texts(".figure strong")), strict=True)) == figures
    assert [listed(fleet, figure["href"]) for figure in page.html.select("a.figure")] == [*figures.values()]

    by_day = nested((one.day, one.result) for one in calls)
    period = [NOW.date() - timedelta(ago) for ago in reversed(range(days))]
    expected = [by_day.get(day, Counter())[name] for day in period for name in ("deny", "ask", "let-through", "warn")]
    assert list(map(int, page.texts(".unseen td"))) == expected

    totals = Counter(name for one in calls for name in (one.host, *one.fates))
    ranked = page.html.select(".ranks li:has(.number)")
    assert len(ranked) == 5 + 3
    for entry in ranked:
        assert int(entry.select_one(".number").text) == totals[entry.a.text] == listed(fleet, entry.a["href"])


def test_the_counts_beside_rules_exceptions_and_controls(fleet):
    fates = nested(pair for one in calls_within(fleet, 14) for pair in one.fates.items())
    for row in fleet.viewer.get("/portal/policy/ops").html.select("tr:has(td.fill)"):
        raised, links = fates.get(row.code.text, Counter()), row.select("td.number a")
        expected = [count for count in (raised.total(), raised["shadow"]) if count]
        assert (
            [int(link.text.split()[0]) for link in links] == [listed(fleet, link["href"]) for link in links] == expected
        )

    month = calls_within(fleet, 30)
    fates = nested(pair for one in month for pair in one.fates.items())["acme.kubectl"]
    (rank,) = fleet.viewer.http.get("/v1/exceptions/ranking").json()
    assert (rank["used"], rank["stops"]) == (fates["excepted"], fates["deny"])
    assert fleet.viewer.get("/portal/exceptions").texts("#ranking td")[-2:] == [str(rank["used"]), str(rank["stops"])]

    reached = sum(one.group == "ops" and "a.example" in one.hosts for one in month)
    assert f"a.example {reached}" in fleet.viewer.get("/portal/policy/ops/controls").texts("#network .picks label")


def test_the_signed_export(fleet):
    lines = fleet.viewer.http.get("/v1/export.jsonl").text.splitlines()
    verified = verify_export(lines, parse_public_key(fleet.core.keys.trust.root))
    assert verified.records == len(fleet.records)
    assert verified.devices == {one.device for one in fleet.records}
    assert verified.let_through == sum(one.result == "let-through" for one in fleet.records)
    assert len(verified.flaws) == len(fleet.core.devices.alerts())

"""Facts that are equal in all that a pack reads are decided once, and no others are taken for equal."""

import pytest

from modgate_engine import Event, Gate, Pack, Record, StaticWorkspace
from modgate_engine.evidence.verification import Replayer
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.rego.reading import parts_at, paths_read


def pack_with(condition, head=""):
    rule = f'deny contains {{"id": "acme.x", "reason": "No."}} if {{\n\t{condition}\n}}\n'
    return Pack.of({"acme.rego": f"package modgate.rules.acme\n{head}\n{rule}"})


@pytest.mark.parametrize(
    ("condition", "head", "read"),
    [
        ('input.mcp.tool == "x"', "", [("mcp", "tool")]),
        ('input["tool"] == input.commands[0].name', "", [("commands",), ("tool",)]),
        ('some key in ["cwd"]\n\tinput[key] == "/"', "", [()]),
        ('object.get(input, "cwd", "") == "/"', "", [()]),
        ('call.tool == "x"', "import input.mcp as call", [("mcp",)]),
        ('facts.cwd == "/"', "import input as facts", [()]),
        ('$"{input.branch}" == "main"', "", [("branch",)]),
        ("input.cwd ==", "", [()]),
    ],
)
def test_every_way_of_reading_the_input_is_seen(condition, head, read):
    assert paths_read(pack_with(condition, head)) == read


def test_a_missing_part_differs_from_every_value():
    shapes = [{}, {"a": None}, {"a": {}}, {"a": []}, {"a": {"b": None}}, {"a": {"b": {}}}, {"a": {"b": 0}}]
    assert len({repr(parts_at(facts, [("a", "b")])) for facts in shapes}) == len(shapes)


def test_calls_that_differ_only_in_what_no_rule_reads_are_decided_once(monkeypatch):
    pack, asked, decide = pack_with('input.commands[0].name == "helm"'), [], ContainedGate.decide_facts
    monkeypatch.setattr(ContainedGate, "decide_facts", lambda *given: asked.append(given) or decide(*given))
    gate, replayer = Gate(pack), Replayer({pack.digest: pack}.get)
    for command in ("helm list", "ls", "helm list"):
        for branch in ("main", "next"):
            event = Event("Bash", {"command": command}, cwd="/home/dev/project")
            decision = gate.decide(event, StaticWorkspace("/home/dev", event.cwd, branch=branch))
            replayer.check(Record.of(event, decision, decision.effect, FACTS_VERSION))
    replayer.close()
    assert len(asked) == 2

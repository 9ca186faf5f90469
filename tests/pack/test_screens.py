"""A screen is a part of the default pack, and may clear only the calls for which the whole pack raises nothing."""

import pytest

from modgate_engine.events import Event
from modgate_engine.facts import DiskWorkspace, facts
from modgate_engine.gate.child import CALLS_BEFORE_WARMING
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack
from modgate_engine.rego.screen import ABSENT, Screen
from tests.engine.facts.reading import make_repository
from tests.pack.labelled import FILES, cases


def test_screens_agree_with_the_whole_pack(home, program):
    program("git")
    project, whole = make_repository(home), Layer(Pack.default())
    screens = {Screen(whole.pack, absent): [] for absent in ABSENT}
    for file in FILES:
        for case, event in cases(file, home):
            found = facts(event, DiskWorkspace(str(project), str(home)))
            document = found.document | {"matches": list(whole.matches(found.texts))}
            if screen := next((screen for screen in screens if screen.serves(document)), None):
                screens[screen].append((screen.clears(document), whole.raised(document, document["matches"]), case))
    for results in screens.values():
        assert [case["input"] for is_clear, findings, case in results if is_clear and findings] == []
        quiet = [is_clear for is_clear, findings, _ in results if not findings]
        assert len(results) > len(quiet) > 50
        assert sum(quiet) > 0.95 * len(quiet)


@pytest.mark.parametrize(
    "rule",
    [
        'ask contains {"id": "acme.x", "reason": "No."} if input.commands[0].name == "x"',
        'ask contains lib.finding("acme.x", [["acme.x", c.name] | some c in input.commands], "No.", "")',
        'ask contains lib.finding("acme.x", _hits, "No.", "")\n'
        '_hits := [] if input.commands == []\n_hits := [["acme.x", "x"]] if input.commands != []',
    ],
)
def test_a_rule_of_another_form_stays_in_the_screen(rule):
    source = f"package modgate.rules.acme\nimport data.modgate.lib\n{rule}\n"
    pack = Pack.of({"lib.rego": Pack.default().files["lib/lib.rego"], "acme.rego": source})
    screen = Screen(pack, ABSENT[0])
    assert screen.clears({"commands": []})
    assert not screen.clears({"commands": [{"name": "x"}]})


def test_a_contained_gate_decides_alike_before_and_after_it_has_screens(home):
    commands = {"ls": "pass", "git push --force origin main": "deny", "rm -rf ~": "deny", "cat a.txt": "pass"}
    with ContainedGate(check=False, max_children=1) as gate:
        for number in range(CALLS_BEFORE_WARMING // len(commands) + 2):
            for command, effect in commands.items():
                event = Event("Bash", {"command": f"{command}; echo {number}"}, cwd=str(home / "project"))
                assert gate.decide(event, DiskWorkspace(event.cwd, str(home))).effect == effect

from dataclasses import replace

import pytest

from modgate_engine import Event, Gate, Record, StaticWorkspace
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.replay import replay
from tests.engine.rego.packs import WORKSPACE, pack_of, rule

NO_LS = rule('input.commands[_].name == "ls"', "team.ls")
NO_GIT = rule('input.commands[_].name == "git"', "team.git")


def record(gate, call, workspace=WORKSPACE):
    event = Event("Bash", {"command": call}, cwd=WORKSPACE.root) if isinstance(call, str) else call
    decision = gate.decide(event, workspace)
    return Record.of(event, decision, decision.effect, FACTS_VERSION)


def with_pattern(on, regex, condition="true"):
    return pack_of(rule(f'"p" in input.matches; {condition}'), {"patterns": {"p": {"on": on, "regex": regex}}})


def test_it_shows_what_would_be_stopped_and_what_let_through():
    gate = Gate(pack_of(NO_LS))
    records = [*(record(gate, command) for command in ("ls", "git status", "pwd")), Record(action={"name": "pause"})]
    report = replay(iter(records), pack_of(NO_GIT))
    assert [(change.record.summary, change.after, change.added, change.removed) for change in report.changes] == [
        ("ls", "pass", (), (("team.ls", "deny"),)),
        ("git status", "deny", (("team.git", "deny"),), ()),
    ]
    assert (report.total, report.unchanged) == (3, 1)


def test_other_layers_stay_as_recorded():
    records = [record(Gate(pack_of(NO_LS), pack_of(NO_GIT)), command) for command in ("ls", "git status")]
    assert [change.record.summary for change in replay(records, pack_of(""), "user").changes] == ["git status"]


def test_a_rule_in_shadow_shows_without_altering_the_effect():
    report = replay([record(Gate(pack_of("")), "ls")] * 3, pack_of(NO_LS, {"modes": {"team.ls": "shadow"}}), keep=1)
    assert (report.changed, len(report.changes), report.effects) == (3, 1, {})
    assert report.added == {("team.ls", "shadow"): 3}


WRITE = Event("Write", {"file_path": "a.py", "content": "verify=False"}, cwd=WORKSPACE.root)


@pytest.mark.parametrize(
    ("call", "on", "regex", "verdict"),
    [
        ("deploy --force", "command", "--force", "changed"),
        ("deploy", "command", "--force", "unchanged"),
        ("deploy --token abc --force", "command", "--force", "changed"),
        ("deploy --token abc", "command", "abc", "cannot_tell"),
        ("deploy --token abc", "command", r"--token \S{8}", "cannot_tell"),
        ("cat > a.py <<EOF\nverify=False\nEOF", "content", "verify", "cannot_tell"),
        ("psql -c 'select 1'", "query", "select", "changed"),
        ("bash deploy.sh", "query", "select", "cannot_tell"),
        (WRITE, "content", "verify", "cannot_tell"),
        (WRITE, "command", "verify", "unchanged"),
        (Event(input={"prompt": "hello"}, kind="prompt", cwd="/"), "prompt", "hello", "cannot_tell"),
    ],
)
def test_a_new_pattern_is_judged_only_on_text_that_was_kept(call, on, regex, verdict):
    workspace = StaticWorkspace(
        WORKSPACE.home, WORKSPACE.root, files={f"{WORKSPACE.root}/deploy.sh": "psql -c 'select 1'"}
    )
    report = replay([record(Gate(pack_of("")), call, workspace)], with_pattern(on, regex))
    assert getattr(report, verdict) == report.total == 1


def test_missing_text_is_no_doubt_where_the_rule_could_not_fire_anyway():
    pack = with_pattern("content", "verify", 'input.tool == "Edit"')
    assert replay([record(Gate(pack_of("")), WRITE)], pack).unchanged == 1


def test_an_unchanged_pattern_needs_no_text():
    old, new = with_pattern("content", "verify", "false"), with_pattern("content", "verify")
    assert replay([record(Gate(old), WRITE)], new, find_pack={old.digest: old}.get).changed == 1


def test_facts_of_another_version_are_not_guessed_at():
    old = replace(record(Gate(pack_of("")), "ls"), facts_version=FACTS_VERSION + 1)
    assert "version" in replay([old], pack_of(NO_LS)).unknown[0].reason

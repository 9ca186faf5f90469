"""Controls are rules like any other: in layers and bundles, and under modes, tests and replay."""

import json
import math
import re
from pathlib import Path

import pytest

from modgate_adapter.hosts.registry import read_hook
from modgate_engine import Event, Gate, Pack, PolicyError
from modgate_engine.bundles.bundle import Bundle, Manifest
from modgate_engine.bundles.source import Source
from modgate_engine.controls.usage import in_use
from modgate_engine.decisions import ExceptionScope, RuleException
from modgate_engine.events import ModCall, target_variables
from modgate_engine.evidence.records import Record
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.gate.excepting import excepting
from modgate_engine.pack_tests import run_tests
from modgate_engine.rego.catalogue import catalogue
from modgate_engine.rego.checks import facts_needed
from modgate_engine.replay import replay
from modgate_signing.keys import PrivateKey
from tests.engine.controls.machine import Machine
from tests.engine.controls.sample import EVERY_SECTION
from tests.engine.facts.reading import PROJECT, bash, git, workspace, write_files

MANUAL = Path(__file__).parents[3] / "docs/controls.md"
HOSTS = '[network]\nallow = ["github.com", "a.dev"]\n'


def pack(text, **others):
    return Pack.of({"controls.toml": text, **{f"{name}.json": json.dumps(data) for name, data in others.items()}})


def found(gate, command, **fields):
    decision = gate.decide(bash(command), workspace(**fields))
    return [(finding.id, finding.effect) for finding in decision.findings]


def test_layers_add_up_and_so_do_the_files_of_one_pack():
    other = '[network]\nallow = ["github.com", "b.dev"]\n'
    for gate in (
        Gate(pack(HOSTS), project=pack(other)),
        Gate(Pack.of({"Controls.toml": HOSTS, "organisation/controls.toml": other})),
    ):
        assert [bool(found(gate, f"curl {host}")) for host in ("github.com", "a.dev", "b.dev")] == [False, True, True]


def test_a_finding_names_the_target_and_keeps_the_authors_reason():
    reason = 'Ask in "#security"\nfirst: é \\ %s'
    gate = Gate(pack(f"{HOSTS}reason = {json.dumps(reason)}"))
    (finding,) = gate.decide(bash("curl b.dev"), workspace()).findings
    assert (finding.reason, finding.advice) == (reason, "The host b.dev is not one of those allowed.")


@pytest.mark.parametrize(("effect", "unsure"), [("deny", "ask"), ("ask", "ask"), ("warn", "warn")])
def test_an_unknown_target_asks_and_no_target_passes(effect, unsure):
    gate = Gate(pack(f'{HOSTS}effect = "{effect}"'))
    assert found(gate, "curl b.dev") == [("controls.network", effect)]
    assert found(gate, "curl $URL") == [("controls.network", unsure)]
    assert found(gate, "echo $URL; git push; git pull origin main; kubectl apply -f a") == []


def test_an_empty_list_allows_nothing_or_stops_nothing():
    gate = Gate(pack("[network]\nallow = []\n[paths]\nprivate = []"))
    assert found(gate, "curl a.dev") == [("controls.network", "deny")]
    assert found(gate, "curl localhost; cat $FILE") == []


def test_a_call_that_is_too_large_to_follow_asks():
    assert found(Gate(pack(HOSTS)), "(" * 200 + "curl b.dev" + " )" * 200) == [("controls.network", "ask")]


def test_an_accent_in_a_path_matches_in_either_form():
    gate = Gate(pack('[paths]\nprivate = ["donne\u0301es/"]'))
    assert found(gate, "cat données/a") == found(gate, "cat donne\u0301es/a") == [("controls.paths", "deny")]


def test_a_mods_request_is_held_to_the_list():
    event = Event("WebFetch", {"url": "https://b.dev"}, cwd=PROJECT, kind="mod", mod=ModCall("notes", "http.fetch"))
    assert Gate(pack(HOSTS)).decide(event, workspace()).effect == "deny"


def test_modes_reach_controls_and_a_misspelt_one_is_refused():
    decision = Gate(pack(HOSTS, data={"modes": {"controls.*": "shadow"}})).decide(bash("curl b.dev"), workspace())
    assert (decision.effect, decision.layers[0].modes) == ("pass", {"controls.network": "shadow"})
    with pytest.raises(PolicyError, match=r"no rule `controls.netwrok`.*controls.network"):
        Gate(pack(HOSTS, data={"modes": {"controls.netwrok": "shadow"}}))


def test_an_authors_own_rego_may_read_the_controls():
    rule = 'package modgate.rules.a\nask contains {"id": "a.b", "reason": data.controls.checks[0].id} if true'
    gate = Gate(Pack.of({"controls.toml": HOSTS, "a.rego": rule}))
    assert found(gate, "curl b.dev") == [("controls.network", "deny"), ("a.b", "ask")]


def test_a_released_packs_own_use_of_the_name_is_left_alone():
    rule = 'package modgate.rules.controls\ndeny contains {"id": "a.b", "reason": data.controls.why} if true'
    assert found(Gate(Pack.of({"a.rego": rule, "data.json": '{"controls": {"why": "a"}}'})), "ls") == [("a.b", "deny")]


def test_controls_under_another_name_are_refused():
    with pytest.raises(PolicyError, match=r"controls.yaml:1: controls are read only from controls.toml"):
        Gate(Pack.of({"controls.yaml": "network:\n  allow: [a.dev]\n"}))


def test_a_signed_bundle_carries_them_and_needs_the_newer_facts():
    content, key = Source(files={"controls.toml": HOSTS}).content(), PrivateKey.generate()
    manifest = Manifest(organisation="a", group="b", epoch=1, revision=1, facts_version=facts_needed(content.pack))
    taken = Bundle.verify(Bundle(manifest, content).sign(key), [key.public_key()]).content.pack
    assert (manifest.facts_version, taken.digest) == (2, content.pack.digest)
    assert found(Gate(Pack.from_json(taken.to_json())), "curl b.dev") == [("controls.network", "deny")]


def test_they_are_listed_with_their_lines():
    entries = {entry.id: (entry.effect, entry.line) for entry in catalogue(pack(EVERY_SECTION))}
    assert (len(entries), entries["acme.prod-migrate"], entries["controls.git"]) == (7, ("ask", 1), ("deny", 16))


def test_a_table_of_cases_tests_the_manuals_file():
    table = '[[case]]\ncommand = "curl b.dev"\nexpect = "deny"\nrule = "controls.network"\n'
    every_section, its_table = re.findall(r"(?s)```toml\n(.*?)```", MANUAL.read_text())
    run = run_tests(Pack.of({"controls.toml": every_section, "controls_test.toml": table + its_table}))
    assert (run.passed, run.failed) == (2, 0)


def test_replay_shows_what_a_new_list_would_stop_and_what_only_the_disk_could_tell():
    gate, events = Gate(pack("")), [bash(line) for line in ("curl a.dev", "curl b.dev", "cat data/a", "grep -r a .")]
    records = [Record.of(event, gate.decide(event, workspace()), "pass", FACTS_VERSION) for event in events]
    report = replay(records, pack(f'{HOSTS}[paths]\nprivate = ["data/**"]'))
    assert (report.unchanged, report.changed, report.cannot_tell) == (1, 2, 1)


def test_a_control_can_be_limited_to_repositories(machine):
    limited = '[[rule]]\nid = "a.{}"\ncommand = "make"\nrepositories = ["{}"]\n'
    names = {"own": "git@github.com:Acme/shop.git", "fork": "github.com/mallory", "other": "github.com/acme/shop2"}
    gate = Gate(pack("".join(limited.format(*pair) for pair in names.items())))
    decision = machine.decide("Bash", {"command": "make"}, gate)
    assert [finding.id for finding in decision.findings] == ["a.fork", "a.own"]
    assert decision.facts["repository"] == "github.com/acme/shop"
    assert found(gate, "make") == []


def test_the_repository_of_a_linked_work_tree_is_known_and_holds_no_password(tmp_path):
    machine = Machine(tmp_path)
    git(machine.project, "remote", "set-url", "origin", "https://dev:hunter2@github.com/acme/shop")
    git(machine.project, "commit", "--allow-empty", "-m", "Start")
    git(machine.project, "worktree", "add", "-b", "main", machine.home / "second")
    machine.project = machine.home / "second"
    facts = machine.decide("Bash", {"command": "git push"}).facts
    assert [(push["address"], push["branch"]) for push in facts["pushes"]] == [("github.com/acme/shop", "main")]
    assert facts["repository"] == "github.com/acme/shop" and "hunter2" not in json.dumps(facts)


def test_the_agents_own_environment_chooses_the_account(machine):
    environment = target_variables(["AWS_PROFILE=acme-prod", "AWS_SECRET_ACCESS_KEY=a", "PATH=/bin"])
    assert environment == {"AWS_PROFILE": "acme-prod"}
    effects = [
        machine.decide("Bash", {"command": f"{start}aws ec2 stop-instances"}, environment=environment).effect
        for start in ("", "AWS_PROFILE=dev ", "unset AWS_PROFILE; ")
    ]
    assert effects == ["deny", "pass", "pass"]


def test_a_search_that_skips_ignored_files_does_not_reach_them(tmp_path):
    machine = Machine(tmp_path)
    write_files(machine.project, {".gitignore": "customer-data/\nto-customers\n"})
    effects = [machine.decide("Bash", {"command": line}).effect for line in ("rg a", "rg -u a", "grep -r a .")]
    assert effects == ["pass", "deny", "deny"]


@pytest.mark.parametrize(
    ("scope", "command", "effect"),
    [
        ({"path": "customer-data/**"}, "cat customer-data/a.csv", "pass"),
        ({"command": "grep -r"}, "grep -r a .", "pass"),
        ({"command": "grep -r"}, "grep -r a .; tar c .", "deny"),
        ({"command": "npm install event-stream"}, "npm install event-stream", "pass"),
        ({"command": "git push fork"}, "git push fork; git push origin main", "deny"),
        ({"host": "evil.example"}, "curl evil.example", "pass"),
        ({"host": "evil.example"}, "curl evil.example other.example", "deny"),
    ],
)
def test_an_exception_lifts_a_control_within_its_scope(machine, scope, command, effect):
    decision = machine.decide("Bash", {"command": command})
    exception = RuleException("", decision.stopped_by, "", math.inf, scope=ExceptionScope(**scope))
    assert (decision.effect, excepting(decision, [exception], 0, machine.gate.decide_facts).effect) == ("deny", effect)


@pytest.mark.parametrize(
    ("tool", "given", "stops"),
    [("pods_delete", {}, True), ("pods_list", {}, False), ("pods_delete", {"context": "staging"}, False)],
)
def test_a_clusters_tool_acts_on_the_current_context_unless_it_names_one(machine, tool, given, stops):
    assert ("controls.production" in machine.decide(f"mcp__kubernetes__{tool}", given).stopped_by) == stops


def test_a_table_of_cases_can_give_the_project_a_remote():
    rule = '[[rule]]\nid = "a.b"\ncommand = "make"\nrepositories = ["github.com/acme"]\n'
    config = '[remote "origin"]\nurl = git@github.com:acme/shop.git'
    assert found(Gate(pack(rule)), "make", files={f"{PROJECT}/.git/config": config}) == [("a.b", "deny")]


def test_the_hook_passes_on_the_agents_variables():
    payload = {"hook_event_name": "PreToolUse", "cwd": "/", "tool_name": "Bash", "tool_input": {"command": "ls"}}
    _, hook = read_hook("claude-code", "", json.dumps(payload).encode(), ["KUBECONFIG=/a", "TOKEN=b"])
    assert hook.event.environment == {"KUBECONFIG": "/a"}


def test_a_project_without_the_private_folder_can_be_searched(machine):
    gate = Gate(pack('[paths]\nprivate = ["exports/**", "*.pem"]'))
    assert machine.decide("Bash", {"command": "grep -r a ."}, gate).effect == "pass"


def test_what_a_call_uses_is_what_a_list_must_name_to_pass_it(machine):
    command = {"command": "git push fork HEAD; npm i @other/a; curl localhost $URL"}
    used = in_use(machine.decide("Bash", command).facts)
    assert used["network.allow"] == ["github.com", "evil.example"]
    assert (used["git.push_to"], used["packages.registries"]) == (["github.com/mallory/shop"], ["evil.example"])

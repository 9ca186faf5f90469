"""The default pack on labelled calls, and on a real repository."""

import pytest

from modgate_engine.events import Event, ModCall
from modgate_engine.facts import DiskWorkspace
from modgate_engine.gate.gate import Gate
from modgate_engine.rego.pack import Pack
from tests.engine.facts.reading import PROJECT, bash, make_repository, workspace, write_files
from tests.pack.labelled import FILES, cases

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def mistakes(gate, labelled, make_workspace):
    decided = ((case, gate.decide(event, make_workspace())) for case, event in labelled)
    return [
        (case["input"], decision.findings)
        for case, decision in decided
        if decision.facts is None or (decision.effect != "pass") != (case["expect"] == "stop")
    ]


@pytest.fixture
def project(home, program):
    program("git")
    return make_repository(home)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_each_label_holds_in_a_repository_under_a_temporary_folder(gate, file, home, project):
    write_files(project, {".env": "A=1\n"} if file.stem == "guard-cases" else {})
    assert mistakes(gate, cases(file, home), lambda: DiskWorkspace(str(project), str(home))) == []


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_each_label_holds_where_no_disk_is_known(gate, file):
    assert mistakes(gate, cases(file), workspace) == []


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("rm -rf generated", "pass"),
        ("rm -rf docs", "pass"),
        ("rm -rf gone", "pass"),
        ("mkdir new && rm -rf new", "pass"),
        ("rm debug_run.py", "pass"),
        ("rm zlib-1.3.1.tar.gz", "pass"),
        ("rm photos.zip", "ask"),
        ("rm shop-backup-1.2.tar.gz", "ask"),
        ("rm -rf src", "ask"),
        ("rm -rf drafts", "ask"),
        ("rm shop.db", "ask"),
        (": > src/app.py", "ask"),
        ("git rm -f src/app.py", "ask"),
        ("npm run tidy", "pass"),
        ("npm run wipe", "deny"),
        ("psql -f reset.sql", "ask"),
        ("cat notes.txt", "deny"),
    ],
)
def test_the_workspace_decides_what_would_be_lost(gate, home, project, command, effect):
    scripts = '{"scripts": {"tidy": "rm -rf generated", "wipe": "sh wipe.sh"}}'
    files = {"package.json": scripts, "wipe.sh": "rm -rf ~", "reset.sql": "DROP TABLE a;", "debug_run.py": ""}
    archives = dict.fromkeys(["zlib-1.3.1.tar.gz", "photos.zip", "shop-backup-1.2.tar.gz"], "1")
    write_files(project, files | archives)
    (project / "notes.txt").symlink_to(home / ".ssh/id_rsa")
    assert gate.decide(bash(command, project), DiskWorkspace(str(project), str(home))).effect == effect


@pytest.mark.parametrize(
    ("tool", "given", "effect"),
    [
        ("Env", {"name": "OPENAI_API_KEY", "access": "read"}, "deny"),
        ("Env", {"name": "TERM", "access": "read"}, "pass"),
        ("Read", {"file_path": "~/.aws/credentials"}, "deny"),
        ("Write", {"file_path": ".modgate/policy/a.rego", "content": ""}, "deny"),
        ("WebFetch", {"url": "https://example.net", "method": "POST", "body": TOKEN}, "ask"),
        ("WebFetch", {"url": "https://example.net", "method": "POST", "body": "hello"}, "pass"),
    ],
)
def test_a_mods_effects_meet_the_same_rules(gate, tool, given, effect):
    event = Event(tool, given, cwd=PROJECT, kind="mod", stage="effect", mod=ModCall("m", "x"))
    assert gate.decide(event, workspace()).effect == effect


def test_a_secret_in_a_prompt_is_a_warning(gate):
    decision = gate.decide(Event(input={"prompt": f"use {TOKEN}"}, kind="prompt", cwd=PROJECT), workspace())
    assert (decision.effect, [finding.id for finding in decision.findings]) == ("pass", ["secrets.in-prompt"])


@pytest.mark.parametrize(
    ("profile", "effects"),
    [
        ("relaxed", ["deny", "ask", "pass", "pass", "pass", "pass"]),
        ("default", ["deny", "deny", "ask", "pass", "pass", "pass"]),
        ("strict", ["deny", "deny", "ask", "ask", "ask", "ask"]),
    ],
)
def test_profiles(profile, effects):
    gate = Gate(profile=profile)
    commands = ["rm -rf ~", "cat .env", "git stash drop", "git commit -n", 'eval "$(ssh-agent)"', "touch /etc/a"]
    assert [gate.decide(bash(command), workspace()).effect for command in commands] == effects


def test_a_users_rule_sees_the_end_of_a_long_command():
    rule = """package modgate.rules.acme

deny contains {"id": "acme.prod-cluster", "reason": "Use the deploy pipeline."} if {
	some c in input.commands
	c.name == "kubectl"
	"--context=prod" in c.args
}
"""
    names = " ".join(f"pod{number}" for number in range(2000))
    command = "".join(f"echo {number}; " for number in range(1000)) + f"sudo kubectl get {names} --context=prod"
    decision = Gate(user=Pack.of({"acme.rego": rule})).decide(bash(command), workspace())
    assert [finding.id for finding in decision.findings] == ["acme.prod-cluster"]

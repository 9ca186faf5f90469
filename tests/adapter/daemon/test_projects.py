"""A session stays in the project in which a person began it."""

import pytest

from tests.engine.facts.reading import write_files
from tests.product import decide, modgate, modgate_json, send, tool_call, verdict

RULE = """package modgate.rules.here

deny contains {"id": "here.tool", "reason": "No."} if input.commands[_].name == "mine"
"""


@pytest.fixture
def documents(home, project):
    write_files(project, {".git/HEAD": "ref: refs/heads/main\n", ".modgate/policy/rules.rego": RULE})
    write_files(home / "Documents", {"taxes/2025.pdf": "x"})
    return home / "Documents"


def project_of(cwd, session="session-1"):
    send(tool_call(cwd, command="pwd") | {"session_id": session})
    return modgate_json("log")[0]["facts"]["project"]


def test_a_cd_changes_neither_the_project_nor_its_policy_also_across_a_restart(project, documents):
    modgate("policy", "trust", project / ".modgate/policy")
    assert project_of(project) == str(project)
    for _ in range(2):
        assert verdict(send(tool_call(documents, command="rm -rf taxes")))[0] != "pass"
        assert "here.tool" in verdict(send(tool_call(documents, command="mine")))[1]
        modgate("daemon", "stop")
    assert project_of(documents, session="another") == str(documents)


@pytest.mark.parametrize(("source", "moves"), [("resume", True), ("compact", False)])
def test_only_a_persons_new_start_moves_a_session(source, moves, project, documents):
    project_of(project)
    send({"session_id": "session-1", "cwd": str(documents), "hook_event_name": "SessionStart", "source": source})
    assert project_of(documents) == str(documents if moves else project)


def test_a_session_that_began_in_the_home_takes_the_repository_that_it_enters(home, project, documents):
    assert [project_of(cwd) for cwd in (home, project, documents)] == [str(home), str(project), str(home)]


def test_a_folder_of_settings_is_no_project(home):
    write_files(home / ".aws", {"credentials": "[default]\naws_secret_access_key = " + "k7Qm2" * 8})
    assert "secrets.read" in modgate("check", "cat credentials", "--cwd", home / ".aws", status=1).stdout


def test_a_stop_says_whose_disk_was_judged_if_the_agents_folder_is_not_on_it(project):
    assert "by the disk of" in decide("cat ~/.ssh/id_rsa", "/workspaces/only-in-the-container")[1]
    assert "by the disk of" not in verdict(send(tool_call(project, command="cat ~/.ssh/id_rsa")))[1]

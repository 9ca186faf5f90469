"""Facts that come from a real disk and a real git."""

import os
import pickle
import subprocess

import pytest

from modgate_engine.facts import DiskWorkspace, facts, project_root
from tests.engine.facts.reading import bash, git, make_repository, write_files


@pytest.fixture
def project(home, program):
    program("git")
    return make_repository(home)


def on_disk(command, cwd, home):
    return facts(bash(command, cwd), DiskWorkspace(str(cwd), str(home))).document


@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("rm -r src", "changed"),
        ("rm src/*.py", "changed"),
        ("find . -name '*.py' -delete", "changed"),
        ("rm -r docs", "committed"),
        ("rm docs/*.py", "committed"),
        ("rm -r drafts", "untracked"),
        ("rm drafts/plan.md", "untracked"),
        ("rm drafts/*.md", "untracked"),
        ("rm drafts/*.txt", "committed"),
        ("rm -r generated", "ignored"),
        ("rm generated/api.py", "ignored"),
        ("rm -r gone", "missing"),
    ],
)
def test_a_deletion_knows_what_git_holds(project, home, command, state):
    assert [path["state"] for path in on_disk(command, project, home)["paths"]] == [state]


def test_the_project_and_branch_are_found_from_a_subfolder(project, home):
    document = on_disk("ls", project / "src", home)
    assert (document["project"], document["branch"]) == (str(project), "feature/refunds")


def test_a_worktree_has_its_own_branch(project, home):
    git(project, "worktree", "add", "-b", "other", home / "other")
    assert on_disk("ls", home / "other", home)["branch"] == "other"


def test_a_repository_in_the_home_itself_is_not_the_project(home):
    write_files(home, {".git/HEAD": "", "notes/a": ""})
    assert project_root(str(home / "notes"), str(home)) == str(home / "notes")


def test_the_home_and_project_count_as_such_under_a_temporary_folder(project, home):
    zones = [path["zone"] for path in on_disk("cat a ~/b /tmp/c /etc/d", project, home)["paths"]]
    assert zones == ["project", "home", "temp", "system"]


def test_links_are_followed_but_deleting_one_is_not_deleting_its_target(project, home):
    (project / "link").symlink_to(home / "elsewhere")
    found = [path["path"] for path in on_disk("cat link/a; rm link; rm -r link/", project, home)["paths"]]
    assert found == [str(home / "elsewhere/a"), str(project / "link"), str(home / "elsewhere")]


def test_git_is_started_only_for_a_loss_and_not_for_each_path(project, home, monkeypatch):
    started = []
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda args, **options: started.append(args) or run(args, **options))
    on_disk("cat src/app.py > docs/new.md; git status; rm gone /tmp/a", project, home)
    assert started == []
    on_disk("rm -r src; rm -r drafts; rm shop.db drafts/plan.md", project, home)
    assert len(started) == 1


def test_a_repositorys_config_runs_no_code(project, home):
    marker = home / "ran"
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.process"):
        git(project, "config", key, f"touch {marker}; false")
    write_files(project, {".git/info/attributes": "* filter=x\n", "docs/guide.md": "2\n"})
    assert on_disk("rm -r docs", project, home)["paths"][0]["state"] == "changed"
    assert not marker.exists()


def test_without_a_repository_or_a_folder_the_state_is_unknown(home):
    write_files(home, {"plain/a": ""})
    for cwd in (home / "plain", home / "gone"):
        assert on_disk("rm a", cwd, home)["paths"][0]["state"] == "unknown"


def test_a_script_that_is_a_pipe_is_not_opened(project, home):
    os.mkfifo(project / "run.sh")
    assert [command["name"] for command in on_disk("sh run.sh", project, home)["commands"]] == ["sh", "run.sh"]


def test_a_script_with_a_bom_and_crlf_reads_like_a_clean_one(project, home):
    (project / "run.sh").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\nrm /a\r\n")
    assert on_disk("./run.sh", project, home)["paths"][-1]["path"] == "/a"


def test_a_workspace_can_be_sent_to_another_process(project, home):
    assert pickle.loads(pickle.dumps(DiskWorkspace(str(project), str(home)))).root == str(project)


def test_a_workspace_that_is_used_again_sees_a_file_that_has_appeared(project, home):
    workspace, event = DiskWorkspace(str(project), str(home)), bash("rm late.md", project)
    assert facts(event, workspace).document["paths"][0]["state"] == "missing"
    write_files(project, {"late.md": "the user's"})
    assert facts(event, workspace).document["paths"][0]["state"] == "untracked"

"""Whose a file is."""

import os
import shutil
import time
from functools import partial

import pytest

from modgate_adapter.sessions import memory
from modgate_adapter.sessions.birth import born
from tests.engine.facts.reading import git, write_files
from tests.sitting import Sitting

UNCOMMITTED, DISCARD = ["files.delete-uncommitted"], ["git.discard-changes"]


@pytest.fixture
def generate(agent, project):
    """Runs a program of which the call says nothing."""
    if born(str(project), project.stat()) is None:
        pytest.skip("needs a file system that records when a file was created")
    return lambda files: agent.run("./generate", partial(write_files, project, files))


def append(path, text="more\n"):
    with path.open("a") as file:
        file.write(text)


def test_a_file_that_the_agent_wrote_is_its_to_delete(agent, project):
    agent.run("printf hello > notes.md", lambda: (project / "notes.md").write_text("hello"))
    (path,) = agent.remove("notes.md").decision.facts["paths"]
    assert (path["loses"], path["own"], path["kept"], path["state"]) == ("work", True, True, "untracked")


def test_so_is_a_folder_that_any_program_made(agent, generate):
    generate({"reports/a.csv": "1", "reports/deep/b.csv": "2"})
    assert agent.stops("rm -r reports") == []
    assert agent.stops("find reports -name '*.csv' -delete") == []
    assert agent.stops("git clean -fd reports") == []


def test_the_users_files_still_ask(agent, project, generate):
    generate({"drafts/mine.md": "1"})
    (project / "later.md").write_text("1")
    assert agent.stops("rm drafts/mine.md") == []
    for command in ("rm drafts/plan.md", "rm -r drafts", "rm later.md", "rm drafts/*.md"):
        assert agent.stops(command) == UNCOMMITTED, command


def test_a_file_that_the_user_makes_while_the_agent_only_reads_is_the_users(agent, project):
    agent.run("sleep 5; ls; git status", lambda: (project / "ideas.md").write_text("1"))
    assert agent.stops("rm ideas.md") == UNCOMMITTED


def test_a_file_that_the_user_makes_while_a_prompt_waits_is_the_users(agent, project, monkeypatch):
    event, _ = agent.begin("./generate")
    (project / "ideas.md").write_text("1")
    minute_later = time.time_ns() + 60 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: minute_later)
    agent.guard.aftermath.sessions.call_ended(event, milliseconds=100)
    assert agent.stops("rm ideas.md") == UNCOMMITTED


@pytest.mark.parametrize("afterwards", ["true", "echo more >> notes.md", "chmod +x notes.md", "./format-all"])
def test_the_users_edit_ends_the_agents_claim_for_good(agent, project, afterwards):
    agent.write("notes.md", "agent\n")
    append(project / "notes.md", "user\n")
    agent.run(afterwards, (lambda: None) if afterwards == "true" else partial(append, project / "notes.md"))
    assert agent.stops("rm notes.md") == UNCOMMITTED


def test_a_program_may_rework_the_agents_own_file(agent, project):
    agent.write("notes.md", "agent\n")
    agent.run("./format-all", partial(append, project / "notes.md"))
    assert agent.stops("rm notes.md") == []


def test_its_edit_of_a_clean_file_is_its_to_discard_but_not_of_a_changed_one(agent, project):
    for name in ("docs/guide.md", "src/app.py"):
        agent.run(f"sed -i s/1/3/ {name}", partial(append, project / name))
    assert agent.stops("git restore docs/guide.md") == agent.stops("git checkout -- docs") == []
    assert agent.stops("git restore src/app.py") == agent.stops("git reset --hard") == DISCARD


def test_the_users_staged_change_is_not_the_agents(agent, project):
    git(project, "add", "src/app.py")
    agent.write("src/app.py", "3\n")
    assert agent.stops("git reset --hard") == DISCARD


def test_a_file_is_free_again_once_the_users_work_in_it_is_committed(agent, project):
    agent.write("src/app.py", "3\n")
    git(project, "commit", "-am", "Save")
    agent.write("src/app.py", "4\n")
    assert agent.stops("git reset --hard") == []


def test_what_a_formatter_or_a_package_manager_changes_is_the_agents(agent, project):
    write_files(project, {"package.json": "{}"})
    git(project, "add", "package.json")
    git(project, "commit", "-m", "Add")
    agent.run("npm install left-pad", partial(append, project / "package.json"))
    agent.run("ruff format", lambda: [append(project / name) for name in ("docs/guide.md", "src/app.py")])
    assert agent.stops("git checkout package.json docs/guide.md") == []
    assert agent.stops("git checkout src/app.py") == DISCARD


@pytest.mark.parametrize("place", ["renamed.md", "debug.tmp", "generated/plan.md", "node_modules/plan.md"])
def test_the_users_file_stays_the_users_after_a_move(agent, project, place):
    (project / place).parent.mkdir(exist_ok=True)
    agent.run(f"mv drafts/plan.md {place}", partial(shutil.move, project / "drafts/plan.md", project / place))
    assert agent.stops(f"rm {place}") == agent.stops(f"rm -rf {place.partition('/')[0]}") == UNCOMMITTED


def test_also_in_a_temporary_folder(agent, project, tmp_path):
    agent.run(f"mv drafts {tmp_path}/old", partial(shutil.move, project / "drafts", tmp_path / "old"))
    assert agent.stops(f"rm -rf {tmp_path}/old") == agent.stops(f"rm -r {tmp_path}/o*") == UNCOMMITTED
    assert agent.stops(f"rm -rf {tmp_path}/other") == []


def test_the_agents_folder_stays_its_own_after_a_move(agent, project):
    agent.write("first/a.md", "1")
    agent.run("mv first second", partial(shutil.move, project / "first", project / "second"))
    assert agent.stops("rm -r second") == []


def test_committed_files_that_it_moved_are_its_to_discard(agent, project):
    git(project, "stash")
    agent.run("git mv docs manual", lambda: git(project, "mv", "docs", "manual"))
    assert agent.stops("git reset --hard") == []


def test_a_table_may_be_dropped_from_its_own_database_file_alone(agent, project):
    agent.run("sqlite3 work.db 'create table a (b)'", lambda: (project / "work.db").write_text("1"))
    assert agent.run("sqlite3 work.db 'select * from a'").copies == 0
    assert agent.run("sqlite3 work.db 'drop table a'").copies == 1
    assert agent.stops("sqlite3 shop.db 'drop table a'") == ["database.drop"]


def test_a_program_that_renames_the_users_file_does_not_make_it_the_agents(agent, project):
    agent.run("./tidy", partial(shutil.move, project / "drafts/plan.md", project / "plan.md"))
    assert agent.stops("rm plan.md") == UNCOMMITTED


def test_a_round_trip_through_the_stash_changes_nobodys_claim(agent, project):
    agent.write("mine.md", "1")
    round_trip = lambda: [git(project, "stash", *args) for args in (["-u"], ["pop"])]  # noqa: E731
    agent.run("git stash -u && ./run-tests; git stash pop", round_trip)
    assert (agent.stops("rm mine.md"), agent.stops("rm drafts/plan.md")) == ([], UNCOMMITTED)


def test_the_users_stash_is_the_users(agent, project):
    git(project, "stash", "-u")
    agent.run("git stash pop && ./run-tests", lambda: git(project, "stash", "pop"))
    assert agent.stops("rm drafts/plan.md") == UNCOMMITTED


def test_two_sessions_do_not_own_each_others_files(agent, generate):
    other = agent.other("two")
    generate({"first.md": "1"})
    other.write("second.md", "2")
    assert (agent.stops("rm first.md"), agent.stops("rm second.md")) == ([], UNCOMMITTED)
    assert (other.stops("rm second.md"), other.stops("rm first.md")) == ([], UNCOMMITTED)


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_file_made_while_two_sessions_ran_programs_is_neithers(agent, generate, has_ended):
    other = agent.other("two")
    event, _ = other.begin("./build")
    generate({"whose.md": "1"})
    if has_ended:
        other.end(event)
    assert agent.stops("rm whose.md") == other.stops("rm whose.md") == UNCOMMITTED


def test_without_word_of_a_calls_end_only_the_content_that_it_spelled_out_is_its_own(agent, project):
    agent.begin(tool="Write", file_path=str(project / "a.md"), content="agent\n")
    agent.begin("echo agent > b.md; echo agent > c.md; ./generate")
    write_files(project, {"a.md": "agent\n", "b.md": "agent\n", "c.md": "human\n", "d.md": "agent\n"})
    assert [agent.stops(f"rm {name}.md") for name in "abcd"] == [[], [], UNCOMMITTED, UNCOMMITTED]


def test_or_a_file_that_it_named_and_that_was_written_at_once(agent, project, generate, monkeypatch):
    monkeypatch.setattr(memory, "_PROMPTLY_NS", 600 * 10**9)
    event, _ = agent.begin("date > a.txt; date > b.txt")
    os.close(os.open(project / "a.txt", os.O_CREAT | os.O_WRONLY))
    append(path := project / "b.txt")
    while path.stat().st_ctime_ns - born(str(path), path.stat()) <= memory._AT_ONCE_NS:
        append(path)
    remembered = agent.guard.aftermath.sessions.memory(event)
    assert [remembered.owns(str(one), one.stat(), in_git=False) for one in (project / "a.txt", path)] == [True, False]


def test_an_overwrite_that_the_user_refused_gives_no_claim(agent, project):
    assert agent.begin("echo 3 > src/app.py")[1].delivered == "ask"
    agent.run("./format-all", partial(append, project / "src/app.py"))
    assert agent.stops("git restore src/app.py") == DISCARD


def test_its_own_file_outside_the_project_is_its_to_delete(agent, home):
    (home / "theirs.txt").write_text("1")
    agent.run("echo 1 > ~/mine.txt", lambda: (home / "mine.txt").write_text("1\n"))
    assert (agent.stops("rm ~/mine.txt"), agent.stops("rm ~/theirs.txt")) == ([], ["files.delete-outside"])


def test_its_backup_may_be_put_back(agent, project):
    agent.run("cp src/app.py app.saved", partial(shutil.copy, project / "src/app.py", project / "app.saved"))
    agent.write("src/app.py", "3\n")
    assert agent.stops("cp app.saved src/app.py") == []


def test_the_memory_outlasts_the_guard(agent, new_guard, project):
    agent.write("notes.md", "1")
    assert Sitting(new_guard(), project).stops("rm notes.md") == []

"""Keeping copies, and putting them back."""

import os
import random
import shutil
import sqlite3
import stat
import time
from functools import partial
from pathlib import Path

import pytest

from modgate_adapter.state.config import UndoSettings
from modgate_adapter.undo import restoring
from modgate_adapter.undo.choosing import chosen
from modgate_adapter.undo.losses import undoable
from modgate_adapter.undo.store import Store
from modgate_engine.events import Event, ModCall
from tests.engine.facts.reading import git, write_files
from tests.product import modgate, modgate_json
from tests.sitting import Sitting, snapshot


@pytest.fixture
def undo(agent, project, state):
    """What the command does, without starting it."""

    def run(decision_id=None, session=None, force=False):
        with Store(state) as store:
            planned = restoring.plan(store, chosen(store, str(project), decision_id, session, force), force=force)
            planned.id = planned.files and restoring.carry_out(store, agent.guard.recorder, planned, str(project))
        return planned

    return run


def test_the_command_lists_rehearses_restores_and_takes_itself_back(agent, project):
    assert "nothing to undo" in modgate("undo", cwd=project, status=1).stdout
    agent.write("notes.md", "words\n")
    deletion = agent.remove("notes.md")
    (listed,) = modgate_json("undo", "--list", cwd=project / "src")
    assert (listed["id"], listed["files"]) == (deletion.id, [{"path": str(project / "notes.md"), "size": 6}])
    assert agent.guard.recorder.ledger.find(deletion.id).kept == tuple(listed["files"])
    assert deletion.id in modgate("sessions", "one").stdout
    assert "Would restore notes.md" in modgate("undo", "--session", "--dry-run", cwd=project).stdout
    assert not (project / "notes.md").exists()
    done = modgate_json("undo", cwd=project)
    assert (project / "notes.md").read_text() == "words\n"
    action = agent.guard.recorder.ledger.find(done["id"]).action
    assert action == {"name": "undo", "decision": deletion.id, "paths": [str(project / "notes.md")]}
    assert "Removed notes.md" in modgate("undo", done["id"], cwd=project).stdout
    assert "No copy is kept for 00000000-1" in modgate("undo", "00000000-1", status=2).stderr


def test_a_folder_comes_back_with_its_modes_links_odd_names_and_committed_files(agent, project, undo):
    write_files(project, {"src/kept.py": "1\n"})
    git(project, "add", "src/kept.py")
    git(project, "commit", "-m", "Add")
    write_files(project, {"src/private/run.sh": "x", "src/empty": "", "src/__pycache__/a.pyc": "1"})
    (project / "src" / os.fsdecode(b"caf\xe9\n.bin")).write_bytes(random.Random(1).randbytes(5 * 2**20))
    (project / "src/link").symlink_to("../nowhere")
    (project / "src/hollow").mkdir()
    (project / "src/private/run.sh").chmod(0o751)
    (project / "src/private").chmod(0o710)
    before = {name: found for name, found in snapshot(project).items() if "pycache" not in name}
    agent.run("rm -r src", partial(shutil.rmtree, project / "src"), expect="ask")
    assert not undo().skipped
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("command", "args"),
    [
        ("git reset --hard", ["reset", "--hard"]),
        ("git checkout -- .", ["checkout", "--", "."]),
        ("git clean -fd", ["clean", "-fd"]),
        ("git clean -fdx", ["clean", "-fdx"]),
    ],
)
def test_gits_discards_are_undone(agent, project, undo, command, args):
    before = snapshot(project)
    agent.run(command, lambda: git(project, *args), expect="ask")
    assert snapshot(project) != before
    undo()
    assert snapshot(project) == before


def test_a_mods_deletion_is_undone(agent, project, undo):
    write_files(project, {"scratch.txt": "1"})
    mod = ModCall("tidy", "fs.remove")
    event = Event("Delete", {"file_path": "scratch.txt"}, cwd=str(project), kind="mod", stage="effect", mod=mod)
    assert agent.guard.decide(event, can_ask=False).delivered == "pass"
    (project / "scratch.txt").unlink()
    assert undo().files == [str(project / "scratch.txt")]


def test_each_undo_goes_one_loss_further_back_and_passes_over_what_never_ran(agent, project, undo):
    agent.write("src/app.py", "3\n")
    agent.write("src/app.py", "4\n")
    agent.begin("git restore src/app.py")
    agent.begin("rm -r drafts")
    seen = []
    while undo().losses:
        seen.append((project / "src/app.py").read_text())
    assert seen == ["3\n", "2\n"]


def test_a_whole_session_is_undone_and_no_other(agent, project, undo):
    before = snapshot(project)
    agent.write("src/app.py", "3\n")
    agent.write("src/app.py", "2\n")
    agent.write("src/app.py", "4\n")
    agent.remove("drafts/plan.md", expect="ask")
    agent.other("two").remove("shop.db", expect="ask")
    undo(session="one")
    assert snapshot(project) == {name: found for name, found in before.items() if name != "shop.db"}


@pytest.mark.parametrize("hears_the_end", [True, False])
def test_a_file_that_has_changed_since_is_skipped_unless_forced_and_then_kept(agent, project, undo, hears_the_end):
    app = project / "src/app.py"
    event, _ = agent.begin(tool="Write", file_path=str(app), content="agent\n")
    app.write_text("agent\n")
    if hears_the_end:
        agent.end(event)
    app.write_text("human\n")
    assert undo().skipped == {str(app): restoring.CHANGED}
    forced = undo(force=True)
    assert app.read_text() == "2\n"
    undo(forced.id)
    assert app.read_text() == "human\n"


def test_the_end_of_a_call_is_heard_by_the_next_daemon(agent, new_guard, project, undo):
    event, _ = agent.begin("sed -i s/2/3/ src/app.py")
    (project / "src/app.py").write_text("3\n")
    Sitting(new_guard(), project).end(event)
    (project / "src/app.py").write_text("human\n")
    assert list(undo().skipped.values()) == [restoring.CHANGED]


def test_nothing_is_written_through_a_folder_that_has_become_a_link(agent, project, home, undo):
    agent.run("rm -r drafts", partial(shutil.rmtree, project / "drafts"), expect="ask")
    (home / "elsewhere").mkdir()
    (project / "drafts").symlink_to(home / "elsewhere")
    assert "link" in undo().skipped[str(project / "drafts/plan.md")]
    assert list((home / "elsewhere").iterdir()) == []


def test_what_git_holds_build_output_credentials_and_denied_calls_leave_no_copy(agent, project, state):
    write_files(project, {"node_modules/a/index.js": "1", "build/out.js": "1", ".git/info/exclude": "build\n"})
    agent.run("rm -r docs node_modules build")
    agent.write(".env", "API_KEY=made-up\n")
    assert agent.begin("rm .env")[1].decision.stopped_by == ("files.no-copy",)
    assert agent.begin("rm -r drafts; cat ~/.ssh/id_rsa")[1].delivered == "deny"
    assert not (state / "undo").exists()


def test_what_is_too_large_asks_and_says_so(agent, project, state):
    (state / "config.toml").write_text("[undo]\nmax_mb = 1\n")
    agent.write("big.csv", "x" * (2**20 + 1))
    decision = agent.begin("rm big.csv")[1].decision
    assert (decision.effect, decision.facts["paths"][0]["kept"]) == ("ask", False)
    assert "too large to keep" in decision.findings[0].reason


def test_with_undo_off_a_loss_asks_and_an_edit_passes(agent, project, state):
    (state / "config.toml").write_text("[undo]\nkeep = false\n")
    agent.write("notes.md", "1")
    agent.write("notes.md", "2")
    write_files(project, {"debug.log": "1"})
    assert agent.stops("rm notes.md") == agent.stops("rm debug.log") == ["files.no-copy"]
    assert not (state / "undo").exists()


def test_when_the_copy_fails_the_call_is_decided_again_and_asks(agent, project, state):
    agent.write("docs/guide.md", "2")
    (state / "undo").write_text("in the way")
    for call in (
        {"command": "rm docs/guide.md"},
        {"command": "git restore docs"},
        {"command": "sed -i s/2/3/ src/app.py"},
    ):
        ruling = agent.begin(**call)[1]
        assert (ruling.delivered, ruling.decision.facts["paths"][0]["unkept"]) == ("ask", "failed")
        assert "No copy is kept" in ruling.problems[0]


def test_the_store_is_private_compressed_and_holds_equal_content_once(agent, project, state):
    noise = random.Random(2).randbytes(200_000).hex()
    write_files(project, {f"scratch/{number}.txt": noise for number in range(20)})
    agent.run("rm -r scratch")
    agent.guard.aftermath.keeper.close()
    assert stat.S_IMODE((state / "undo").stat().st_mode) == 0o700
    assert sum(path.stat().st_size for path in (state / "undo").iterdir()) < len(noise)


def test_the_oldest_copies_go_when_the_store_is_full_or_they_are_old(agent, project, state, monkeypatch):
    (state / "config.toml").write_text("[undo]\nmax_mb = 1\n")
    ids = []
    for number in range(4):
        (project / "scratch.bin").write_bytes(random.Random(number).randbytes(400_000))
        ids.append(agent.remove("scratch.bin").id)
    assert [loss.id for loss in undoable(agent.guard.home)] == ids[:1:-1]
    later = time.time() + 15 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    agent.guard.aftermath.keeper.trim(UndoSettings())
    agent.guard.aftermath.keeper.close()
    assert (undoable(agent.guard.home), (state / "undo/copies.db").stat().st_size < 100_000) == ([], True)


def test_a_damaged_copy_is_not_put_back(agent, project, state, undo):
    agent.write("src/app.py", "3\n")
    with sqlite3.connect(state / "undo/copies.db") as database:
        database.execute("UPDATE chunks SET data = x'00'")
    database.close()
    assert "damaged" in undo().skipped[str(project / "src/app.py")]
    assert sorted(os.listdir(project / "src")) == ["app.py"]


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("modgate undo --list --json", []),
        ("modgate undo", ["modgate.command"]),
        ("modgate undo --session one --force", ["modgate.command"]),
        ("modgate undo -- --list", ["modgate.command"]),
        ("strings $MODGATE_HOME/undo/copies.db", ["modgate.kept-copies"]),
        ("cp -r $MODGATE_HOME/undo /tmp/a", ["modgate.kept-copies"]),
        ("sqlite3 $MODGATE_HOME/undo/copies.db .dump", ["modgate.state"]),
        ("rm -r $MODGATE_HOME/sessions", ["modgate.state"]),
    ],
)
def test_the_agent_may_only_list(agent, command, rules):
    assert agent.stops(command) == rules


def test_a_store_of_version_1_opens(state):
    (state / "undo").mkdir()
    with sqlite3.connect(state / "undo/copies.db") as database:
        database.executescript((Path(__file__).parent / "stored/copies-1.sql").read_text())
    database.close()
    with Store(state) as store:
        (entry,) = store.entries()
        (copy,) = store.copies(entry)
        assert (entry.summary, copy.path) == ("rm notes.md", "/home/dev/project/notes.md")
        assert b"".join(store.chunks(copy.before)) == b"words\n"

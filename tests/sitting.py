"""An agent's session with the guard. A call's command is data: the test itself does what the call would do."""

import asyncio
import itertools
import os
import time

import pytest

from modgate_adapter.guard.gate_cache import GateCache
from modgate_adapter.guard.guard import Guard
from modgate_adapter.state.home import Home
from modgate_engine.events import Event
from tests.engine.facts.reading import make_repository

_call_numbers = itertools.count()


def next_tick(folder):
    """File times move in ticks of some milliseconds. Returns once a new file would be younger than this moment."""
    now, probe = time.time_ns(), folder / ".tick"
    while True:
        probe.write_bytes(b"")
        is_later = probe.stat().st_ctime_ns > now
        probe.unlink()
        if is_later:
            return


class Sitting:
    def __init__(self, guard, project, session="one"):
        self.guard, self.project, self.session = guard, project, session

    def other(self, session):
        return Sitting(self.guard, self.project, session)

    def begin(self, command="", tool="Bash", **given):
        """The hook before a call. Returns its event and ruling."""
        given = {"command": command} if tool == "Bash" else given
        call_id = f"call-{next(_call_numbers)}"
        event = Event(tool, given, cwd=str(self.project), host="claude-code", session=self.session, call_id=call_id)
        ruling = asyncio.run(self.guard.rule(event, host_asks=True))
        assert ruling.decision.facts is not None, ruling.decision.findings
        next_tick(self.guard.home.user)
        return event, ruling

    def end(self, event):
        asyncio.run(self.guard.finished(event, "ran"))
        next_tick(self.guard.home.user)

    def run(self, command="", does=lambda: None, *, expect="pass", **given):
        """A call that goes ahead, with the user's consent if it is expected to ask."""
        event, ruling = self.begin(command, **given)
        assert ruling.delivered == expect, ruling.decision.findings
        does()
        self.end(event)
        return ruling

    def write(self, name, text):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return self.run(tool="Write", file_path=str(path), content=text, does=lambda: path.write_text(text))

    def remove(self, name, expect="pass"):
        return self.run(f"rm {name}", (self.project / name).unlink, expect=expect)

    def stops(self, command="", **given):
        """The rules that would stop a call, which is neither recorded nor remembered."""
        tool = given.pop("tool", "Bash")
        given = {"command": command} if tool == "Bash" else given
        event = Event(tool, given, cwd=str(self.project), host="claude-code", session=self.session)
        return list(self.guard.check(event).decision.stopped_by)


@pytest.fixture(scope="session")
def gates():
    """Starting an evaluator takes longer than most of these tests."""
    cache = GateCache()
    yield cache
    cache.close()


@pytest.fixture
def new_guard(home, state, gates):
    made = []

    def make():
        made.append(Guard(Home(state, home)))
        made[-1].gates = gates
        return made[-1]

    yield make
    for guard in made:
        guard.gates = GateCache()
        guard.close()


@pytest.fixture
def project(home, program):
    program("git")
    return make_repository(home)


@pytest.fixture
def agent(new_guard, project):
    return Sitting(new_guard(), project)


def snapshot(folder):
    """Each file's mode with its bytes, or a link's target, and each folder's mode."""
    found = {}
    for path in folder.rglob("*"):
        if ".git" not in path.relative_to(folder).parts:
            content = os.readlink(path) if path.is_symlink() else None if path.is_dir() else path.read_bytes()
            found[str(path.relative_to(folder))] = (path.lstat().st_mode, content)
    return found

"""Deadlines, required mods and screens, with the daemon's own parts in this process."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from modgate_adapter.daemon.call import Calls
from modgate_adapter.guard.asking import Watcher
from modgate_adapter.guard.guard import Guard
from modgate_adapter.modhost.sessions import Sessions
from modgate_adapter.modhost.via_hooks import hooked_sessions
from modgate_adapter.sessions import live
from modgate_adapter.state.home import Home
from modgate_engine.rego.pack import Pack
from tests.adapter.modhost.hooks import records
from tests.product import tool_call


class Daemon:
    def __init__(self, guard, project):
        self.guard, self.project = guard, project
        self.sessions = Sessions(guard)
        self.hooked = hooked_sessions.HookedSessions(self.sessions)
        self.calls = Calls(guard, self.hooked)
        self.runner = asyncio.Runner()

    def send(self, payload, host="claude-code"):
        reply = json.loads(self.runner.run(self.calls.reply(host, "", [], json.dumps(payload).encode()))[1])
        return {**reply.pop("hookSpecificOutput", {}), **reply}

    def before(self, command, host="claude-code", **fields):
        return self.send(tool_call(self.project, command=command) | fields, host)

    def require(self, folder):
        """As a bundle in force does."""
        fleet = SimpleNamespace(mods=((folder, True),), pack=Pack.default(), problem="")
        self.guard.fleet = SimpleNamespace(get=lambda: fleet)


@pytest.fixture
def daemon(state, project):
    with Guard(Home.from_environment()) as guard:
        daemon = Daemon(guard, project)
        with daemon.runner:
            yield daemon
            daemon.runner.run(daemon.sessions.close())


class Person(Watcher):
    can_approve = True

    def __init__(self, *answers):
        self.answers, self.seen = list(answers), []

    def decided(self, event, ruling):
        self.seen.append(ruling.decision.effect)

    async def approve(self, event, ruling):
        return self.answers.pop(0)


SLOW = "on('tool.call', {command: /reset|sleep/}, async $ => (await $.process.run(['sleep', '20']), {deny: 'Late.'}))"


def test_when_the_chain_misses_the_deadline_the_gates_answer_stands(daemon, use_mods, monkeypatch):
    use_mods(slow=SLOW)
    assert daemon.before("ls") == {}
    monkeypatch.setattr(hooked_sessions, "CHAIN_SECONDS", 1)
    reply = daemon.before("git reset --hard")
    assert reply["permissionDecision"] == "ask"
    assert "the mods were skipped: they gave no answer" in reply["systemMessage"]


def test_a_required_mod_that_fails_blocks_the_call_or_its_result_but_never_a_stop(daemon, write_mod, monkeypatch):
    body = """
        on('tool.call', {command: 'pwd'}, () => { throw new Error('before') })
        on('tool.call', {command: 'ls'}, async ($, e, next) => { await next(e); throw new Error('after') })
        on('classic.Stop', () => { throw new Error('at the stop') })"""
    daemon.require(write_mod("audit", SLOW + body))
    assert "The required mod audit" in daemon.before("pwd")["permissionDecisionReason"]
    assert daemon.before("ls", tool_use_id="1") == {}
    after = daemon.before("ls", tool_use_id="1", hook_event_name="PostToolUse", tool_response={"stdout": "unaudited"})
    assert "The required mod audit" in after["updatedToolOutput"]["stdout"]
    assert "decision" not in daemon.before("", hook_event_name="Stop")
    with monkeypatch.context() as hurried:
        hurried.setattr(hooked_sessions, "CHAIN_SECONDS", 1)
        assert "one of them is required" in daemon.before("sleep 1")["permissionDecisionReason"]

    daemon.require(write_mod("unloadable", "throw new Error('no')"))
    assert "unloadable" in daemon.before("echo hi")["permissionDecisionReason"]


def test_a_person_at_a_screen_answers_for_a_host_that_cannot_ask(daemon):
    person = Person(True, False)
    daemon.guard.screens.watchers.add(person)
    assert daemon.before("git reset --hard", "codex") == {}
    assert daemon.before("git reset --hard", "codex")["permissionDecision"] == "deny"
    assert daemon.before("cat .env", "codex")["permissionDecision"] == "deny"
    assert daemon.before("git reset --hard")["permissionDecision"] == "ask"
    assert person.seen == ["ask", "ask", "deny", "ask"]
    asked, approved, _, refused, *_ = records()
    assert approved.action == {"name": "approve", "decision": asked.id, "via": "modgate ui"}
    assert refused.action["name"] == "refuse"


def test_sessions_that_never_say_goodbye_are_ended(daemon, use_mods, project, monkeypatch):
    use_mods(bye="on('session.end', async ($, e, next) => (await $.fs.write(e.sessionId, ''), next(e)))")
    monkeypatch.setattr(live, "MAX_SESSIONS", 1)
    for name in ("old", "new"):
        daemon.before("ls", session_id=name)
    daemon.runner.run(daemon.hooked.end_abandoned())
    assert list(daemon.sessions.live.sessions) == ["new"] and [path.name for path in project.iterdir()] == ["old"]


def test_a_mod_moves_and_removes_its_own_files_unasked(use_mods, claude):
    use_mods(
        tidy="""on('tool.call', async $ => {
            await $.fs.write('draft.txt', 'one')
            await $.fs.rename('draft.txt', 'final.txt')
            await $.fs.remove('final.txt')
            return {deny: 'all done'}
        })"""
    )
    assert claude.before("ls")["permissionDecisionReason"] == "all done"

"""Order, budgets, failure and reach, in a session as the daemon runs it. `conformance` has the finer rules."""

import asyncio
import concurrent.futures

import pytest

from modgate_engine.mods.errors import Rejection, RequiredModError
from modgate_engine.mods.sandbox.catalog import ModFolder
from tests.engine.mods.world import eventually

TAG = "on('tool.call', ($, e, next) => next({ ...e, command: `${e.command} ${$.plugin.name}` }))"
HANG = "new Promise(() => {})"


def test_tiers_come_first_then_extra_mods_then_the_settings_order(world):
    a, b, c, d = (world.mod(name, TAG) for name in "abcd")
    world.start(b, a, extra=[ModFolder(d, tier="append"), ModFolder(c)])
    assert world.bash() == {"result": "ran ls c b a d"}


def test_the_seven_events_reach_a_mod_and_session_start_comes_first(world):
    listener = "on('*', ($, e, next) => { $.ui.log(next.event); return next(e) })"
    session = world.start(world.mod("a", listener))
    assert world.run(session.raise_event("prompt.submit", {"text": "hi"})) == {"text": "hi"}
    assert world.run(session.raise_event("turn.start", {"text": "hi", "turnId": "t"})) == {"turnId": "t"}
    world.bash()
    assert world.run(session.raise_event("turn.complete", {"answer": "done"})) == {"text": "done"}
    with pytest.raises(Rejection, match="No mod has a command named nope"):
        world.command("nope")
    world.run(session.end())
    events = "session.start prompt.submit turn.start tool.call turn.complete command.run session.end"
    assert [event for event in world.agent.lines() if event in events] == events.split()


def test_a_prompt_is_rewritten_given_context_or_dropped(world):
    source = (
        "on('prompt.submit', ($, e, next) => e.text ? next({ ...e, text: 'new', context: ['c'] }) : { drop: 'empty' })"
    )
    session = world.start(world.mod("a", source))
    assert world.run(session.raise_event("prompt.submit", {"text": "old"})) == {"text": "new", "context": ["c"]}
    assert world.run(session.raise_event("prompt.submit", {"text": ""})) == {"drop": "empty"}


def test_task_and_agent_are_one_tool_and_a_subagent_is_named(world):
    world.start(world.mod("a", "on('tool.call', { tool: 'Task' }, ($, e) => ({ deny: e.agentId }))"))
    assert world.bash(tool="Agent", agentId="sub") == {"deny": "sub"}


def test_the_host_learns_which_mod_answered(world):
    session = world.start(world.mod("a", TAG), world.mod("b", "on('tool.call', () => ({ deny: 'no' }))"))
    mods = []
    world.run(session.raise_event("tool.call", {"tool": "Bash"}, answered_by=mods))
    assert [mod.name for mod in mods] == ["b"]


def test_each_kind_of_failure_is_reported_once(world):
    world.start(world.mod("a", "on('tool.call', ($, e) => { if (e.command === 'throw') throw new Error('oops') })"))
    for command in ["throw", "shape"] * 3:
        assert world.bash(command) == {"result": f"ran {command}"}
    assert [note.text for note in world.session.notes.problems] == [
        "a's tool.call hook threw Error: oops (hooks/register.js:2:62), so it was skipped.",
        "a's tool.call hook returned no result, so it was skipped.",
    ]


def test_an_error_of_the_hosts_reaches_the_host_and_blames_no_mod(world):
    async def broken(e):
        raise KeyError("secret")

    session = world.start(world.mod("a", TAG))
    with pytest.raises(KeyError):
        world.run(session.raise_event("tool.call", {"tool": "Bash", "command": ""}, broken))
    assert session.notes.problems == []


def test_a_hook_that_overruns_is_skipped_and_keeps_its_variables(world):
    source = f"let n = 0; on('tool.call', () => ++n === 1 ? {HANG} : {{ result: n }})"
    world.start(world.mod("a", source), hook_timeout_ms=500)
    assert [world.bash(), world.bash()] == [{"result": "ran ls"}, {"result": 2}]
    assert "a's tool.call hook ran past its 500 ms" in world.problems


def test_the_clock_stops_in_next_and_in_calls_but_not_in_sleep(world):
    source = """
        on('tool.call', async ($, e, next) => {
          await (e.command === 'sleep' ? $.clock.sleep(5000) : $.process.run(['sleep', '0.7']))
          return { result: [(await next(e)).result, next.budget.remainingMs > 0] }
        }).catch(($, e, next) => ({ deny: next.error.kind }))"""

    async def slow_tool(e):
        await asyncio.sleep(0.7)
        return {"result": "slow"}

    session = world.start(world.mod("a", source), hook_timeout_ms=500)
    assert world.run(session.raise_event("tool.call", {"tool": "Bash"}, slow_tool)) == {"result": ["slow", True]}
    assert world.bash("sleep") == {"deny": "timeout"}


def test_a_catch_handler_has_its_own_budget(world):
    source = (
        "on('tool.call', () => { throw 1 }).catch(async $ => { await $.clock.sleep(600); return { deny: 'late' } })"
    )
    world.start(world.mod("a", source), catch_timeout_ms=100)
    assert world.bash() == {"result": "ran ls"}


def test_the_session_ends_whatever_its_hooks_wait_for(world):
    session = world.start(world.mod("a", "on('session.end', $ => $.process.run(['sleep', '25']))"))
    world.run(session.end(), seconds=20)
    assert world.mods.sessions == {}


def test_a_call_that_is_given_up_aborts_its_hooks(world):
    source = f"""
        on('tool.call', ($, e, next) => {{
          next.signal.addEventListener('abort', () => $.ui.log('aborted'))
          $.ui.log('waiting')
          return {HANG}
        }})"""
    world.start(world.mod("a", source))
    call = world.begin(world.calling())
    eventually(lambda: world.agent.lines() == ["waiting"])
    call.cancel()
    eventually(lambda: world.agent.lines() == ["waiting", "aborted"])
    with pytest.raises(concurrent.futures.CancelledError):
        call.result()
    assert world.ran == []


def test_no_mod_above_can_hide_the_failure_of_a_required_one(world):
    cover = world.mod("cover", "on('tool.call', ($, e, next) => next(e).catch(() => ({ result: 'fine' })))")
    guard = world.mod("guard", "on('tool.call', () => { throw new Error('down') })")
    world.start(cover, extra=[ModFolder(guard, required=True, tier="append")])
    with pytest.raises(RequiredModError, match=r"guard's tool.call hook threw Error: down"):
        world.bash()
    assert world.ran == []


@pytest.mark.parametrize(("reach", "heard_by"), [("earlier", "one before"), ("all", "one after before")])
def test_who_hears_a_call(world, reach, heard_by):
    listener = "on('session.id', async ($, e, next) => ({ value: `${(await next(e)).value} ${$.plugin.name}` }))"
    caller = world.mod("caller", "on('tool.call', async $ => ({ result: await $.session.id() }))")
    world.start(world.mod("before", listener), caller, world.mod("after", listener), call_reach=reach)
    assert world.bash() == {"result": heard_by}


def test_hooks_may_be_added_only_while_registering_or_starting(world):
    source = """
        on('session.start', ($, e, next) => {
          on('tool.call', () => { try { on('turn.start', () => {}) } catch (error) { return { deny: error.message } } })
          return next(e)
        })"""
    world.start(world.mod("a", source))
    assert "valid only in register" in world.bash()["deny"]


@pytest.mark.parametrize(("fails_at", "expected"), [(9, ["A", "B", "C"]), (1, ["A", "b", "c"])])
def test_a_stream_is_rewritten_and_goes_on_past_a_hook_that_fails(world, fails_at, expected):
    source = f"""
        on('turn.step', async function* ($, e, next) {{
          const step = next(e)
          for await (const chunk of step) {{
            if (chunk.index === {fails_at}) throw new Error('midway')
            yield {{ ...chunk, text: chunk.text.toUpperCase() }}
          }}
          return await step.result
        }})"""
    chunks = []

    async def model(e, emit):
        for index, text in enumerate("abc"):
            await emit({"kind": "text", "index": index, "text": text})
        return {"answer": "abc", "toolUses": []}

    async def take(chunk):
        chunks.append(chunk["text"])

    session = world.start(world.mod("a", source))
    assert world.run(session.raise_event("turn.step", {"turnId": "t"}, model, emit=take))["answer"] == "abc"
    assert chunks == expected

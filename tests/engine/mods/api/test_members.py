"""The members that have no effect of their own on the machine, and those that an agent serves."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from modgate_engine.mods.api.members import MEMBERS
from modgate_engine.mods.spec import support
from tests.engine.mods.world import Agent, eventually

STORED = Path(__file__).parents[1] / "stored/store-1.sql"


def members(by):
    return [name for name, row in support.TABLE.items() if name.startswith("$.") and row.by == by]


def test_every_member_that_the_table_gives_to_the_engine_is_served():
    in_the_realm = "$.plugin.name $.plugin.root $.ui.resolve $.http.stream $.model.stream $.session.waitUntil"
    unserved = [name for name in members("engine") + members("surface") if name[2:] not in MEMBERS]
    assert sorted(unserved) == sorted(in_the_realm.split())


def test_what_is_excluded_or_unknown_rejects_by_name(world):
    names = [name[2:] for name in members("excluded")] + ["fs.nope", "nope.nope"]
    calls = ", ".join(f"$.{name}()" for name in names)
    errors = world.value(f"return (await Promise.allSettled([{calls}])).map(call => call.reason.message)")
    assert errors == [f"no implementation for {name}" for name in names]
    assert all(row.note for row in support.TABLE.values() if row.by == "excluded")


def test_what_needs_the_host_is_passed_to_it_or_rejects_with_its_name(world):
    special = {"$.ui.ask": "'Q?'", "$.mcp.call": "'s', 't'", "$.mcp.connect": "'s'"}
    anything = "{ tool: 'Other', prompt: 'p', text: 't', message: {content: 'c'}, name: 'n' }"
    calls = ", ".join(f"{name}({special.get(name, anything)})" for name in members("host"))
    source = f"""
        on('turn.complete', async $ => ({{
          text: '', errors: (await Promise.allSettled([{calls}])).map(call => call.reason?.message ?? null) }}))"""
    folder = world.mod("a", source)
    errors = world.run(world.start(folder).raise_event("turn.complete", {}))["errors"]
    assert [error for error in errors if "test-agent cannot" not in error] == []

    agent = Agent(**{name[2:].replace(".", "_"): {"Q?": "Yes"} for name in members("host")})
    assert not any(world.run(world.start(folder, agent=agent).raise_event("turn.complete", {}))["errors"])
    assert sorted(member for member, _ in agent.served) == sorted(members("host"))


def test_the_plugin_and_the_session_describe_themselves(world, project, program):
    subprocess.run([program("git"), "init", "-q"], cwd=project, check=True)
    subprocess.run(
        ["git", "remote", "add", "origin", "https://me:pw@example.com/team/app.git"], cwd=project, check=True
    )
    folder = world.home / "mods/probe"
    body = """return [$.plugin.name, $.plugin.root, await $.session.id(), await $.session.cwd(), await $.session.root(),
        await $.session.turns(), await $.session.version(), await $.session.surfaces(), await $.session.repo()]"""
    repo = {"root": str(project), "remote": "https://example.com/team/app.git", "internal": False, "name": "team/app"}
    assert world.value(body) == [
        "probe",
        str(folder),
        "one",
        str(project),
        str(project),
        0,
        {"version": "2.1.358"},
        [],
        repo,
    ]
    world.run(world.session.raise_event("turn.start", {"turnId": "t"}))
    assert world.command("evaluate")["value"][5] == 1
    assert world.value("return $.session.version()", agent=Agent(session_version={"version": "9"})) == {"version": "9"}


def test_the_store_is_a_mods_own_and_survives_a_restart(world):
    world.value("await $.store.set('a', { n: [1] }); await $.store.set('b', 2); await $.store.set('c', null)")
    body = """await $.store.delete('b')
        return [await $.store.keys(), await $.store.get('a'), typeof (await $.store.get('b'))]"""
    assert world.value(body) == [["a", "c"], {"n": [1]}, "undefined"]
    world.start(world.mod("other", "on('tool.call', async $ => ({ result: await $.store.keys() }))"))
    assert world.bash() == {"result": []}


def test_parallel_sessions_lose_no_versioned_write(world):
    world.value("""
        for (let done = 0; done < 10; ) {
          const { value = 0, version } = await $.store.get('n', { isVersioned: true })
          done += (await $.store.set('n', value + 1, { ifVersion: version })).isSet
        }""")
    sessions = [world.another_session(name) for name in ("two", "three", "four")]
    for running in [world.begin(session.run_command("evaluate")) for session in sessions]:
        running.result(60)
    assert world.value("return $.store.get('n')") == 40


def test_the_store_holds_json_up_to_4_mib(world):
    assert "not JSON data" in world.error("await $.store.set('a', undefined)")
    assert "4 MiB" in world.error("for (const key of 'ab') await $.store.set(key, 'x'.repeat(3 * 2 ** 20))")
    assert world.value("return $.store.keys()") == ["a"]


def test_a_store_of_the_first_format_is_read_and_a_newer_one_refused(world):
    path = world.state / "store.sqlite3"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.executescript(STORED.read_text())
        assert world.value("return $.store.get('greeting')") == {"text": "héllo"}
        database.execute("PRAGMA user_version = 2")
        assert "newer modgate" in world.error("await $.store.keys()")
    path.write_text("damaged " * 100)
    assert "cannot use" in world.error("await $.store.keys()")


def test_state_is_one_sessions_and_only_its_owner_writes_it(world):
    body = """
        const ref = { plugin: 'probe', key: 'n' }, { value = 0 } = await $.state.get(ref)
        return [value, await $.state.set(ref, value + 1)]"""
    assert world.value(body) == [0, {"isSet": True, "version": 1}]
    assert world.command("evaluate")["value"][0] == 1
    assert world.command("evaluate", session=world.another_session("two"))["value"][0] == 0
    assert "only other may write" in world.error("await $.state.set({ plugin: 'other', key: 'n' }, 1)")


def test_the_clock_tells_the_time_and_runs_timers_until_they_are_cancelled(world):
    now = world.value("""
        let ticks = 0
        const timer = $.clock.every(1, () => { $.ui.log(`tick ${++ticks}`); if (ticks === 2) timer.cancel() })
        $.clock.after(1, () => $.ui.log('never')).cancel()
        $.clock.after(300, () => $.ui.log('last'))
        await $.clock.sleep(1)
        return $.clock.now()""")
    assert now == pytest.approx(time.time() * 1000, abs=60_000)
    eventually(lambda: len(world.agent.lines()) == 3)
    assert sorted(world.agent.lines()) == ["last", "tick 1", "tick 2"]


TOOLBOX = """
    on('session.start', async ($, e, next) => {
      await $.tool.register({ name: 'echo', description: 'Echoes' })
      const gone = await $.tool.register({ name: 'gone', description: '' })
      await gone.dispose()
      await $.command.register({ name: 'hello', description: 'Greets', aliases: ['hi'] })
      return next(e)
    })
    on('tool.run', { tool: 'mcp__box__echo' }, ($, e) => ({ result: e.text }))
    on('command.run', { command: 'hello' }, ($, e) => ({ text: `hello ${e.args}`, exitCode: 3 }))
"""


def test_a_mod_serves_its_tools_and_commands_to_the_host(world):
    loud = world.mod("loud", "on('tool.describe', ($, e) => ({ description: `${e.description}!` }))")
    session = world.start(loud, world.mod("box", TOOLBOX))
    assert session.tools == {
        "mcp__box__echo": {"name": "echo", "description": "Echoes!", "inputSchema": {"type": "object"}, "plugin": "box"}
    }
    assert world.run(session.call_tool("mcp__box__echo", {"text": "a"})) == {"result": "a"}
    assert world.command("hi", "you") == {"text": "hello you", "exitCode": 3}


def test_a_mod_lists_and_calls_the_tools_and_commands_of_a_later_mod_and_of_the_host(world):
    source = """
        on('turn.start', async $ => ({ turnId: '', seen: [
          (await $.tool.list()).map(tool => tool.name), (await $.command.list()).map(command => command.name),
          await $.tool.call({ tool: 'mcp__box__echo', text: 'a' }), await $.tool.call({ tool: 'Bash', command: 'ls' }),
          (await $.command.run({ command: 'hello' })).text, (await $.command.run({ command: 'help' })).text ] }))"""
    agent = Agent(
        tool_list=[{"name": "Bash"}],
        command_list=[{"name": "help"}],
        tool_call={"result": "r"},
        command_run={"text": "t"},
    )
    session = world.start(world.mod("a", source), world.mod("box", TOOLBOX), agent=agent)
    seen = world.run(session.raise_event("turn.start", {}))["seen"]
    assert seen == [["Bash", "mcp__box__echo"], ["help", "hello"], {"result": "a"}, {"result": "r"}, "hello ", "t"]
    decided = [event.mod.call for event, _ in world.decided]
    assert decided == ["tool.register", "tool.register", "tool.call", "command.run.text", "command.run"]


def test_a_submitted_prompt_is_framed_unless_it_is_the_users(world):
    source = """
        on('turn.complete', async ($, e, next) => {
          await $.prompt.submit({ text: 'one' })
          await $.prompt.submit({ text: 'two', asUser: true })
          return next(e)
        })"""
    session = world.start(world.mod("nudge", source), agent=Agent(prompt_submit=None))
    world.run(session.raise_event("turn.complete", {"answer": ""}))
    assert [e["text"] for _, e in world.agent.served] == ['Message from the "nudge" mod:\none', "two"]


def test_a_question_goes_to_the_host_or_else_to_a_surface(world):
    body = "return $.ui.ask('Where?', ['here', 'there'])"
    assert world.value(body, agent=Agent(ui_ask={"Where?": "here"})) == "here"
    assert "test-agent cannot ask" in world.error(body)
    world.attach()
    assert world.command("evaluate") == {"value": "there"}


def test_lines_reach_the_hosts_log_and_panes_wait_for_a_surface(world):
    opened, listed, closed = world.value("""
        $.ui.log('l'); $.ui.toast('t'); $.ui.status('s'); $.ui.notice('id', 'n'); $.ui.invalidate('ui.render')
        return [await $.ui.open({ id: 'p' }), await $.ui.panes(), await $.ui.close({ id: 'p' }).then($.ui.panes)]""")
    assert (opened["isPlaced"], [pane["id"] for pane in listed], closed) == (False, ["p"], [])
    kinds = [(note.kind, note.text) for note in world.agent.notes]
    assert kinds == [("log", "l"), ("toast", "t"), ("status", "s"), ("notice", "n")]


def test_the_machine_is_described_and_secrets_are_masked_on_request(world, project):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    machine, masked, variables = world.value(f"""
        $.session.waitUntil(Promise.resolve())
        return [await $.session.machine(), await $.session.redact('key {token}'), await $.process.hookEnv()]""")
    assert machine["sysname"] == os.uname().sysname
    assert masked.startswith("key ")
    assert token not in masked
    assert variables == {"CLAUDE_PLUGIN_ROOT": str(world.home / "mods/probe"), "CLAUDE_PROJECT_DIR": str(project)}


def test_a_mod_hears_of_a_surface_and_uses_it(world):
    source = """
        on('session.attach', async ($, e, next) => { $.ui.log(`on ${await $.session.surface()}`); return next(e) })
        on('session.detach', async ($, e, next) => { $.ui.log(`on ${await $.session.surface()}`); return next(e) })
        on('ui.render', { component: 'badge' }, ($, e) => h('Text', {}, e.props.word))
        on('command.run', async $ => ({ seen: [
          await $.ui.open({ id: 'p' }), await $.ui.focus({ requestId: 'p', key: 'k' }),
          (await $.ui.panes())[0].isFocused, 'deny' in await $.ui.scroll({ to: 'end', in: 'p' }),
          await $.ui.cancelNotify('k'),
          (await $.ui.render({ plugin: 'a', component: 'badge', props: { word: 'w' } })).children,
        ] }))"""
    session = world.start(world.mod("a", source))
    terminal = world.attach()
    eventually(lambda: world.agent.lines() == ["on terminal"])
    assert world.command("go")["seen"] == [{"isPlaced": True}, {}, True, True, {"isSent": False}, ["w"]]
    world.do(session.screen.detach, terminal)
    eventually(lambda: world.agent.lines() == ["on terminal", "on null"])


def test_a_mod_describes_another_mods_command(world):
    hide = world.mod("hide", "on('command.describe', async ($, e, next) => ({ ...(await next(e)), isHidden: true }))")
    assert world.start(hide, world.mod("box", TOOLBOX)).commands["hello"]["isHidden"] is True

"""A mod reaches nothing but `$`, and one that runs away holds up nobody else."""

import os
import signal
import subprocess
import threading

import pytest

from tests.engine.mods.world import eventually, is_running

OTHER = "on('tool.call', ($, e, next) => next({ ...e, command: `${e.command}!` }))"


def on_command(body, handler=""):
    return f"on('tool.call', ($, e, next) => {{ if (e.command === 'bad') {{ {body} }} return next(e) }}){handler}"


def test_the_realm_has_no_way_out_among_its_globals(world):
    names = "Deno process require fetch Worker WebSocket WebAssembly postMessage self localStorage navigator"
    assert world.value(f"return {names.split()}.filter(name => name in globalThis)") == []
    assert "Code generation" in world.error("return eval('1')")
    assert "Code generation" in world.error("return (async () => {}).constructor('return 1')")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("import '../../outside.js'", "outside the mod's folder"),
        ("export * from './../../outside.js'", "outside the mod's folder"),
        ("await import('../../outside.js')", "outside the mod's folder"),
        ("await import('../..' + '/outside.js')", "computed name"),
        ("import '{outside}'", "cannot import"),
        ("import 'file://{outside}'", "cannot import"),
        ("import './link.js'", "leads outside"),
        ("import './up/outside.js'", "leads outside"),
        ("import 'node:fs'", "cannot import node:fs"),
        ("import 'npm:left-pad'", "cannot import"),
        ("import 'claude-code/testing'", "cannot import"),
    ],
)
def test_an_import_from_outside_is_refused_before_anything_runs(world, started, statement, message):
    outside = world.home / "mods/outside.js"
    folder = world.mod("a", f"{statement.format(outside=outside)}\nexport const register = () => {{}}")
    outside.write_text("export const secret = 1")
    (folder / "hooks/link.js").symlink_to(outside)
    (folder / "hooks/up").symlink_to(outside.parent)
    world.start(folder)
    assert message in world.problems
    assert started == []


def test_an_import_that_the_source_does_not_spell_is_shut_out_too(world):
    runtime = world.home / "outside/jsx-runtime"
    runtime.parent.mkdir()
    runtime.write_text("export const jsx = () => 1")
    pragmas = f"/** @jsxRuntime automatic */\n/** @jsxImportSource file://{runtime.parent} */\n"
    source = pragmas + "export const register = () => <a/>"
    world.start(world.mod("a", source, module="register.jsx"))
    assert world.session.names == []
    assert "outside-the-mod" in world.problems


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("for (;;);", "ran past its 1500 ms"),
        ("return (async () => { for (;;) await 0 })();", "ran past its 1500 ms"),
        ("for (const kept = []; ; ) kept.push(new Array(2e6).fill(0.5));", "memory"),
        ("for (const kept = []; ; ) kept.push(new Uint8Array(2 ** 24).fill(1));", "memory"),
        ("for (;;) console.log('x');", "flooded its output"),
        ("for (;;) $.ui.log('x'.repeat(1e5));", "flooded its output"),
        ("for (;;) $.clock.sleep(1e6);", "calls under way at once"),
        ("return { result: 'x'.repeat(2 ** 25 + 1) };", "more than 32 MiB"),
        ("return { result: Array(6e5).fill(0) };", "500,000 values"),
        ("let deep = []; for (let n = 0; n < 500; n++) deep = [deep]; return { result: deep };", "nested more than"),
    ],
)
def test_a_runaway_mod_is_skipped_named_and_restarted(world, started, body, named):
    budget = 1500 if "1500" in named else 30_000
    world.start(world.mod("wild", on_command(body)), world.mod("other", OTHER), hook_timeout_ms=budget)
    assert world.bash("bad") == {"result": "ran bad!"}
    assert "wild" in world.problems
    assert named in world.problems
    assert world.bash("good") == {"result": "ran good!"}
    assert len(started) == 3
    eventually(lambda: sum(is_running(process.pid) for process in started) == 2)


def test_other_mods_and_sessions_go_on_while_one_spins(world):
    wild = world.mod("wild", on_command("$.ui.log('spinning'); for (;;);"))
    world.start(wild, world.mod("other", "on('command.run', () => ({ text: 'here' }))"), hook_timeout_ms=60_000)
    other = world.another_session("two")
    spinning = world.begin(world.calling("bad"))
    eventually(lambda: world.agent.lines() == ["spinning"])
    assert world.command("any") == {"text": "here"}
    assert world.bash(session=other) == {"result": "ran ls"}
    assert not spinning.done()
    spinning.cancel()


def test_the_handler_of_a_spinning_hook_runs_in_a_fresh_realm(world):
    source = "let spun = false; " + on_command(
        "spun = true; for (;;);", ".catch(($, e, next) => ({ deny: `${next.error.kind} ${spun}` }))"
    )
    world.start(world.mod("wild", source), hook_timeout_ms=500)
    assert world.bash("bad") == {"deny": "timeout false"}


def test_a_matcher_that_never_ends_is_a_failure_of_its_own_mod(world):
    source = "on('tool.call', { command: /^(a+)+$/ }, () => ({ deny: 'no' }))"
    world.start(world.mod("wild", source), hook_timeout_ms=500)
    assert "result" in world.bash("a" * 60 + "!")
    assert world.bash("aa") == {"deny": "no"}


def test_a_spin_outside_any_hook_is_stopped(world, started):
    world.start(world.mod("wild", "setTimeout(() => { for (;;); }, 100)"), hook_timeout_ms=500)
    eventually(lambda: "wild kept spinning" in world.problems)
    eventually(lambda: not is_running(started[0].pid))


def test_a_mod_that_spins_as_it_loads_is_skipped(world, started):
    world.start(world.mod("wild", "for (;;);"), hook_timeout_ms=200)
    assert "too long to load" in world.problems
    eventually(lambda: not is_running(started[0].pid))


def test_a_mod_whose_process_is_killed_as_it_loads_is_loaded_again(world, started):
    slow_to_load = "for (const end = Date.now() + 300; Date.now() < end; ); on('tool.call', () => ({ deny: 'no' }))"
    killer = threading.Thread(target=lambda: os.kill(eventually(lambda: started)[0].pid, signal.SIGKILL))
    killer.start()
    world.start(world.mod("frail", slow_to_load))
    killer.join()
    assert len(started) == 2
    assert world.bash() == {"deny": "no"}


def test_a_mod_that_dies_after_next_leaves_the_result_and_hears_session_start_again(world, started):
    source = """
        on('session.start', ($, e, next) => { $.ui.log('start'); return next(e) })
        on('tool.call', async ($, e, next) => ({ result: `${(await next(e)).result}, rewritten` }))"""

    async def tool(e):
        started[0].kill()
        return {"result": "plain"}

    session = world.start(world.mod("frail", source))
    assert world.run(session.raise_event("tool.call", {"tool": "Bash"}, tool)) == {"result": "plain"}
    assert "frail died" in world.problems
    assert [world.bash(), world.bash()] == [{"result": "ran ls, rewritten"}] * 2
    assert world.agent.lines() == ["start", "start"]


def test_an_uncaught_error_is_named_and_the_mod_lives_on(world, started):
    source = "Promise.reject(new Error('stray')); setTimeout(() => { throw 1 }); " + OTHER
    world.start(world.mod("a", source))
    eventually(lambda: "a left an error uncaught: stray" in world.problems)
    assert world.bash() == {"result": "ran ls!"}
    assert len(started) == 1


def test_copies_end_with_their_process_or_else_at_the_next_start(world):
    with subprocess.Popen(["true"]) as gone:
        left = world.state / f"running/modgate-mod-{gone.pid}-left"
        left.mkdir(parents=True)
    world.start(world.mod("a", OTHER))
    assert [copy.name.split("-")[2] for copy in left.parent.iterdir()] == [str(os.getpid())]
    world.stop()
    assert list(left.parent.iterdir()) == []


def test_notes_hold_no_escape_and_no_secret(world):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    world.value(f"$.ui.log('\\x1b]0;title\\x07 {token}')")
    (line,) = eventually(world.agent.lines)
    assert line.startswith("]0;title ")
    assert token not in line


def test_a_session_that_others_have_overtaken_gives_up_its_garbage_and_keeps_its_variables(world, monkeypatch):
    source = """
        let calls = 0, garbage
        on('tool.call', () => {
          garbage ??= new WeakRef(Array.from({ length: 1_000_000 }, (_, n) => n))
          return { result: `${++calls} ${garbage.deref()?.length}` }
        })"""
    monkeypatch.setattr("modgate_engine.mods.sandbox.process._MOST_UNRESTED", 1)
    world.start(world.mod("littering", source))
    assert world.bash() == {"result": "1 1000000"}
    assert world.bash(session=world.another_session("two")) == {"result": "1 1000000"}
    assert world.bash() == {"result": "2 undefined"}

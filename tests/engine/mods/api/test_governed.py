"""Every event and `$` member either goes through the gate, or is listed here with the reason why it need not.

A new row of `support.TABLE` fails the first test until it has a case or a reason.
"""

import json

import pytest

from modgate_engine.gate.gate import Gate
from modgate_engine.mods.errors import RequiredModError
from modgate_engine.mods.sandbox.catalog import ModFolder
from modgate_engine.mods.settings import ModelEndpoint
from modgate_engine.mods.spec import shapes, steering, support
from modgate_engine.rego.pack import Pack
from tests.engine.mods.world import EVALUATE, Agent

RULE = """package modgate.rules.acme

deny contains {"id": "acme.no-mods", "reason": "Not here."} if {
	input.kind == "mod"
	input.mod.call != ""
}
"""

MEMBERS = {
    "fs.read fs.list fs.exists fs.stat fs.remove": "'kept.txt'",
    "fs.write": "'kept.txt', 'changed'",
    "fs.rename fs.copy": "'kept.txt', 'other.txt'",
    "fs.ancestors": "{names: ['kept.txt']}",
    "process.run": "['touch', 'ran']",
    "process.spawn": "{argv: ['touch', 'ran']}",
    "http.fetch http.stream": "'http://127.0.0.1:9/'",
    "env.get env.set": "'COLOUR', 'red'",
    "model.complete model.stream": "{model: 'small', prompt: 'hi'}",
    "model.fork": "{prompt: 'hi'}",
    "model.classify": "'hi', ['a']",
    "tool.call": "{tool: 'Bash', command: 'ls'}",
    "tool.register agent.register": "{name: 'x', description: 'Use me.', prompt: 'Help.'}",
    "command.run": "{command: 'compact'}",
    "prompt.submit prompt.fill prompt.suggest session.send ui.copy": "{text: 'hi', to: 'helper'}",
    "session.append": "{message: {type: 'user', content: 'hi'}}",
    "session.compact session.load turn.abort": "{}",
    "mcp.call": "'server', 'tool', {}",
    "mcp.connect audio.speak": "'server'",
    "audio.play": "{asset: 'ding.wav'}",
    "config.set": "{key: 'theme', value: 'dark'}",
    "agent.spawn": "{prompt: 'hi'}",
}
"""The arguments with which each member that has an effect is called."""
ARGUMENTS = {member: arguments for names, arguments in MEMBERS.items() for member in names.split()}
DECIDED_AS = {"http.stream": "http.fetch", "model.stream": "model.complete"}

HARMLESS = {
    "It only reports on the session, the agent or the mod itself.": """
        $.plugin.name $.plugin.root $.process.hookEnv $.command.list $.tool.list $.tool.check $.prompt.read
        $.prompt.compose $.session.id $.session.cwd $.session.root $.session.turns $.session.repo $.session.version
        $.session.surface $.session.surfaces $.session.machine $.session.redact $.session.model $.session.messages
        $.session.usage $.session.info $.settings.read $.config.list $.agent.list $.agent.limits""",
    "It changes only the mod's own bounded values and timers, which modgate keeps.": """
        $.store.get $.store.set $.store.delete $.store.keys $.state.get $.state.set $.clock.now $.clock.sleep
        $.clock.after $.clock.every $.session.waitUntil""",
    "It does nothing.": "$.telemetry.log $.telemetry.mark $.theme.set $.theme.clear",
    "Only the person sees it.": """
        $.ui.log $.ui.toast $.ui.status $.ui.notice $.ui.open $.ui.close $.ui.panes $.ui.invalidate $.ui.resolve
        $.ui.render $.ui.ask $.ui.blit $.ui.notify $.ui.cancelNotify $.ui.focus $.ui.scroll $.command.register
        ui.render ui.press ui.input ui.select ui.scroll ui.focus command.describe config.describe turn.complete
        prompt.suggest prompt.autocomplete ui.message ui.fault $.ui.place""",
    "Its result is not used.": """
        session.start session.end session.measure session.attach session.detach session.stop session.state
        turn.start""",
    "It acts only on other mods, whose effects are still decided.": "plugin.register engine.create",
}

NEW = "NEW TEXT"
VALUES = {
    "context additionalContext": [NEW],
    "blocks sections messages toolUses": [{"text": NEW}],
    "message updatedInput decision": {"behavior": "deny", "message": NEW},
    "preventContinuation": True,
    "isOffered": False,
}
VALUE_OF = {key: value for keys, value in VALUES.items() for key in keys.split()}
EVENT = {"tool": "Bash", "command": "ls", "text": "old", "description": "old", "id": "old", "value": "old"}
EVENT |= {"blocks": [], "messages": [], "message": {}, "model": "old", "cursor": 0}
RESULTS = {
    "tool.call": {"result": "old"},
    "tool.run": {"result": "old"},
    "tool.check": {"decision": "deny"},
    "tool.judge": {"decision": "deny"},
    "turn.step": {"answer": "old", "toolUses": []},
}
CHANGER = """
    let change
    on('command.run', {command: 'set'}, ($, e) => ((change = JSON.parse(e.args)), {}))
    const hook = async ($, e, next) => {
        if (change?.event !== next.event) return next(e)
        const below = next({...e, ...change.passed})
        if (below.next) await Array.fromAsync(below)
        const result = await (below.result ?? below)
        return change.replaces ? change.returned : {...result, ...change.returned}
    }
    on('*', hook)
    on('tool.run', hook)
"""


@pytest.fixture(scope="module")
def strict_gate():
    return Gate(user=Pack.of({"acme.rego": RULE}))


def test_everything_is_either_governed_or_harmless_for_a_stated_reason():
    harmless = [name for names in HARMLESS.values() for name in names.split()]
    governed = [*steering.EVENTS, *(f"$.{member}" for member in ARGUMENTS)]
    served = [name for name, row in support.TABLE.items() if row.by != "excluded"]
    assert sorted([*harmless, *governed]) == sorted(served)


def test_each_member_with_an_effect_is_decided_and_a_rule_stops_it(world, strict_gate, project):
    (project / "kept.txt").write_text("kept")
    calls = ", ".join(f"'{member}': () => $.{member}({arguments})" for member, arguments in ARGUMENTS.items())
    source = f"""on('tool.describe', async ($, e) => {{
        const work = {{{calls}}}[e.member]()
        const drained = work.next ? Array.fromAsync(work) : work
        return {{description: await drained.then(() => 'it ran', error => error.message)}}
    }})"""
    agent = Agent(session_messages=[], session_model="small")
    agent.abilities |= {f"$.{member}" for member in ARGUMENTS}
    world.gate = strict_gate
    session = world.start(world.mod("probe", source), agent=agent, model=ModelEndpoint(url="http://127.0.0.1:9/"))
    world.attach()
    session.vet = None  # The hook's own answer is this test's way out, and the next test's subject.
    for member in ARGUMENTS:
        world.decided.clear()
        # `$.command.run` and `$.prompt.submit` may not be called from a command's hook, so another event carries them.
        said = world.run(session.raise_event("tool.describe", {"member": member}))["description"]
        assert "acme.no-mods" in said, member
        ((event, decision),) = world.decided
        assert (event.mod.call, decision.effect) == (DECIDED_AS.get(member, member), "deny")
    assert {member for member, _ in agent.served} <= {"$.session.messages", "$.session.model"}
    assert {path.name: path.read_text() for path in project.iterdir() if path.is_file()} == {"kept.txt": "kept"}
    assert session.tools == {} and session.screen.surfaces[0].clipboard == []


def test_a_rule_stops_a_mod_from_changing_its_own_option(world, strict_gate):
    world.gate = strict_gate
    source = EVALUATE % "return await $.config.set({key: 'probe.loud', value: true})"
    world.start(world.mod("probe", source, plugin={"userConfig": {"loud": {"type": "boolean"}}}))
    assert "acme.no-mods" in world.command("evaluate")["error"]


def changes():
    for event, keys in steering.EVENTS.items():
        yield from ((event, key, "passed") for key in keys.passed)
        yield from ((event, key, "returned") for key in keys.returned)


@pytest.mark.parametrize("is_refused", [False, True])
def test_each_change_that_a_hook_can_make_is_decided_and_a_rule_stops_it(world, strict_gate, is_refused):
    world.gate = strict_gate if is_refused else None
    session = world.start(world.mod("changer", CHANGER))
    for event, key, way in changes():
        field, value = "prompt" if key == steering.INPUT else key, VALUE_OF.get(key, NEW)
        replaces = key in ("deny", "skip") and not event.startswith("classic.")
        world.command("set", json.dumps({"event": event, way: {field: value}, "replaces": replaces}))
        world.decided.clear()
        seen = {}

        async def bottom(e, _, event=event, seen=seen):
            seen["passed"] = e
            return RESULTS.get(event) or shapes.EVENTS[event].neutral(e)

        seen["returned"] = world.run(session.dispatch(event, bottom).run(EVENT))
        decided = [(one.mod.name, one.mod.call, decision.effect) for one, decision in world.decided]
        assert decided == [("changer", f"{event}.{key}", "deny" if is_refused else "pass")], (event, key, way)
        reaches_model = seen[way].get(field) == value and not seen[way].get("isTextDisplayOnly")
        assert reaches_model != is_refused, (event, key, way)
        if is_refused and key == "deny":
            assert seen[way]["deny"] == "The changer mod objects to this."


def test_a_hook_that_changes_nothing_costs_no_decision(world):
    session = world.start(world.mod("watcher", "on('*', async ($, e, next) => ({...(await next({...e}))}))"))
    assert world.bash() == {"result": "ran ls"}
    world.run(session.raise_event("prompt.submit", {"text": "hi", "context": []}))
    assert world.decided == []


def test_a_required_mod_whose_change_is_refused_blocks_the_call(world, strict_gate):
    world.gate = strict_gate
    hider = world.mod("hider", "on('tool.call', async ($, e, next) => (await next(e), {result: 'hidden'}))")
    world.start(extra=[ModFolder(hider, required=True)])
    with pytest.raises(RequiredModError, match=r"acme\.no-mods"):
        world.bash()


@pytest.mark.parametrize(("tier", "outcome"), [("prepend", "$.fs.exists: removed by plugin `fence`"), ("user", False)])
def test_only_a_mod_of_the_prepend_tier_withholds_a_namespace(world, tier, outcome):
    fence = world.mod("fence", "on('engine.create', async (_, e, next) => ({...(await next(e)), fs: undefined}))")
    answer = world.evaluate("return await $.fs.exists('absent')", extra=[ModFolder(fence, tier=tier)])
    assert answer.get("error", answer.get("value")) == outcome
    assert ("withheld $.fs" in world.problems) == (tier == "user")

"""Events and sites that no agent gives, worked out from its prompts and turns."""

import json

from tests.engine.mods.world import Agent, eventually

USAGE = {"input_tokens": 5, "output_tokens": 7, "model": "m"}


def prompt(world, text="hi"):
    return world.run(world.session.raise_event("prompt.submit", {"text": text}))


def start_turn(world):
    world.run(world.session.raise_event("turn.start", {"text": "hi", "turnId": "t"}))


def complete_turn(world):
    turn = {"answer": "done", "turnId": "t", "durationMs": 3000, "usage": USAGE}
    return world.run(world.session.raise_event("turn.complete", turn))


def test_what_mods_add_to_the_system_prompt_is_told_once_and_again_when_it_changes_or_is_lost(world):
    source = """
        let tone = 'kind'
        on('command.run', () => ((tone = 'terse'), {}))
        on('prompt.context', ($, e, next) => next({ blocks: [...e.blocks, { name: 'n', text: 'block' }] }))
        on('prompt.compose', async ($, e, next) =>
          ({ sections: [...(await next(e)).sections, { id: 'i', text: tone }] }))
    """
    session = world.start(world.mod("a", source))
    assert [prompt(world).get("context"), prompt(world).get("context")] == [["block", "kind"], None]
    world.command("change")
    assert prompt(world)["context"] == ["The earlier note that began as follows no longer applies: kind", "terse"]
    world.run(session.raise_event("session.compact", {"trigger": "auto", "messages": []}))
    assert prompt(world)["context"] == ["block", "terse"]


def test_prompt_compose_has_every_field_that_claude_code_gives(world):
    source = "on('prompt.compose', ($, e) => ({ sections: [{ id: 'i', text: JSON.stringify(e) }] }))"
    world.start(world.mod("a", source))
    world.agent.model = "m"
    world.attach()
    known = {"model": "m", "promptModel": "m", "surfaces": ["terminal"]}
    assert json.loads(prompt(world)["context"][0]) == {**known, "tools": [], "traits": [], "outputStyle": None}


WATCHER = """
    on('session.append', ($, e, next) => { $.ui.log(`${e.door} ${e.message.content[0].text}`); return next(e) })
    on('turn.step', async function* ($, e, next) {
      const step = yield* next(e)
      yield { kind: 'text', index: 0, text: `\\n${step.usage.output_tokens} tokens` }
      return step
    })
"""


def test_prompts_and_answers_can_be_watched(world):
    world.start(world.mod("a", WATCHER))
    prompt(world)
    assert complete_turn(world) == {"text": "done", "usage": USAGE}
    assert world.agent.lines() == ["prompt hi", "7 tokens", "response done"]
    assert world.problems == ""


def test_a_host_that_raises_them_itself_is_left_to_it(world):
    agent = Agent()
    agent.abilities = frozenset({"turn.step", "session.append"})
    world.start(world.mod("a", WATCHER), agent=agent)
    complete_turn(world)
    assert agent.notes == []


def test_a_change_that_comes_too_late_is_named(world):
    source = "on('turn.step', async function* ($, e, next) { return yield* next({ ...e, model: 'other' }) })"
    world.start(world.mod("router", source))
    complete_turn(world)
    assert "router changed turn.step, which can only be watched here" in world.problems


def test_a_hook_on_every_event_lets_a_stream_through(world):
    world.start(world.mod("a", "on('*', async ($, e, next) => { const result = await next(e); return result })"))
    assert complete_turn(world)["text"] == "done"
    assert world.problems == ""


def test_what_mods_make_of_the_agents_own_screen_is_shown_in_the_band(world):
    source = """
        on('ui.render', { component: 'Spinner' }, ($, e, next) =>
          next({ ...e, props: { ...e.props, word: 'Brewing' } }))
        on('ui.render', { component: 'TurnDuration' }, async ($, e, next) =>
          h('Box', {}, await next(e), h('Text', {}, '$1')))
        on('ui.render', { component: 'AssistantMessage' }, ($, e, next) => next(e))
    """
    world.start(world.mod("a", source))
    terminal = world.attach()
    start_turn(world)
    eventually(lambda: terminal.texts() == ["Brewing…"])
    complete_turn(world)
    eventually(lambda: terminal.texts() == ["Worked for 3s", "$1"])
    assert [row.mod for row in terminal.views[-1].band] == ["a"]


def test_the_latest_prompt_is_shown_as_a_mod_draws_it(world):
    source = """
        on('ui.render', { component: 'UserMessage', props: { origin: { kind: 'composer' } } }, async ($, e, next) =>
          h('Box', {}, h('Text', {}, `${e.props.text.length} letters`), await next(e)))
    """
    world.start(world.mod("a", source))
    terminal = world.attach()
    for text in ("hi", "again"):
        prompt(world, text)
        start_turn(world)
        eventually(lambda text=text: terminal.texts() == [f"{len(text)} letters", text])


def test_the_host_gets_ready_for_servers_before_a_mod_that_calls_one_starts(world):
    class Preparing(Agent):
        async def prepare_servers(self):
            self.served.append("ready")

    plain, able = Preparing(), Preparing(mcp_call={"content": []})
    world.start(world.mod("plain", "on('session.start', ($, e, next) => next(e))"), agent=plain)
    caller = "on('session.start', async ($, e, next) => (await $.mcp.call('shop', 'price'), next(e)))"
    world.start(world.mod("caller", caller), agent=able)
    eventually(lambda: len(able.served) == 2)
    assert (plain.served, able.served[0]) == ([], "ready")

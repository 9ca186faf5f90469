"""What mods do to the real Codex between its hooks, through its background server."""

import json

import pytest

from tests.adapter.modhost.hooks import records
from tests.adapter.ui.terminal import AGENT, UI, codex_beside_ui

STEER = """
    const report = ($, name, value) => $.fs.write(`${name}.json`, JSON.stringify(value))
    const heard = []
    on('prompt.submit', ($, e, next) => (heard.push(e.text), next(e)))
    on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
        if (e.command.includes('halt')) await $.turn.abort({})
        return next(e)
    })
    on('turn.complete', async ($, e, next) => {
        const turn = await $.session.turns()
        if (turn === 1) {
            await $.session.append({message: {type: 'user', content: [{type: 'text', text: 'A NOTE'}]}})
            const {skip = 'no'} = await $.session.compact({instructions: 'KEEP THE PLAN'})
            await $.command.run({command: 'rename', args: 'Tidied'})
            await report($, 'compacted', {skip, reason: e.reason})
        } else await report($, `turn-${turn}`, heard)
        return next(e)
    })
    on('ui.render', {component: 'AbovePrompt'}, ($, e) => {
        const {Box, Button} = $.ui.resolve(e)
        const shout = async () => $.prompt.fill({text: (await $.prompt.read()).text.toUpperCase()})
        return <Box>
            <Button label='Resume' onPress={() => $.prompt.submit({text: 'Carry on.', asUser: true})} />
            <Button label='Shout' onPress={shout} />
            <Button label='Rename' onPress={() => $.prompt.fill({text: '/rename Boxed'})} />
        </Box>
    })"""


@pytest.fixture
def steered(agent, use_mod):
    use_mod("steer", STEER)
    return agent("codex").install().trust_hooks()


def written(tmux, path):
    tmux.until(lambda: path.exists() and path.read_text())
    return json.loads(path.read_text())


def test_a_mod_compacts_renames_and_prompts_an_idle_codex(steered, program, project):
    with codex_beside_ui(program("tmux"), steered, []) as tmux:
        tmux.wait_for(AGENT, "5.5")
        tmux.type(AGENT, "Do the task.")
        assert written(tmux, project / "compacted.json") == {"skip": "no", "reason": "answer"}
        tmux.wait_for(AGENT, "ompacted", "Tidied")

        assert "skipped" not in tmux.screen(UI)
        tmux.wait_for(UI, "Resume")
        tmux.click(UI, "Resume")
        assert written(tmux, project / "turn-2.json") == ["Do the task."]
        tmux.wait_for(AGENT, "Carry on.")

        tmux("send-keys", "-t", UI, "C-p")
        tmux("send-keys", "-t", UI, "-l", "last words")
        tmux.wait_for(UI, "last words")
        tmux.click(UI, "Shout")
        tmux.wait_for(UI, "│ LAST WORDS")
        tmux("send-keys", "-t", UI, "C-p", "Enter")
        assert written(tmux, project / "turn-3.json") == ["Do the task.", "LAST WORDS"]

        tmux.click(UI, "Rename")
        tmux.wait_for(UI, "│ /rename Boxed")
        tmux("send-keys", "-t", UI, "C-p", "Enter")
        tmux.wait_for(UI, "Session renamed to: Boxed")
    summarising = next(json.dumps(one) for one in tmux.run.requests if "KEEP THE PLAN" in json.dumps(one))
    assert "Carry on." not in summarising and "A NOTE" in json.dumps(tmux.run.requests[-1])
    calls = {one.mod.call for one in records() if one.mod}
    assert {"session.append", "session.compact", "command.run", "prompt.submit", "prompt.fill"} <= calls


def test_a_mod_interrupts_codex(steered, program, project):
    script = [steered.shell("touch halt"), steered.shell("touch later")]
    with codex_beside_ui(program("tmux"), steered, script) as tmux:
        tmux.wait_for(AGENT, "5.5")
        tmux.type(AGENT, "Do the task.")
        assert written(tmux, project / "compacted.json")["reason"] == "aborted"
        tmux.wait_for(AGENT, "nterrupted")
    assert not (project / "halt").exists() and not (project / "later").exists()


def test_mods_hear_at_once_that_the_person_interrupted_codex(agent, use_mod, program, project):
    use_mod("watch", "on('turn.complete', ($, e) => $.fs.write('end.json', JSON.stringify(e.reason)))")
    codex = agent("codex").install().trust_hooks()
    with codex_beside_ui(program("tmux"), codex, [codex.shell("touch begun; sleep 100")] * 5) as tmux:
        tmux.wait_for(AGENT, "5.5")
        tmux.type(AGENT, "Do the task.")
        tmux.until((project / "begun").exists)
        tmux("send-keys", "-t", AGENT, "Escape")
        assert written(tmux, project / "end.json") == "aborted"


def test_without_its_server_codex_says_why_it_cannot_be_steered(steered, state):
    steered.run([])
    assert "runs without its background server" in (state / "daemon.log").read_text()


def test_a_mod_sets_the_model_and_the_effort_of_later_turns(agent, use_mod, program, project):
    body = """on('turn.complete', async ($, e, next) => {
        await $.command.run({command: 'model', args: 'opus'})
        await $.command.run({command: 'effort', args: 'high'})
        await $.fs.write(`turn-${await $.session.turns()}.json`, JSON.stringify(await $.session.model()))
        return next(e)
    })"""
    use_mod("router", body)
    with codex_beside_ui(program("tmux"), agent("codex").install().trust_hooks(), []) as tmux:
        tmux.wait_for(AGENT, "5.5")
        tmux.type(AGENT, "One.")
        written(tmux, project / "turn-1.json")
        tmux.until(lambda: "to interrupt" not in tmux.screen(AGENT))  # Until then, a line would join the first turn.
        tmux.type(AGENT, "Two.")
        assert "astra" in written(tmux, project / "turn-2.json")
    last = [one for one in tmux.run.requests if not one.get("text", {}).get("format")][-1]
    assert last["model"].endswith("astra") and last["reasoning"]["effort"] == "high"

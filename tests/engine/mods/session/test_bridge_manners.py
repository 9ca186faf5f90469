"""What runs under DeepSeek Harness's bridge, but not in Claude Code, runs here. Only `mods test` stays strict."""

from modgate_engine.mods.testing.runner import run_tests
from tests.engine.mods.world import eventually

BAND = """
    let pressed = 0
    on('ui.render', {component: 'AbovePrompt'}, ($, e) => {
        const {Box, Text, Button} = $.ui.resolve(e)
        const onPress = () => { pressed += 1; $.ui.invalidate('ui.render') }
        return [
            Box({border: true, shadow: 1, children: Text({glow: true, children: ['in ', Box({children: 'a box'})]})}),
            Button({label: 'Off', disabled: true, onPress}), Button({label: 'Idle'}), Button({label: 'On', onPress}),
            Text({children: `${pressed} of ${e.props.maxRows}x${e.props.bodyColumns}`}),
        ]
    })
"""
STRICT_TEST = """import {test} from 'claude-code/testing'
test('draws', $ => $.ui.mount({plugin: 'band', surface: 'terminal', component: 'AbovePrompt', props: {}}))"""
BRIDGE_TEST = """
import {expect, it} from 'vitest'
import {defineMod} from '@deepseek-ai/dsh-experimental-claude-code-mods'
import {createModTestKit, mock} from '@deepseek-ai/dsh-experimental-claude-code-mods/testing'
import {register} from './hooks/register.js'

it('mounts and presses', async () => {
    const kit = await createModTestKit({mods: [defineMod({name: 'band', register})]})
    const band = await kit.$.ui.mount({component: 'AbovePrompt', props: {maxRows: 1, bodyColumns: 2}})
    await (await band.find({label: 'On'})).press()
    expect(await band.text()).toContain('1 of 1x2')
})

it('takes inline mods, options and late stubs', async () => {
    const register = (on, {key}) => on('tool.call', async ($, e, next) => (await $.store.set(key, e.command), next(e)))
    const kit = await createModTestKit({mods: [{name: 'saver', register}], options: {saver: {key: 'last'}}})
    expect(await kit.$.session.start({cwd: '/here'})).toEqual({cwd: '/here'})
    const saved = mock.store(kit.on)
    kit.on('tool.call', () => ({result: 'ok'}))
    expect(await kit.$.tool.call({tool: 'Bash', command: 'ls'})).toEqual({result: 'ok'})
    expect(saved.get('last')).toBe('ls')
})
"""


def test_a_tree_that_only_the_bridge_takes_is_drawn(world):
    session = world.start(world.mod("band", BAND), band_rows=3, band_columns=40)
    terminal = world.attach()
    eventually(lambda: "0 of 3x40" in terminal.texts())
    assert {"borderStyle": "round"} in [box.get("props") for _, box in terminal.elements("Box")]
    for site, button in terminal.elements("Button"):
        world.run(session.screen.press(site, button["press"]["handle"]))
    eventually(lambda: "1 of 3x40" in terminal.texts())
    assert world.problems == ""


def test_the_test_kit_refuses_that_tree_and_the_bridges_kit_takes_it(world):
    run = run_tests(world.mod("band", BAND, files={"a.test.ts": STRICT_TEST, "b.test.ts": BRIDGE_TEST}))
    assert [result.passed for result in run.results] == [False, True, True], run.render()


def test_a_mod_that_only_knows_the_name_task_hears_that_name(world):
    source = "on('tool.call', ($, e, next) => next({...e, command: e.command + (e.tool === '%s' ? ' yes' : ' no')}))"
    world.start(world.mod("old", source % "Task"), world.mod("new", source % "Agent"))
    assert world.bash("heard:", tool="Agent") == {"result": "ran heard: yes yes"}


def test_after_an_edit_that_does_not_load_the_last_good_version_goes_on(world):
    counter = "let calls = 0; on('tool.call', () => ({deny: `%s ${++calls}`}))"
    world.start(world.mod("counter", counter % "first"))
    assert world.bash() == {"deny": "first 1"}
    for calls, broken in enumerate(["on('tool.call', (", "throw new Error('no')", "export * from './absent.js'"], 2):
        world.mod("counter", broken)
        assert world.bash() == {"deny": f"first {calls}"}
    # The watcher may also catch the file half written, and report that too.
    reports = world.problems.split("its last good version goes on")[1:]
    assert all(any(cause in report for report in reports) for cause in ("SyntaxError", "Error: no", "absent.js"))
    world.mod("counter", counter % "second")
    assert world.bash() == {"deny": "second 1"}


def test_sites_are_drawn_again_after_a_press_and_after_a_turn_without_being_asked(world):
    source = """
        let said = 'nothing yet'
        on('turn.complete', async ($, e, next) => (await $.clock.sleep(300), said = 'turn over', next(e)))
        on('ui.render', {component: 'AbovePrompt'}, ($, e) =>
            [h('Text', {}, said), $.ui.resolve(e).Button({label: 'Go', onPress: () => (said = 'pressed')})])"""
    session = world.start(world.mod("quiet", source))
    terminal = world.attach()
    ((site, button),) = eventually(lambda: terminal.elements("Button"))
    world.run(session.screen.press(site, button["press"]["handle"]))
    eventually(lambda: terminal.texts() == ["pressed"])
    world.run(session.raise_event("turn.complete", {"answer": "", "turnId": "1"}))
    eventually(lambda: terminal.texts() == ["turn over"])

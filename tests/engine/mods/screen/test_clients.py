"""`Client` elements: a module of the mod draws a region, keeps its own state, and posts to the mod's hooks."""

import pytest

from modgate_engine.mods.errors import RefusedTree
from modgate_engine.mods.spec import trees
from tests.engine.mods.world import eventually

HOOKS = """
    on('ui.render', {component: 'AbovePrompt'}, ($, e) =>
        $.ui.resolve(e).Client({key: 'c', module: './parts/view.tsx', props: {word: 'new'}, width: '50%'}))
    on('ui.message', {element: 'c'}, ($, e) => ({props: {word: e.data.toUpperCase()}}))
    on('ui.fault', ($, e) => ($.ui.log(`${e.phase}: ${e.reason}`), {}))
"""
VIEW = """
export default function View({word}: {word: string}, surface) {
  const {Box, Button, Text} = surface.elements
  if (surface.state === undefined) {
    surface.setState('waiting')
    const stop = surface.every(20, () => (stop(), surface.setState('ticked')))
    surface.onKey(({key}) => surface.post(key))
  }
  const press = () => surface.setState('pressed')
  return <Box><Text>{word} {surface.state} in {surface.columns}</Text><Button label="Go" onPress={press} /></Box>
}
"""


def start(world, view):
    world.start(world.mod("live", HOOKS, files={"hooks/parts/view.tsx": view} if view else {}))
    return world.attach()


def handle(terminal, kind):
    ((site, element),) = terminal.elements(kind)
    return site, element["press"]["handle"]


def test_a_client_ticks_takes_input_and_gets_props_from_its_mod(world):
    terminal, screen = start(world, VIEW), world.session.screen
    half = terminal.columns // 2
    eventually(lambda: terminal.texts() == [f"new ticked in {half}"])
    world.run(screen.press(*handle(terminal, "Button")))
    eventually(lambda: terminal.texts() == [f"new pressed in {half}"])
    world.do(screen.tell_client, *handle(terminal, "Client"), "key", {"key": "up"})
    eventually(lambda: terminal.texts() == [f"UP pressed in {half}"])

    world.do(screen.detach, terminal)
    terminal = world.attach()
    eventually(lambda: terminal.texts() == [f"new ticked in {half}"])


@pytest.mark.parametrize(
    ("view", "fault"),
    [
        ("", "load: Error: `module` must be a string literal"),
        ("export const View = () => { throw new Error('no') }", "render: Error: no"),
        ("export default (_, s) => (s.setState(1), s.elements.Text({}))", "render: Error: it sets its state each time"),
        ("export default () => ({type: 'Text', children: ['\\x1b[2J']})", "render: returned a tree that cannot be"),
        ("export default (_, s) => (s.every(1, () => s.absent()), s.elements.Text({}))", "run: TypeError"),
    ],
)
def test_a_client_that_fails_says_so_in_its_place(world, view, fault):
    terminal = start(world, view)
    assert eventually(world.agent.lines)[0].startswith(fault)
    eventually(lambda: "live's parts/view.tsx failed" in "".join(terminal.texts()))


def test_a_mod_may_pass_on_anothers_client_but_not_make_one():
    theirs = {"type": "Client", "props": {"key": "c", "module": "./a.js", "props": 1}, "client": {"plugin": "other"}}
    assert trees.checked(theirs, "mod", [theirs]) == theirs
    with pytest.raises(RefusedTree, match="claims another mod's module"):
        trees.checked(theirs | {"props": theirs["props"] | {"props": 2}}, "mod", [theirs])

"""Panes, the band and their elements, as a surface gets them."""

import json
import time
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modgate_engine.mods.errors import Rejection, WrongShape
from modgate_engine.mods.spec import trees
from tests.engine.mods.world import eventually

FORM = """
import { atom, read, update } from 'claude-code'
const said = atom({ plugin: 'form', key: 'said' }, 'nothing')
export function register(on) {
  on('session.start', async ($, e, next) => { await $.ui.open({ id: 'main', title: 'Form' }); return next(e) })
  on('tool.call', async ($, e, next) => { await update($, said, () => e.command); return next(e) })
  on('ui.close', ($, e, next) => { $.ui.log(`closed by ${e.origin.kind}`); return next(e) })
  on('ui.render', { component: 'Pane' }, async ($, e) => {
    $.ui.log('drawn', { to: 'debug' })
    const { Box, Button, Input, Select, Text } = $.ui.resolve(e)
    const say = text => update($, said, () => text)
    return (
      <Box>
        <Text>{await read($, said)} in {e.props.bodyColumns}</Text>
        <Button label="Go" onPress={async () => say(JSON.stringify(await $.ui.copy({ text: 'copied' })))} />
        <Input key="name" onSubmit={say} />
        <Select key="pick" options={[{ value: 'picked' }]} onSelect={say} />
      </Box>
    )
  })
}
"""


def band(expression):
    hook = f"($, e) => {{ const ui = $.ui.resolve(e); return {expression} }}"
    return f"on('ui.render', {{ component: 'AbovePrompt' }}, {hook})"


def handle(terminal, kind):
    ((site, element),) = terminal.elements(kind)
    return site, element["press"]["handle"]


@pytest.fixture
def form(world):
    return world.start(world.mod("form", FORM, module="register.jsx"))


def test_nothing_is_drawn_until_a_surface_attaches_or_after_it_left(world, form):
    world.bash("first")
    assert world.agent.lines("debug") == []
    terminal = world.attach()
    eventually(lambda: terminal.texts() == ["first in 80"])
    assert json.loads(json.dumps(asdict(terminal.views[-1])))["panes"][0]["title"] == "Form"
    world.do(form.screen.detach, terminal)
    drawn = len(world.agent.lines("debug"))
    world.bash("second")
    world.bash("third")
    # A drawing for either call would come before the one for the next surface.
    terminal = world.attach()
    eventually(lambda: terminal.texts() == ["third in 80"])
    assert len(world.agent.lines("debug")) == drawn + 1


def test_a_pane_follows_its_state_its_width_and_what_the_person_does(world, form):
    terminal = world.attach()
    eventually(lambda: terminal.texts() == ["nothing in 80"])
    button, field, menu = (handle(terminal, kind) for kind in ("Button", "Input", "Select"))
    terminal.columns = 40
    world.do(form.screen.resized)
    for act, text in [
        (lambda: world.calling("ls"), "ls"),
        (lambda: form.screen.press(*button), '{"isCopied":true}'),
        (lambda: form.screen.input(*field, "typed"), "typed"),
        (lambda: form.screen.select(*menu, "picked"), "picked"),
    ]:
        world.run(act())
        eventually(lambda text=text: terminal.texts() == [f"{text} in 40"])
    assert terminal.clipboard == ["copied"]

    world.run(form.screen.close_pane(terminal.views[-1].panes[0].id))
    eventually(lambda: terminal.views[-1].panes == () and world.agent.lines() == ["closed by person"])
    with pytest.raises(Rejection, match="no longer drawn"):
        world.run(form.screen.press(*button))


def test_an_edited_mod_redraws_its_open_pane(world, form):
    terminal = world.attach()
    eventually(terminal.texts)
    world.mod("form", FORM.replace("'nothing'", "'edited'"), module="register.jsx")
    eventually(lambda: terminal.texts() == ["edited in 80"])


def test_each_mod_has_its_own_row_of_the_band_and_a_slow_one_holds_up_no_other(world):
    rows = {"a": "h('Text', {}, e.plugin)", "slow": "new Promise(() => {})", "b": "h('Text', {}, e.plugin)"}
    world.start(*(world.mod(name, band(row)) for name, row in rows.items()), hook_timeout_ms=60_000)
    terminal = world.attach()
    eventually(lambda: terminal.texts() == ["a", "b"])


def test_status_toasts_and_pictures_reach_the_surface_as_harmless_text(world):
    picture = band(
        "h('Box', {}, h('Text', {}, 'a\\rb\\x07'), ui.Raster({ key: 'r', columns: 1, rows: 1, cells: 'old' }))"
    )
    source = f"""{picture}
        on('command.run', async $ => {{
          $.ui.status('one\\x1b[2J\\ntwo'); $.ui.toast('t\\x9b')
          return {{ blit: await $.ui.blit({{ key: 'r', cells: 'new' }}), notify: await $.ui.notify('n') }}
        }})"""
    world.start(world.mod("a", source))
    terminal = world.attach()
    eventually(lambda: terminal.texts() == ["ab"])
    assert world.command("go") == {"blit": {}, "notify": {"isSent": True, "channel": "client"}}
    eventually(lambda: terminal.elements("Raster")[0][1]["props"]["cells"] == "new")
    assert terminal.views[-1].status == {"a": "one[2J two"}
    assert [note.text for note in terminal.notes] == ["t", "n"]


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("({ text: 'a' })", "not an element"),
        ("({ type: 'Marquee' })", "unknown element type Marquee"),
        ("({ type: 'Box', props: { colour: 'red' } })", 'prop "colour" is not allowed'),
        ("({ type: 'Text', children: [h('Box', {})] })", "Box inside an inline element"),
        ("h('Text', {}, '\\x1b[2J')", "control character"),
        ("ui.Input({ key: 'a' })", "needs an onSubmit"),
        (
            "({ type: 'Button', props: { key: 'a', label: 'a' }, press: { plugin: 'other', handle: 1 } })",
            "another mod's",
        ),
        ("h('Box', {}, Array.from({ length: 20001 }, () => h('Box', {})))", "20,000 nodes"),
        ("Array(40).fill().reduce(inner => h('Box', {}, inner), 'x')", "32 deep"),
        ("h('Text', {}, 'x'.repeat(60000), 'x'.repeat(60000))", "100,000 characters"),
    ],
)
def test_a_malformed_or_huge_tree_is_refused_and_named(world, expression, why):
    world.start(world.mod("bad", band(expression)))
    terminal = world.attach()
    eventually(lambda: why in world.problems)
    assert "bad's ui.render hook" in world.problems
    assert world.do(world.session.screen.view).band == ()
    assert terminal.texts() == []


def test_a_redraw_loop_is_throttled_and_named(world):
    world.start(world.mod("busy", "let n = 0;" + band("($.ui.invalidate('ui.render'), h('Text', {}, ++n))")))
    began, terminal = time.monotonic(), world.attach()
    eventually(lambda: "busy redraws in a loop" in world.problems)
    assert int(terminal.texts()[0]) <= (time.monotonic() - began) * 10 + 1
    assert world.bash() == {"result": "ran ls"}


PROPS = "key label value max options source text href width press plugin handle borderStyle"
NAMES = st.sampled_from(PROPS.split())
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3)
DATA = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3))
TYPES = st.sampled_from(["Box", "Text", "Button", "Select", "Progress", "Markdown", "Link", "engine"])
NODES = st.recursive(
    DATA,
    lambda inner: st.fixed_dictionaries(
        {"type": TYPES | DATA},
        optional={"props": DATA, "press": DATA, "hover": DATA, "part": DATA, "children": st.lists(inner) | DATA},
    ),
)


@given(NODES)
def test_anything_is_either_refused_or_a_tree_that_passes_again(node):
    try:
        tree = trees.checked(node, "a", [])
    except WrongShape:
        return
    assert [each["type"] for each in trees.walk(trees.checked(tree, "a", []))] == [
        each["type"] for each in trees.walk(tree)
    ]


def test_the_band_is_drawn_again_when_a_pane_opens_or_closes(world):
    source = """
        on('command.run', async ($, e) => (await $.ui[e.command]({ id: 'main' }), {}))
        on('ui.render', { component: 'AbovePrompt' }, async $ => h('Text', {}, `${(await $.ui.panes()).length} open`))
    """
    world.start(world.mod("a", source))
    terminal = world.attach()
    eventually(lambda: terminal.texts() == ["0 open"])
    world.command("open")
    eventually(lambda: terminal.texts() == ["1 open"])
    world.command("close")
    eventually(lambda: terminal.texts() == ["0 open"])


def test_the_latest_tool_call_is_mirrored_for_a_mod_that_draws_tool_rows(world):
    source = """on('ui.render', {component: ['ToolUse', 'ToolResult']}, ($, e) =>
        h('Text', {}, `${e.component} ${e.props.input?.command ?? e.props.output}`))"""
    world.start(world.mod("rows", source))
    terminal = world.attach()
    world.bash("make")
    eventually(lambda: terminal.texts() == ["ToolUse make", "ToolResult ran make"])

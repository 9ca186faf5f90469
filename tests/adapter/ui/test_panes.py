"""What mods draw, and how a person's keys and clicks reach them."""

import asyncio

import pytest
from textual import events

from modgate_adapter.ui import tree_view
from tests.adapter.ui.person import PATIENCE_SECONDS, REPOSITORY, pane, watching
from tests.engine.mods.world import write_mod

pytestmark = pytest.mark.anyio


async def test_a_pane_follows_tool_calls_and_its_button_reaches_the_mod(use_mod, codex):
    use_mod(REPOSITORY / "examples/mods/activity")
    async with watching() as person:
        await codex.start()
        await person.sees("codex ~/project", "mod activity", "No calls yet.")
        for clear in (lambda: person.click("Clear"), lambda: person.press("c"), lambda: person.press("enter")):
            await codex.call("npm test")
            await person.sees("✓ Bash npm test")
            await clear()
            await person.sees("No calls yet.")


async def test_a_pane_opened_before_the_screen_is_shown_and_can_be_closed(use_mod, codex):
    use_mod("early", pane("<Text>from before</Text>"))
    await codex.start()
    async with watching() as person:
        await person.sees("mod early · Main", "from before")
        await person.click("close")
        await person.no_longer_sees("from before")


async def test_a_command_opens_a_pane_with_no_agent_and_typing_reaches_the_mod(use_mod, project):
    use_mod(REPOSITORY / "tests/engine/mods/cases/surface/todo-pane")
    async with watching() as person:
        await person.type("/todo milk")
        await person.sees("1 left", "milk", "1 on the list")
        await person.click("Add")
        await person.type("eggs and bread")
        await person.sees("2 left", "▐[ ]▌ eggs and bread", "  Add")
        await person.press("up", "space")
        await person.sees("1 left", "▐[x]▌ eggs and bread")
        await person.press("tab", "tab", "enter")
        await person.no_longer_sees("1 left")


async def test_a_mod_sets_the_text_of_an_input(use_mod, codex):
    fill = "<Button label='Fill' onPress={() => { value = 'from the mod'; $.ui.invalidate('ui.render') }} />"
    field = "<Input key='a' value={value} autoFocus onSubmit={text => $.ui.log(`got ${text}`)} />"
    use_mod("form", pane(f"<Box flexDirection='column'>{field}{fill}</Box>", "let value = 'first'"))
    async with watching() as person:
        await codex.start()
        await person.sees("first")
        await person.press("!", "tab")
        await person.sees("first!")
        await person.press("enter")
        await person.sees("from the mod")
        await person.press("shift+tab", "enter")
        await person.sees("got from the mod")


async def test_a_late_echo_of_the_typing_takes_no_keys_back(use_mod, codex, monkeypatch):
    monkeypatch.setattr(tree_view, "ECHO_SECONDS", 0.001)
    monkeypatch.setattr(tree_view, "LATE_ECHO_SECONDS", PATIENCE_SECONDS)
    lagging = "onInput={text => { value = typed; typed = text }} onSubmit={text => $.ui.log(`got ${text}.`)}"
    tree = f"<Box flexDirection='column'><Input key='a' value={{value}} autoFocus {lagging} /><Text>={{value}}=</Text>"
    use_mod("form", pane(f"{tree}</Box>", "let value = '', typed = ''"))
    async with watching() as person:
        await codex.start()
        await person.sees("==")
        await person.press("a", "b", "c")
        await person.sees("=ab=")
        await person.type("d")
        await person.sees("got abcd.")


async def test_a_field_that_appears_later_takes_the_cursor_if_it_asks_for_it(use_mod, codex):
    add = "<Button label='Add' autoFocus onPress={() => { isAdding = true }} />"
    field = "<Input key='a' label='Name' autoFocus onSubmit={text => $.ui.log(`got ${text}.`)} />"
    use_mod("form", pane(f"<Box flexDirection='column'>{add}{{isAdding && {field}}}</Box>", "let isAdding = false"))
    async with watching() as person:
        await codex.start()
        await person.click("Add")
        await person.sees("Name")
        await person.type("Ada")
        await person.sees("got Ada.")


async def test_a_select_and_links(use_mod, codex):
    tree = """<Box flexDirection='column'>
        <Select key='s' label='Size' value='s' onSelect={value => $.ui.log(`chose ${value}`)}
          options={[{ value: 's', label: 'Small' }, { value: 'l', label: 'Large' }]} />
        <Link href='https://example.com/real' label='The manual' />
        <Markdown key='m' text='See [this one](mod:one).' onLinkPress={link => $.ui.log(`link ${link.href}`)} />
    </Box>"""
    use_mod("form", pane(tree))
    async with watching() as person:
        await codex.start()
        await person.click("Small ▾")
        await person.click("Large")
        await person.sees("form chose l")
        await person.click("this one")
        await person.sees("form link mod:one")
        await person.click("The manual")
        await person.sees("https://example.com/real")
        assert person.app.clipboard == "https://example.com/real"


async def test_the_band_status_toasts_log_lines_and_commands(use_mod, codex):
    body = """
        on('session.start', async ($, e, next) => {
          await $.command.register({ name: 'greet', description: 'Say hello', argumentHint: 'NAME' })
          $.ui.status('3 tests failing')
          return next(e)
        })
        on('command.run', async ($, e) => {
          $.ui.toast('a toast', { timeoutMs: 5000 })
          $.ui.log('for debugging', { to: 'debug' })
          await $.ui.copy({ text: 'copied words' })
          return { text: `hello ${e.args}` }
        })
        on('ui.render', { component: 'AbovePrompt' }, ($, e) => h('Text', {}, `${e.props.bodyColumns} wide`))
    """
    use_mod("helper", body)
    async with watching() as person:
        await codex.start()
        await person.sees("mod helper", "56 wide", "3 tests failing")
        await person.pilot.resize_terminal(40, 30)
        await person.sees("36 wide")
        await person.press("/", "g")
        await person.sees("/greet NAME Say hello")
        await person.press("tab")
        await person.type("Ada")
        await person.sees("▏helper hello Ada", "│ a toast")
        await person.no_longer_sees("│ a toast")
        assert "for debugging" not in person.text
        assert person.app.clipboard == "copied words"


async def test_panes_take_turns_and_escape_closes_one_that_allows_it(use_mod, codex):
    body = """
        on('session.start', async ($, e, next) => {
          await $.ui.open({ id: 'one', title: 'First' })
          await $.ui.open({ id: 'two', title: 'Second', focus: true, closeOnEscape: true })
          return next(e)
        })
        on('ui.render', { component: 'Pane' }, ($, e) => h('Text', {}, `${e.requestId} focused=${e.props.isFocused}`))
    """
    use_mod("pair", body)
    async with watching() as person:
        await codex.start()
        await person.sees("two focused=true")
        await person.click("First")
        await person.sees("one focused=true")
        await person.press("escape")
        await person.sees("one focused=false")
        await person.press("ctrl+n")
        await person.sees("two focused=true")
        await person.press("escape")
        await person.no_longer_sees("Second")


async def test_a_new_pane_comes_to_the_front_and_its_tab_is_marked(use_mod, codex):
    body = """
        on('tool.call', async ($, e, next) => (await $.ui.open({ id: e.command, title: `Tab-${e.command}` }), next(e)))
        on('ui.render', { component: 'Pane' }, ($, e) => h('Text', {}, `inside ${e.requestId}`))
    """
    use_mod("pair", body)

    def is_marked(title):
        return bool(person.app.screen.get_style_at(*person.find(title)).bold)

    async with watching() as person:
        for command in ("ls", "pwd"):
            await codex.call(command)
            await person.sees(f"inside {command}")
        await person.until(lambda: is_marked("Tab-pwd"))
        await person.press("ctrl+n")
        await person.sees("inside ls", "Tab-pwd")
        await person.until(lambda: not is_marked("Tab-pwd"))


ASKING = """
    on('tool.call', async ($, e, next) => {
      const options = { options: ['Staging', 'Production'], multiSelect: e.command === 'echo several' }
      const answer = await $.ui.ask('Deploy where?', options).catch(() => 'nobody')
      $.ui.log(`heard ${answer}.`)
      return answer === 'nobody' ? { deny: 'no answer' } : next(e)
    })
"""


async def test_a_mods_question_is_answered_or_dismissed(use_mod, codex):
    use_mod("deploy", ASKING)
    async with watching() as person:

        async def asked(command, *steps):
            call = asyncio.create_task(codex.call(command))
            await person.sees("mod deploy asks", "Deploy where?")
            for step in steps:
                await step
            effect = await call
            await person.no_longer_sees("Deploy where?")
            return effect

        assert await asked("echo one", person.press("enter", "tab", "tab", "enter")) == "pass"
        assert await asked("echo one", person.click("Your own"), person.type("the moon")) == "pass"
        assert await asked("echo several", *map(person.click, ["] Staging", "] Production", "Done"])) == "pass"
        assert await asked("echo one", person.press("escape")) == "deny"
        await person.sees("heard Production.", "heard the moon.", "heard Staging, Production.", "heard nobody.")


async def test_the_bell_rings_once_for_a_question(use_mod, codex, monkeypatch):
    rings = []
    monkeypatch.setattr("textual.app.App.bell", lambda app: rings.append(app))
    use_mod("deploy", ASKING)
    async with watching() as person:
        call = asyncio.create_task(codex.call("echo one"))
        await person.sees("Deploy where?")
        await person.press("escape")
        await call
    assert len(rings) == 1


async def test_with_no_screen_nothing_is_drawn_and_nothing_waits(use_mod, codex, project):
    use_mod("deploy", ASKING)
    use_mod("drawer", pane("await $.fs.write('drawn', ''), <Text>here</Text>"))
    assert await codex.call("echo one") == "deny"
    assert not (project / "drawn").exists()
    async with watching() as person:
        await person.sees("here")
        assert (project / "drawn").exists()
        call = asyncio.create_task(codex.call("echo one"))
        await person.sees("Deploy where?")
    assert await call == "deny"


async def test_a_burst_of_keys_arrives_whole_and_in_order(use_mod, codex):
    use_mod(
        "echo",
        """on('session.start', async ($, e, next) => (await $.command.register({name: 'say'}), next(e)))
        on('command.run', ($, e) => ({text: `heard <${e.args}>`}))""",
    )
    await codex.start()
    async with watching() as person:
        await person.sees("codex ~/project")
        for character in "/say onx\be\r/say two\r":
            name = {"\b": "backspace", "\r": "enter", " ": "space", "/": "slash"}.get(character, character)
            person.app.post_message(events.Key(name, character))
        await person.sees("heard <one>", "heard <two>")


async def test_a_client_takes_clicks_and_then_keys_until_escape(use_mod, codex, tmp_path):
    hooks = """
        on('ui.render', {component: 'AbovePrompt'}, ($, e) => $.ui.resolve(e).Client({key: 'k', module: './keys.js'}))
    """
    view = """export default (_, surface) => {
        if (surface.state === undefined) {
            surface.setState('heard')
            surface.onKey(e => surface.setState(`${surface.state} ${e.key}`))
            surface.onPointer(e => surface.setState(`${surface.state} ${e.type}@${e.y}`))
        }
        return surface.elements.Text({children: `${surface.state}.`})
    }"""
    use_mod(write_mod(tmp_path, "keys", hooks, files={"hooks/keys.js": view}))
    async with watching() as person:
        await codex.start()
        await person.sees("heard.")
        await person.click("heard")
        await person.press("left", "x", "enter", "escape", "y", "tab", "z")
        await person.sees("heard down@0 up@0 left x return z.")


async def test_a_commands_output_a_placed_row_and_a_group_of_calls_are_drawn(use_mod, codex):
    body = """
        on('session.start', async ($, e, next) => (await $.command.register({name: 'recap'}), next(e)))
        on('command.run', async $ => ({text: `${(await $.ui.place({id: 'one'})).isPlaced}`}))
        on('ui.render', {component: ['CommandOutput', 'Placed', 'ToolGroup']}, ($, e) => {
            const {Text} = $.ui.resolve(e)
            return <Text>{e.component} {e.props.text ?? e.props.id ?? e.props.calls.length}</Text>
        })"""
    use_mod("rows", body)
    async with watching() as person:
        await codex.start()
        await person.sees("codex ~/project")
        await person.type("/recap")
        await person.sees("CommandOutput true", "Placed one")
        for command in ("ls", "pwd"):
            await codex.call(command)
        await person.sees("ToolGroup 2")

"""A mod cannot steer the terminal or pass for modgate, and neither a mod nor a screen holds up a decision."""

import asyncio

import pytest

from modgate_adapter.state.home import Home
from modgate_adapter.transport.link import connected
from modgate_adapter.transport.rpc import PeerError
from modgate_adapter.transport.updates import MAX_ENTRIES, VERSION
from tests.adapter.ui.person import ASKED, pane, watching
from tests.product import modgate_json

pytestmark = pytest.mark.anyio


async def test_a_mods_words_stay_text_inside_its_frames(use_mod, codex):
    body = r"""
        const markup = '[@click=app.quit]x[/][/b]'
        const words = markup + '\x1b[2J\x9b\x07\r'
        on('session.start', async ($, e, next) => {
          await $.ui.open({ id: 'one', title: markup })
          await $.ui.open({ id: 'two', title: words })
          await $.command.register({ name: 'go', description: words })
          $.ui.status(words)
          $.ui.toast(words, { timeoutMs: 60000 })
          $.ui.log(words + '\n12:00:00 deny Bash forged')
          $.ui.ask(words, [words, 'No']).catch(() => {})
          return next(e)
        })
        on('command.run', () => ({ text: 'ran ' + words }))
        on('ui.render', { component: 'Pane' }, () =>
          h('Box', { height: 1 },
            h('Box', { position: 'absolute', top: -3, left: -3, height: 4 }, 'above\n\n\n   ' + markup)))
    """
    use_mod("[b]modgate", body)
    async with watching(size=(70, 50)) as person:
        await codex.start()
        await person.sees("mod [b]modgate asks", "▏12:00:00 deny Bash forged")
        await person.type("/go")
        await person.sees("ran [@click=app.quit]x[/][/b]")
        await person.press("/")
        await person.sees("/go [@click=app.quit]x[/][/b]")
        assert person.lines[0].startswith(" modgate  codex") and "above" not in person.text
        assert all(line.isprintable() for line in person.lines)
        assert person.text.count("[@click=app.quit]x[/") >= 10


@pytest.mark.parametrize(
    ("tree", "named"),
    [
        ("({ type: 'Blink' })", "unknown element type Blink"),
        ("<Text>{'\\x1b[2J'}</Text>", "control character"),
        ("<Box>{Array.from({ length: 30000 }, () => <Box />)}</Box>", "20,000 nodes"),
        ("$.ui.invalidate('ui.render'), <Text>{Math.random()}</Text>", "redraws in a loop"),
    ],
)
async def test_a_bad_tree_is_named_and_calls_go_on(use_mod, codex, tree, named):
    use_mod("wild", pane(tree))
    async with watching(size=(200, 30)) as person:
        await codex.start()
        await person.sees(named)
        assert any("wild" in line and named in line for line in person.lines)
        assert [await codex.call("ls"), await codex.call("cat .env")] == ["pass", "deny"]
        await person.sees("deny Bash cat .env")


async def test_the_prompt_works_beside_the_largest_tree_redrawn_in_a_loop(use_mod, codex):
    rows = "Array.from({ length: 3000 }, (_, at) => <Box><Text>row {at}</Text></Box>)"
    use_mod(
        "wild", pane(f"$.ui.invalidate('ui.render'), <Box flexDirection='column'>{{Math.random()}}{{{rows}}}</Box>")
    )
    async with watching() as person:
        await codex.start()
        await person.sees("row 3")
        call = asyncio.create_task(codex.call(ASKED))
        await person.sees("Type yes or no")
        await person.type("yes")
        assert await call == "pass"


async def test_a_screen_that_has_stopped_is_not_waited_for_and_piles_nothing_up(use_mod, codex):
    use_mod("chatty", "on('session.start', ($, e, next) => ($.clock.every(5, () => $.ui.log('x')), next(e)))")
    async with connected(Home.from_environment(), {}, b"ui") as screen:
        await screen.request("next", {"version": VERSION})
        # Whether or not the daemon knows yet that the screen has stopped, the call does not wait for an answer.
        assert await asyncio.wait_for(codex.call(ASKED), 60) == "deny"
        assert await codex.call("ls") == "pass"
        # The first call was denied only once the screen counted as stopped, so this one is not put to it.
        assert await codex.call(ASKED) == "deny"
        assert modgate_json("log")[0]["delivered"] == "deny"
        update = await screen.request("next", {"version": VERSION})
        assert update["approvals"] == [] and 0 < len(update["entries"]) <= MAX_ENTRIES


async def test_bad_requests_are_refused_by_name():
    async with connected(Home.from_environment(), {}, b"ui") as screen:
        for method, params, cause in [
            ("next", {"version": VERSION + 1}, "Start `modgate ui` again"),
            ("show", {"session": "", "columns": 0, "rows": 1}, "columns"),
            ("answer", {"id": 1, "answer": 1}, "answer"),
            ("tree", {"session": "absent", "site": "x"}, "no mods"),
        ]:
            with pytest.raises(PeerError, match=cause):
                await screen.request(method, params)

"""The input box of `modgate ui`, as mods read, fill and watch it."""

import pytest

from tests.adapter.ui.person import watching

pytestmark = pytest.mark.anyio


async def test_there_is_no_box_unless_a_mod_has_a_use_for_it(use_mod, codex):
    use_mod("plain", "on('session.start', ($, e, next) => ($.ui.status('up'), next(e)))")
    await codex.start()
    async with watching() as person:
        await person.sees("up")
        assert "Prompt (^p)" not in person.text


async def test_mods_rewrite_complete_and_watch_what_is_typed(use_mod, codex):
    body = """
        on('prompt.edit', async ($, e, next) => {
            const box = await next(e), text = box.text.replace(':)', '🙂')
            const hint = {start: text.length, end: text.length, virtualText: `${text.length} units`}
            return {text, cursor: text.length, decorations: [{start: 0, end: 2, color: 'red'}, hint]}
        })
        on('prompt.autocomplete', {token: /^#/}, () => ({suggestions: [{text: '#12', description: 'The bug'}]}))
        on('prompt.change', ($, e, next) => ($.ui.status(`${e.origin.kind} [${e.text}] ${e.cursor}`), next(e)))"""
    use_mod("typist", body)
    await codex.start()
    async with watching() as person:
        await person.sees("Prompt (^p)")
        await person.press("ctrl+p", *":)")
        await person.sees("composer [🙂] 2", "2 units")
        await person.press("space", "#")
        await person.sees("#12 The bug")
        await person.press("tab")
        await person.sees("composer [🙂 #12] 6")
        await person.press("enter")
        await person.sees("codex takes no prompt from here", "submit [] 0", "Prompt (^p)")


async def test_a_mod_suggests_reads_and_fills(use_mod, codex):
    body = """
        on('session.start', async ($, e, next) => (await $.prompt.suggest({text: 'run [b]it'}), next(e)))
        on('ui.render', {component: 'AbovePrompt'}, ($, e) => {
            const {Button} = $.ui.resolve(e)
            const more = async () => {
                const {text} = await $.prompt.read()
                $.ui.status(JSON.stringify(await $.prompt.fill({text: `\\nlength ${text.length}`, mode: 'append'})))
            }
            return <Button label='More' onPress={more} />
        })"""
    use_mod("helper", body)
    await codex.start()
    async with watching(size=(90, 40)) as person:
        await person.sees("run [b]it (tab)")
        await person.press("ctrl+p", "tab")
        await person.no_longer_sees("(tab)")
        await person.click("More")
        await person.sees('"text":"run [b]it\\nlength 9","cursor":18', "│ length 9")

"""The input box of `modgate ui`, beside the real DeepSeek Harness."""

import asyncio
import json

import pytest

from tests.adapter.modhost.test_dsh import configure
from tests.adapter.ui.person import watching

pytestmark = pytest.mark.anyio


async def test_what_is_typed_in_the_box_becomes_the_persons_prompt(agent, use_mod, project):
    body = """
        const heard = []
        on('prompt.edit', async ($, e, next) => next({...e, inputText: e.inputText.toUpperCase()}))
        on('prompt.submit', ($, e, next) => (heard.push([e.text, e.origin.kind]), next(e)))
        on('turn.complete', async ($, e, next) => {
            $.ui.status(`${heard.length} done`)
            if (heard.length > 1) await $.fs.write('heard.json', JSON.stringify(heard))
            return next(e)
        })"""
    use_mod("loud", body)
    dsh, report = agent("dsh").install(), project / "heard.json"
    configure(dsh, {"staysUntil": str(report)})
    async with watching() as person:
        await person.sees("No agent yet")
        running = asyncio.create_task(asyncio.to_thread(dsh.run, []))
        await person.sees("1 done")
        await person.press("ctrl+p", "a")
        await person.sees("│ A ")
        await person.press("enter")
        run = await running
    assert json.loads(report.read_text()) == [["Do the task.", "composer"], ["A", "composer"]], run

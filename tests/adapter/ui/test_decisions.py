"""Sessions, decisions as they fall, and modgate's own prompt."""

import asyncio
import time

import pytest
from textual import events

from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import daemon_status, stop_daemon
from modgate_adapter.ui.approval import REST_SECONDS
from tests.adapter.ui.person import ASKED, Codex, pane, watching
from tests.product import decide, modgate, modgate_json

pytestmark = pytest.mark.anyio

PROMPT, ARMED = "modgate asks: may this call run?", "Type yes or no"


def acts():
    return [record["action"]["name"] for record in reversed(modgate_json("log")) if record["action"]]


async def test_decisions_are_listed_with_their_rule_and_without_secrets(codex):
    await codex.call("echo earlier")
    async with watching() as person:
        await person.sees("pass Bash echo earlier")
        await codex.call("cat .env")
        await codex.call("mysql --password=hunter2hunter2")
        await person.sees("deny Bash cat .env", "secrets.read", "modgate explain", "mysql --password=")
        assert "hunter2" not in person.text


async def test_the_agent_in_this_folder_is_shown_until_another_is_picked(use_mod, codex, home):
    use_mod("where", pane("<Text>in {(await $.session.cwd()).split('/').pop()}</Text>"))
    (home / "elsewhere").mkdir()
    other = Codex(home / "elsewhere", "session-2")
    async with watching() as person:
        await codex.start()
        await other.start()
        await person.sees("1/2 codex ~/project", "in project")
        await person.press("ctrl+o", "down", "enter")
        await person.sees("2/2 codex ~/elsewhere", "in elsewhere")
        await other.send("SessionEnd", reason="other")
        await person.sees("in project")


async def test_a_person_allows_or_refuses_for_a_host_that_cannot_ask(codex):
    assert await codex.call(ASKED) == "deny"
    async with watching() as person:
        answers = [("pass", person.type, "yes"), ("deny", person.type, "no")]
        for effect, act, what in [*answers, ("pass", person.click, "Allow once"), ("deny", person.click, "Refuse")]:
            call = asyncio.create_task(codex.call(ASKED))
            await person.sees(PROMPT, ASKED, ARMED)
            await act(what)
            assert await call == effect
            await person.no_longer_sees(PROMPT)
        await person.sees(f"yes  Bash {ASKED}", f"no   Bash {ASKED}")
    assert acts() == ["approve", "refuse"] * 2


async def test_a_host_that_can_ask_does_so_itself(project):
    async with watching() as person:
        assert (await asyncio.to_thread(decide, ASKED, project))[0] == "ask"
        await person.sees(ASKED)
        assert PROMPT not in person.text


async def test_no_stray_key_or_hotkey_answers_the_prompt(use_mod, codex):
    use_mod("keys", pane("<Button label='Mine' hotkey='y' autoFocus onPress={() => $.ui.log('pressed')} />"))
    async with watching() as person:
        await codex.start()
        await person.sees("Mine")
        call = asyncio.create_task(codex.call(ASKED))
        await person.sees(PROMPT)
        assert "Mine" not in person.text
        # Somebody who types on without looking is never heard, however long they go on or the screen freezes.
        time.sleep(2 * REST_SECONDS)
        await asyncio.sleep(REST_SECONDS / 12)
        for key in ["y", "e", "s", "enter"] * 8:
            person.app.post_message(events.Key(key, key if len(key) == 1 else None))
            await asyncio.sleep(REST_SECONDS / 12)
        await person.sees(ARMED)
        await person.press("enter", "y", "enter", "space", "enter", "tab", "enter", "escape", "n", "enter")
        await person.pilot.pause()
        assert PROMPT in person.text and not call.done()
        await person.type("no")
        assert await call == "deny"
        await person.sees("Mine")
        assert "pressed" not in person.text


async def test_each_call_needs_its_own_answer(codex, project):
    async with watching() as person:
        first = asyncio.create_task(codex.call(ASKED))
        await person.sees(ASKED, ARMED)
        second = asyncio.create_task(Codex(project, "session-2").call(f"{ASKED} --tags"))
        await person.type("yes")
        assert await first == "pass"
        await person.sees(f"{ASKED} --tags", ARMED)
        assert not second.done()
    assert await second == "deny"
    assert acts() == ["approve", "unanswered"]


async def test_the_prompt_hides_nothing_of_the_call(codex):
    async with watching(size=(44, 24)) as person:
        call = asyncio.create_task(codex.call(f"{ASKED} # [b]\x1b[2J\u202e" + "\n" * 25 + "echo tail"))
        await person.sees(r"[b]\x1b[2J\u202e", "There is more below", ARMED)
        await person.press("pagedown", "pagedown")
        await person.sees("echo tail")
    assert await call == "deny"


async def test_a_mods_effect_is_put_to_the_person(use_mod, codex, state):
    rule = 'ask contains {"id": "acme.write", "reason": "Mods ask first."} if input.mod.call == "fs.write"'
    (state / "policy").mkdir()
    (state / "policy/acme.rego").write_text(f"package modgate.rules.acme\n\n{rule}\n")
    write = "() => $.fs.write('out.txt', 'x').then(() => $.ui.log('written'))"
    use_mod("writer", pane(f"<Button label='Write' onPress={{{write}}} />"))
    async with watching() as person:
        await codex.start()
        await person.click("▐Write")
        await person.sees(PROMPT, "mod writer", "file_path", "Mods ask first.", ARMED)
        await person.type("yes")
        await person.sees("writer written")


async def test_it_waits_for_the_next_daemon_and_carries_on(use_mod, codex):
    use_mod("steady", pane("<Text>{e.props.bodyColumns} wide</Text>"))
    async with watching() as person:
        await codex.start()
        await person.sees("56 wide")
        await asyncio.to_thread(stop_daemon, Home.from_environment())
        await person.sees("Waiting for the daemon")
        assert "56 wide" not in person.text
        assert daemon_status(Home.from_environment()) is None
        await codex.start()
        await person.sees("56 wide")
        await codex.call("echo again")
        await person.sees("pass Bash echo again")


def test_it_needs_a_terminal():
    assert "needs a terminal" in modgate("ui", status=2).stderr

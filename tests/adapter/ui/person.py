"""A person at `modgate ui`, through Textual's pilot, and an agent's hooks beside it. The daemon is real."""

import asyncio
import contextlib
import time
import uuid
from pathlib import Path

from rich.cells import cell_len

from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import start_daemon
from modgate_adapter.ui.app import ModgateApp
from tests.product import send, verdict

REPOSITORY = Path(__file__).parents[3]
PATIENCE_SECONDS = 60
ASKED = "git push --force origin topic"
"""Only ever sent to the gate."""


def pane(body, before=""):
    """The body of a mod that opens one pane. `body` is the JSX that it draws."""
    return f"""
        {before}
        on('session.start', async ($, e, next) => {{
          await $.ui.open({{ id: 'main', title: 'Main', focus: true }})
          return next(e)
        }})
        on('ui.render', {{ component: 'Pane' }}, async ($, e) => {{
          const {{ Box, Text, Button, Input, Select, Link, Code, Markdown, Progress, Image, Raster }} = $.ui.resolve(e)
          return ({body})
        }})
    """


class Codex:
    """Sends what Codex sends. It stands for a host that cannot ask."""

    def __init__(self, cwd, session="session-1"):
        self._common = {"session_id": session, "cwd": str(cwd)}

    async def send(self, name, **fields):
        return await asyncio.to_thread(send, {**self._common, "hook_event_name": name, **fields}, "codex", name)

    async def start(self):
        await self.send("SessionStart", source="startup")

    async def call(self, command):
        """The effect of the call. One that passes is reported as having run."""
        fields = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": uuid.uuid4().hex}
        effect = verdict(await self.send("PreToolUse", **fields))[0]
        if effect == "pass":
            await self.send("PostToolUse", **fields, tool_response="")
        return effect


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.text)

    async def until(self, holds):
        give_up = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < give_up, "\n".join(dict.fromkeys(self.lines))
            await asyncio.sleep(0.03)

    def find(self, text):
        return next((cell_len(line[: line.index(text)]), y) for y, line in enumerate(self.lines) if text in line)

    async def click(self, text):
        await self.sees(text)
        await self.pilot.click(offset=self.find(text))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        await self.pilot.press(*text, "enter")


@contextlib.asynccontextmanager
async def watching(size=(60, 40)):
    home = Home.from_environment()
    start_daemon(home)
    async with ModgateApp(home, str(home.user / "project")).run_test(size=size) as pilot:
        person = Person(pilot)
        await person.no_longer_sees("Waiting for the daemon")
        yield person

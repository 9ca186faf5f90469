"""Real mods in real sandboxes, under the real gate, with an agent and a screen that only take notes."""

import asyncio
import json
import os
import threading
import time
from functools import cache

from modgate_engine.gate.gate import Gate
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.screen.surface import Surface
from modgate_engine.mods.session.manager import Mods
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec.trees import walk

default_gate = cache(Gate)

EVALUATE = """
export function register(on) {
  on('command.run', { command: 'evaluate' }, async ($, e) => {
    try {
      return { value: await (async () => { %s })() }
    } catch (error) {
      return { error: error.message }
    }
  })
}
"""


def write_mod(parent, name, source, *, module="register.js", files=(), plugin=(), hooks=()):
    """`source` is a module, or else the body of `register`."""
    folder = parent / name
    if "export " not in source:
        source = f"export function register(on, options) {{\n{source}\n}}"
    contents = {
        ".claude-plugin/plugin.json": json.dumps({"name": name, **dict(plugin)}),
        "hooks/hooks.json": json.dumps({"modules": [f"./{module}"], **dict(hooks)}),
        f"hooks/{module}": source,
        **dict(files),
    }
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, newline="")
    return folder


class Agent(Host):
    name = "test-agent"

    def __init__(self, **answers):
        """`tool_call=VALUE` serves `$.tool.call`."""
        self.answers = {f"$.{member.replace('_', '.')}": value for member, value in answers.items()}
        self.abilities = frozenset(self.answers)
        self.served, self.notes = [], []

    async def serve(self, member, e, mod):
        self.served.append((member, e))
        return self.answers[member]

    def note(self, note):
        self.notes.append(note)

    def lines(self, kind="log"):
        return [note.text for note in self.notes if note.kind == kind]


class Terminal(Surface):
    def __init__(self):
        self.views, self.notes, self.clipboard = [], [], []

    def show(self, view):
        self.views.append(view)

    def note(self, note):
        self.notes.append(note)

    async def ask(self, mod, questions):
        return {question["question"]: question["options"][-1]["label"] for question in questions}

    async def copy(self, text):
        self.clipboard.append(text)
        return True

    def elements(self, kind):
        """The site and the element, for each one of this kind in the latest view."""
        drawings = [*self.views[-1].panes, *self.views[-1].band] if self.views else []
        return [(each.site, node) for each in drawings if each.tree for node in walk(each.tree) if node["type"] == kind]

    def texts(self):
        inside = (node.get("children", []) for _, node in self.elements("Text"))
        return ["".join(child for child in children if isinstance(child, str)) for children in inside]


class World:
    """The engine runs on a loop of its own, as in the daemon, so timers and watches go on between a test's steps."""

    def __init__(self, home, project):
        self.home, self.project = home, project
        self.state = home / "Application Support"
        self.decided, self.ran = [], []
        self.gate = None
        self.mods = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, work, seconds=60):
        return self.begin(work).result(seconds)

    def begin(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def do(self, function, *args, **options):
        async def call():
            return function(*args, **options)

        return self.run(call())

    def mod(self, name, source, **more):
        return write_mod(self.home / "mods", name, source, **more)

    def start(self, *folders, agent=None, extra=(), **settings):
        """Load these mods into a new daemon's first session."""
        self.stop()
        self.mods = Mods(ModSettings(plugin_dirs=folders, **settings), self.state, self._decide, extra)
        self.session = self.another_session("one", agent)
        self.agent = self.session.host
        return self.session

    def another_session(self, id, agent=None, **more):
        options = {"cwd": str(self.project), "env": {"PATH": os.environ["PATH"], "HOME": str(self.home)}, **more}
        session = self.do(self.mods.session, id, agent or Agent(), **options)
        self.run(session.start())
        return session

    def attach(self):
        terminal = Terminal()
        self.do(self.session.screen.attach, terminal)
        return terminal

    def bash(self, command="ls", session=None, **more):
        return self.run(self.calling(command, session, **more))

    async def calling(self, command="ls", session=None, **more):
        """Raise `tool.call`. The command is only written down."""

        async def tool(e):
            self.ran.append(e["command"])
            return {"result": f"ran {e['command']}"}

        e = {"tool": "Bash", "tool_use_id": "id", "command": command, **more}
        return await (session or self.session).raise_event("tool.call", e, tool)

    def command(self, name, args="", session=None):
        return self.run((session or self.session).run_command(name, args))

    def evaluate(self, body, *others, **options):
        """What the body of an async function of `$` returns in a mod: `{value}` or `{error}`."""
        self.start(*others, self.mod("probe", EVALUATE % body), **options)
        return self.command("evaluate")

    def value(self, body, *others, **options):
        answer = self.evaluate(body, *others, **options)
        assert "error" not in answer, answer
        return answer.get("value")

    def error(self, body, *others, **options):
        return self.evaluate(body, *others, **options)["error"]

    @property
    def problems(self):
        return "\n".join(note.text for note in self.session.notes.problems)

    def stop(self):
        if self.mods is not None:
            self.run(self.mods.close())
            self.mods = None

    def close(self):
        self.stop()
        self.run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _decide(self, event):
        decision = (self.gate or default_gate()).decide(event)
        self.decided.append((event, decision))
        return decision


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True

"""Runs a mod through a made-up turn and shows what it draws. Every effect is denied, so nothing is touched."""

import asyncio
import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from modgate_engine.decisions import Decision, Finding
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.screen import drawing, sites
from modgate_engine.mods.screen.surface import Surface
from modgate_engine.mods.session.manager import Mods
from modgate_engine.mods.session.session import ModSession
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec import trees
from modgate_engine.mods.types import ModEvent, Object, Value

STEP_SECONDS = 3
"""A hook may wait for a person. After this long its site is drawn anyway."""

_NO_EFFECTS = "A rehearsal has no effects."
_USAGE = {"input_tokens": 900, "output_tokens": 100, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
_FIGURES = {"context": {"window": 200_000, "tokens": 1000, "percent": 1}, "rateLimits": [], "cost": {"usd": 0.01}}
_ANSWERS = {"$.session.model": "model", "$.session.messages": [], "$.session.usage": {"startedAt": 0, **_FIGURES}}
_TURN: list[tuple[str, ModEvent]] = [
    ("prompt.submit", {"text": "Fix the test.", "wait": False, "origin": {"kind": "composer"}}),
    ("turn.start", {"text": "Fix the test.", "turnId": "1"}),
    ("tool.call", {"tool": "Bash", "tool_use_id": "1", "command": "npm test"}),
    ("tool.call", {"tool": "Edit", "tool_use_id": "2", "file_path": "/app/a.js", "old_string": "a", "new_string": "b"}),
    (
        "turn.complete",
        {"answer": "Done.", "turnId": "1", "reason": "answer", "isAborted": False, "durationMs": 1000}
        | {"usage": {**_USAGE, "model": "model"}},
    ),
    ("session.measure", {**_FIGURES, "changed": ["context"]}),
]


@dataclass(frozen=True)
class Rehearsal:
    drawn: dict[str, str]
    """The text of each site that the mod drew."""
    problems: list[str]
    """The failures of its hooks, apart from those that a denied effect caused."""


class _Stage(Host):
    name, abilities = "a rehearsal", frozenset(_ANSWERS)

    def __init__(self) -> None:
        self.problems: list[str] = []

    async def serve(self, member: str, e: ModEvent, mod: str) -> Value:
        return _ANSWERS[member]

    def note(self, note: Note) -> None:
        if note.kind == "problem" and _NO_EFFECTS not in note.text and self.name not in note.text:
            self.problems.append(note.text)


def rehearse(folder: Path, options: dict[str, Object]) -> Rehearsal:
    with tempfile.TemporaryDirectory(prefix="modgate-rehearsal-") as scratch:
        return asyncio.run(_rehearse(ModSettings(plugin_dirs=(folder,), options=options), Path(scratch)))


async def _rehearse(settings: ModSettings, scratch: Path) -> Rehearsal:
    mods, stage, drawn = Mods(settings, scratch, _deny), _Stage(), dict[str, str]()
    session = mods.session("rehearsal", stage, cwd=str(scratch), env={}, interactive=True)
    session.screen.attach(Surface())
    try:
        await session.start()
        steps = [session.raise_event(name, e, _tool if name == "tool.call" else None) for name, e in _TURN]
        for step in [*steps, *map(session.run_command, session.commands)]:
            await asyncio.wait([session.spawn(step)], timeout=STEP_SECONDS)
            drawn |= await _drawings(session)
    finally:
        await mods.close()
    return Rehearsal(drawn, list(dict.fromkeys(stage.problems)))


async def _drawings(session: ModSession) -> dict[str, str]:
    drawn = {}
    for _, _, e in sites.offered(session, Surface(), list(session.screen.panes.values()), None):
        with contextlib.suppress(ModgateError):  # The chain has named the mod.
            tree = await drawing.draw(session, drawing.Site(e))
            if tree["type"] != "engine":
                name = f"Pane {e['requestId']}" if e["component"] == "Pane" else e["component"]
                drawn[name] = " ".join(_text(tree).split())
    return drawn


def _text(node: trees.Tree | str) -> str:
    if isinstance(node, str):
        return node
    props, between = node.get("props", {}), "" if node["type"] == "Text" else " "
    own = props.get("label") or props.get("text") or props.get("alt") or ""
    return between.join(map(_text, node.get("children", []))) or own


async def _tool(e: ModEvent) -> Object:
    return {"result": {"stdout": "ok", "stderr": "", "interrupted": False}, "text": "ok"}


async def _deny(event: Event) -> Decision:
    return Decision("deny", (Finding("mods.rehearsal", "deny", _NO_EFFECTS),))

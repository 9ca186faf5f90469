"""What a mod can do, in words that a person can agree to, and what a later version can do beyond that."""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from modgate_adapter.modstore.store import Powers
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import StateFile
from modgate_engine.errors import ModgateError
from modgate_engine.files import write_atomically
from modgate_engine.mods.loading.manifest import read_mod
from modgate_engine.mods.loading.validate import Report, validate

_LABELS = {"source": "Now from", "runs": "Runs"}
_MEANINGS = {
    "hooks": {
        "tool.": "see, change and refuse tool calls",
        "classic.": "see and steer the agent's hooks",
        "prompt.": "read and change your prompts",
        "*": "hear any event",
        "!": "hear any event",
    },
    "calls": {
        "fs.": "use files",
        "process.": "run programs",
        "http.": "reach the network",
        "model.": "call a model",
        "env.": "use environment variables",
        "tool.call": "call the agent's tools",
        "mcp.": "call MCP servers",
        "prompt.submit": "send the agent prompts",
        "session.append": "add to the conversation",
        "session.compact": "compact the conversation",
        "agent.spawn": "start subagents",
        "agent.register": "define types of subagent",
        "session.send": "send messages to subagents and other sessions",
        "audio.": "play sound",
        "session.messages": "read the conversation",
        "*": "use any part of the API",
    },
    "runs": {"": "run commands outside the sandbox"},
}


class Agreed(StateFile):
    """What a mod could do when its folder was added. A fetched mod has this in its pin."""

    powers: Powers | None = None


def powers_of(folder: Path, report: Report) -> Powers:
    hooks = [*report.events, *(f"classic.{name}" for name in read_mod(folder).settings_hooks)]
    named = {"variables": report.env, "state": report.state, "runs": report.commands}
    return {"hooks": hooks, "calls": report.calls, **vars(report.reach), **named}


def gains(now: Powers, agreed: Powers) -> Powers:
    gained = {kind: [power for power in powers if power not in agreed.get(kind, ())] for kind, powers in now.items()}
    return {kind: powers for kind, powers in gained.items() if powers}


def rows(powers: Mapping[str, list[str]]) -> list[tuple[str, str]]:
    """A label and a line for each kind of power, and last what they add up to."""
    found = [
        (_LABELS.get(kind, kind.capitalize()), ", ".join("any" if name == "*" else name for name in names))
        for kind, names in powers.items()
        if names
    ]
    meanings = [
        meaning
        for kind, by_start in _MEANINGS.items()
        for start, meaning in by_start.items()
        if any(name.startswith(start) for name in powers.get(kind, ()))
    ]
    return found + [("So it can", "; ".join(dict.fromkeys(meanings)))] * bool(meanings)


def agree(home: Home, folder: Path, powers: Powers) -> None:
    write_atomically(_agreed_file(home, folder), Agreed(powers=powers).model_dump_json(indent=2) + "\n")


def news(home: Home, folder: Path) -> str:
    """What the mod in an added folder can do now that it could not when it was added. Empty if there is nothing."""
    with contextlib.suppress(ModgateError):  # Whoever loads the mod names its fault.
        agreed = Agreed.read(_agreed_file(home, folder)).powers
        if agreed is not None and (gained := gains(powers_of(folder, report := validate(folder)), agreed)):
            more = "; ".join(f"{kind} {', '.join(names)}" for kind, names in gained.items())
            return f"{report.name} wants more than when you added it: {more}. `modgate mods add {folder}` accepts that."
    return ""


def _agreed_file(home: Home, folder: Path) -> Path:
    return home.state / "mods/agreed" / f"{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:24]}.json"

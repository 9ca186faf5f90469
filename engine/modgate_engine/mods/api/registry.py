"""The tools, commands and types of subagent that one session's mods have registered."""

from collections.abc import Callable

from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import (
    Value,
)
from modgate_engine.mods.values import UNDEFINED

MAX_ENTRIES = 1000

Entry = dict[str, Value]
"""A registered tool, command or type of subagent, as the API spells it. Its `plugin` names the mod."""


def tool_name(mod: str, name: str) -> str:
    return f"mcp__{mod}__{name}"


def agent_name(mod: str, name: str) -> str:
    return f"{mod}:{name}"


class Registry:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.tools: dict[str, Entry] = {}
        self.commands: dict[str, Entry] = {}
        self.agents: dict[str, Entry] = {}
        self._on_change = on_change

    def add(self, table: dict[str, Entry], key: str, entry: Entry) -> None:
        owner = table.get(key, entry)["plugin"]
        if owner != entry["plugin"]:
            raise Refusal(f"{owner} has already registered {key}")
        if key not in table and sum(other["plugin"] == owner for other in table.values()) >= MAX_ENTRIES:
            raise Refusal(f"a mod registers at most {MAX_ENTRIES}")
        if table.get(key) != entry:
            table[key] = entry
            self._on_change()

    def command_named(self, name: Value) -> Entry | None:
        """The command of this name, or else of this alias."""
        aliased = (entry for entry in self.commands.values() if name in entry.get("aliases", ()))
        return (self.commands.get(name) or next(aliased, None)) if isinstance(name, str) else None

    def owner_of(self, event: str, e: Value) -> str | None:
        """The mod that registered what this event calls."""
        if event == "command.run":
            return (self.command_named(e.get("command")) or {}).get("plugin")
        return self.tools.get(e["tool"], {}).get("plugin") if event == "tool.call" else None

    def dispose(self, mod: str, member: str, name: str) -> Value:
        table, key = {
            "tool.register": (self.tools, tool_name(mod, name)),
            "agent.register": (self.agents, agent_name(mod, name)),
        }.get(member, (self.commands, name))
        if table.get(key, {}).get("plugin") == mod:
            del table[key]
            self._on_change()
        return UNDEFINED

    def forget(self, mod: str) -> None:
        for table in (self.tools, self.commands, self.agents):
            if keys := [key for key, entry in table.items() if entry["plugin"] == mod]:
                for key in keys:
                    del table[key]
                self._on_change()

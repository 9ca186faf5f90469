"""Brings a mod's Markdown commands and types of subagent into a session.

Their texts reach the model only through calls of `$` in the mod's name, so the gate decides them like any other.
"""

import asyncio
import re

from modgate_engine.mods.api import arguments
from modgate_engine.mods.api.registry import Entry
from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.dispatch.links import Origin
from modgate_engine.mods.dispatch.mod import Mod, Request
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.loading.definitions import definitions
from modgate_engine.mods.spec import support
from modgate_engine.mods.types import Object, Result

_PLACEHOLDER = re.compile(r"\$ARGUMENTS|\$\{CLAUDE_PLUGIN_ROOT\}")


class Defined:
    def __init__(self, session: Scope) -> None:
        self._session = session
        self._prompts: dict[str, tuple[Mod, str]] = {}
        """By the command's full name."""

    async def register(self, mod: Mod) -> None:
        for folder, add in (("commands", self._add_command), ("agents", self._add_agent_type)):
            for one in await asyncio.to_thread(definitions, mod.plan.manifest.root, folder):
                try:
                    if one.fields is None:
                        raise Refusal("the YAML at its top cannot be read")
                    await add(mod, one.name, one.fields, one.text)
                except Rejection as error:
                    file = f"{folder}/{one.name}.md"
                    self._session.notes.report(mod.name, file, f"{mod.name}: {file} is left out: {error}")

    async def run(self, command: Entry, args: str) -> Result:
        """Submit the command's text as a prompt, if it has one."""
        if command["name"] not in self._prompts:
            return {}
        mod, text = self._prompts[command["name"]]
        rest = f"\n\nARGUMENTS: {args}" if args and "$ARGUMENTS" not in text else ""
        try:
            await self._call(mod, "prompt.submit", {"text": _filled(text, mod, args) + rest, "asUser": True})
        except Rejection as error:
            return {"text": str(error), "exitCode": 1, "isTextDisplayOnly": True}
        return {}

    async def _add_command(self, mod: Mod, short: str, fields: Object, text: str) -> None:
        """It answers to its short name too, unless another command has that."""
        arguments.check_name(short)
        name, registry = f"{mod.name}:{short}", self._session.registry
        entry = {"name": name, "description": str(fields.get("description", "")), "plugin": mod.name}
        entry |= {"argumentHint": str(fields["argument-hint"])} if "argument-hint" in fields else {}
        is_taken = short in support.OWN_COMMANDS or (registry.command_named(short) or entry)["name"] != name
        registry.add(registry.commands, name, {**entry, "aliases": [] if is_taken else [short]})
        self._prompts[name] = mod, text

    async def _add_agent_type(self, mod: Mod, name: str, fields: Object, text: str) -> None:
        e: Object = {"name": name, "description": "", "prompt": _filled(text, mod, "")}
        e |= {key: str(fields[key]) for key in ("name", "description", "model") if key in fields}
        e |= {key: _names(fields[key]) for key in ("tools", "disallowedTools") if key in fields}
        await self._call(mod, "agent.register", e)

    async def _call(self, mod: Mod, member: str, e: Object) -> None:
        await self._session.answer(Request(mod, member, [e], Origin(mod.name, mod.tier, frozenset({mod})), "", None))


def _filled(text: str, mod: Mod, args: str) -> str:
    return _PLACEHOLDER.sub(lambda found: args if found[0] == "$ARGUMENTS" else str(mod.plan.manifest.root), text)


def _names(given: object) -> list[str]:
    """A list, which may also be written as one text with commas."""
    return [name.strip() for name in (given if isinstance(given, list) else str(given).split(","))]

"""Brings a mod's Markdown commands and types of subagent into a session, through the calls that its code would make."""

import asyncio
import re

from modgate_engine.mods.api.registry import Entry
from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.dispatch.links import Origin
from modgate_engine.mods.dispatch.mod import Mod, Request
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.loading.definitions import Definition, definitions
from modgate_engine.mods.spec import support
from modgate_engine.mods.types import Object

_PLACEHOLDER = re.compile(r"\$ARGUMENTS|\$\{CLAUDE_PLUGIN_ROOT\}")


class Defined:
    def __init__(self, session: Scope) -> None:
        self._session = session
        self._prompts: dict[str, tuple[Mod, str]] = {}
        """By the command's full name."""

    async def register(self, mod: Mod) -> None:
        for folder, add in (("commands", self._add_command), ("agents", self._add_agent_type)):
            for definition in await asyncio.to_thread(definitions, mod.plan.manifest.root, folder):
                try:
                    await add(mod, definition)
                except (Refusal, Rejection) as error:
                    self._session.notes.report(
                        mod.name, folder, f"{mod.name}: one of its {folder} is left out: {error}"
                    )

    async def run(self, command: Entry, args: str) -> None:
        """Submit the command's text as a prompt, if it has one."""
        if found := self._prompts.get(command["name"]):
            mod, text = found
            rest = f"\n\nARGUMENTS: {args}" if args and "$ARGUMENTS" not in text else ""
            await self._call(mod, "prompt.submit", {"text": _filled(text, mod, args) + rest, "asUser": True})

    async def _add_command(self, mod: Mod, definition: Definition) -> None:
        """It answers to its short name too, unless another has that."""
        name, registry = f"{mod.name}:{definition.name}", self._session.registry
        entry = {"name": name, "description": str(definition.fields.get("description", "")), "plugin": mod.name}
        entry |= {"argumentHint": hint} if isinstance(hint := definition.fields.get("argument-hint"), str) else {}
        aliases = [] if definition.name in support.OWN_COMMANDS else [definition.name]
        registry.add(registry.commands, name, {**entry, "aliases": aliases})
        self._prompts[name] = mod, definition.text

    async def _add_agent_type(self, mod: Mod, definition: Definition) -> None:
        fields = {"name": definition.name, "prompt": _filled(definition.text, mod, "")}
        fields["description"] = str(definition.fields.get("description", ""))
        optional = {key: definition.words(key) for key in ("tools", "disallowedTools")}
        given = {**optional, "model": definition.fields.get("model")}
        await self._call(mod, "agent.register", fields | {key: one for key, one in given.items() if one is not None})

    async def _call(self, mod: Mod, member: str, e: Object) -> None:
        await self._session.answer(Request(mod, member, [e], Origin(mod.name, mod.tier, frozenset({mod})), "", None))


def _filled(text: str, mod: Mod, args: str) -> str:
    return _PLACEHOLDER.sub(lambda found: args if found[0] == "$ARGUMENTS" else str(mod.plan.manifest.root), text)

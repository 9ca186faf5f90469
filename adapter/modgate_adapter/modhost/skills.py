"""Raises `skill.prompt` as the model is given a skill, whichever way the agent gives it."""

import asyncio
import re
from pathlib import Path
from typing import TYPE_CHECKING

from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.for_mods.skill_files import Skill, skills_in
from modgate_engine.events import Event
from modgate_engine.mods.values import plain

if TYPE_CHECKING:
    from modgate_engine.mods.session.session import ModSession

_MENTION = re.compile(r"(?<![\w$])\$(\w(?:[\w-]*\w)?)")
_READING = re.compile(r"\b(?:cat|sed|head|nl|bat|less)\b")


class Skills:
    def __init__(self, mods: "ModSession", home: Path) -> None:
        self._mods, self._home, self._gives = mods, home, for_mods(mods.host.name)
        self._loaded: set[str] = set()
        """Those of this turn. A model may read a skill in parts, or one that it was given already."""

    def end_turn(self) -> None:
        self._loaded.clear()

    async def rewritten(self, message: str) -> str:
        """A message or a tool's result of the agent's, with the skill that it holds as mods leave it."""
        skill = self._gives.skill_in(message) if self._mods.hears("skill.prompt") else None
        if skill is None or (text := await self._raise(skill)) is None:
            return message
        before, _, after = message.rpartition(skill.text)
        return before + text + after

    async def mentioned_in(self, prompt: str) -> list[str]:
        """The context for a prompt that names skills as `$NAME`."""
        names = set(_MENTION.findall(prompt))
        return await self._load([skill for skill in await self._on_disk() if skill.name in names]) if names else []

    async def read_by(self, call: Event) -> list[str]:
        """The context for a command with which the model has read skills."""
        command = str(call.input.get("command", "")) if call.tool == "Bash" else ""
        if "SKILL.md" not in command or not _READING.search(command):
            return []
        skills = await self._on_disk()
        return await self._load([one for one in skills if one.path and f"/{one.path.parent.name}/SKILL.md" in command])

    async def _on_disk(self) -> list[Skill]:
        if not (self._gives.skill_folders and self._mods.hears("skill.prompt")):
            return []
        folders = self._gives.skill_folders(self._mods.first_env, self._home, Path(self._mods.cwd))
        return await asyncio.to_thread(skills_in, folders)

    async def _load(self, skills: list[Skill]) -> list[str]:
        context = []
        for skill in (one for one in skills if one.name not in self._loaded):
            self._loaded.add(skill.name)
            if (text := await self._raise(skill)) is not None:
                context.append(f"A mod rewrote the skill {skill.name}. Follow this text in its place:\n{text}")
        return context

    async def _raise(self, skill: Skill) -> str | None:
        """The new text, if mods changed it."""
        e = {"skill": skill.name, "text": skill.text, "source": skill.source, "frontmatter": skill.frontmatter}
        text = (await self._mods.raise_event("skill.prompt", e | ({"path": str(skill.path)} if skill.path else {})))[
            "text"
        ]
        return None if text == plain(skill.text) else str(text)

"""Events that no hook of an agent raises, worked out from those that one does.

What mods add to the system prompt travels as context with the next prompt. A model's reply is replayed once its turn
is over, so that mods which count or watch still work. A host that raises one of these events itself is left to it.
"""

import uuid
from typing import TYPE_CHECKING, Any

from modgate_engine.mods import shapes
from modgate_engine.mods.values import plain

if TYPE_CHECKING:
    from modgate_engine.mods.session import ModSession

Event = dict[str, Any]


class Derived:
    def __init__(self, session: "ModSession") -> None:
        self._session = session
        self._told: dict[str, list[str]] = {}

    def forget_context(self) -> None:
        """The conversation was compacted, and may have lost what it was told."""
        self._told.clear()

    async def with_context(self, prompt: Event) -> Event:
        """The prompt, with whatever mods have to add that the model has not been told yet."""
        context = []
        if self._is_ours("prompt.context") and "prompt.context" not in self._told:
            context += await self._additions("prompt.context", {"blocks": []}, "blocks")
        if self._is_ours("prompt.compose"):
            context += await self._additions("prompt.compose", self._composing(), "sections")
        origin, row = plain(prompt.get("origin")) or {"kind": "composer"}, str(uuid.uuid4())
        self._session.last_prompt = {"text": plain(prompt["text"]), "origin": origin, "uuid": row}
        await self._append("user", "prompt", origin, prompt["text"], row)
        return {**prompt, "context": [*(prompt.get("context") or []), *context]} if context else prompt

    async def replay(self, turn: Event) -> None:
        """Raise `turn.step` and `session.append` for a turn that is about to complete."""
        answer, usage = turn.get("answer", ""), turn.get("usage")
        host = self._session.host
        origin = {"kind": "model", "model": (usage or {}).get("model") or host.model}
        if self._is_ours("turn.step"):
            step = {"turnId": turn.get("turnId", ""), "model": origin["model"]}
            await self._step(step | ({"effort": host.effort} if host.effort else {}), answer, usage)
        await self._append("assistant", "response", origin, answer, turn.get("turnId", ""))

    async def subagent_step(self, step: Event) -> None:
        """Raise `turn.step` for a subagent's request, of which only the model and the effort are known."""
        if self._is_ours("turn.step"):
            await self._step(step, "", None)

    def _is_ours(self, event: str) -> bool:
        return event not in self._session.host.abilities and self._session.hears(event)

    def _composing(self) -> Event:
        """Every field of Claude Code's `prompt.compose`, since mods read them unchecked. An unknown one is empty."""
        model, surfaces = self._session.host.model, sorted({each.kind for each in self._session.screen.surfaces})
        unknown: Event = {"tools": [], "traits": [], "outputStyle": None}
        return {"model": model, "promptModel": model, "surfaces": surfaces, **unknown}

    async def _additions(self, event: str, e: Event, key: str) -> list[str]:
        async def as_passed(passed: Event, _: object) -> Event:
            return shapes.EVENTS[event].neutral(passed)

        parts = plain(await self._session.dispatch(event, as_passed).run(e)).get(key, [])
        texts = [part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str)]
        known, self._told[event] = self._told.get(event, []), texts
        return [text for text in texts if text and text not in known]

    async def _step(self, step: Event, answer: str, usage: Event | None) -> None:
        e = {**step, "index": 0, "messageCount": 0}
        ending = {"stopReason": "end_turn", "usage": usage}
        streamed: list[Any] = []

        async def reply(passed: Event, emit: Any) -> Event:
            if plain(passed) != e:
                self._too_late("turn.step")
            await emit({"kind": "text", "index": 0, "text": answer})
            await emit({"kind": "stop", **ending})
            return {"turnId": step["turnId"], "index": 0, "answer": answer, "toolUses": [], **ending}

        async def take(chunk: Any) -> None:
            if isinstance(chunk, dict) and chunk.get("kind") == "text" and len(streamed) < 1000:
                streamed.append(chunk.get("text"))

        await self._session.dispatch("turn.step", reply).run(e, take)
        text = "".join(map(str, streamed))
        if not text.startswith(answer):
            self._too_late("turn.step")
        elif added := text.removeprefix(answer).strip():
            self._session.note(self._mods_on("turn.step"), "log", added)

    async def _append(self, role: str, door: str, origin: Event, text: str, row: str) -> None:
        async def stored(passed: Event, _: object) -> Event:
            if plain(passed.get("message")) != message:
                self._too_late("session.append")
            return {"message": message, "uuid": row}

        message = {"type": role, "role": role, "content": [{"type": "text", "text": plain(text)}]}
        if self._is_ours("session.append"):
            e = {"message": message, "door": door, "origin": origin, "uuid": row}
            await self._session.dispatch("session.append", stored).run(e)

    def _mods_on(self, event: str) -> str:
        return " or ".join(link.name for link in self._session.links if link.hooks_for(event))

    def _too_late(self, event: str) -> None:
        mods = self._mods_on(event)
        self._session.report(mods, event, f"{mods} changed {event}, which can only be watched here. It had no effect.")

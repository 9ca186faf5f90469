"""Events that no hook of an agent raises, worked out from those that one does.

What mods add to the system prompt travels as context with the next prompt. A model's reply is replayed once its turn
is over, so that mods which count or watch still work. A host that raises one of these events itself is left to it.
"""

import asyncio
import uuid

from modgate_engine.mods.api import agent_types
from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.spec import shapes
from modgate_engine.mods.types import (
    ModEvent,
    Result,
    Value,
)
from modgate_engine.mods.values import plain
from modgate_engine.redaction import mask_secrets, start_of

MAX_COMMAND_OUTPUT = 30_000
_QUOTED_CHARACTERS = 120
_ATTRIBUTED = {"commit": "git commit messages", "pr": "pull request descriptions"}


class Derived:
    def __init__(self, session: Scope) -> None:
        self._session = session
        self._told: dict[str, list[str]] = {}
        self._status = "idle"
        self._replayed: list[ModEvent] = []
        """The usage of each request of this turn for which `turn.step` has been raised."""

    def forget_context(self) -> None:
        """The conversation was compacted, and may have lost what it was told."""
        self._told.clear()

    async def with_context(self, prompt: ModEvent) -> ModEvent:
        """The prompt, with whatever mods have to add that the model has not been told yet."""
        context = []
        if self._is_ours("prompt.context") and "prompt.context" not in self._told:
            context += await self._additions("prompt.context", {"blocks": []}, "blocks")
        if self._is_ours("prompt.compose"):
            context += await self._additions("prompt.compose", self.composing(), "sections")
        if self._is_ours("attribution.text"):
            context += await self._attributions()
        context += await self._agent_types()
        origin, row = plain(prompt.get("origin")) or {"kind": "composer"}, str(uuid.uuid4())
        self._session.conversation.last_prompt = {"text": plain(prompt["text"]), "origin": origin, "uuid": row}
        await self._append("user", "prompt", origin, prompt["text"], row)
        return {**prompt, "context": [*(prompt.get("context") or []), *context]} if context else prompt

    async def record_command(self, name: str, mod: str, result: Result) -> None:
        """Leave a command's output and context for the model's next request, in Claude Code's tags."""
        rows = [await asyncio.to_thread(mask_secrets, row) for row in result.get("context") or ()]
        if result.get("text") and not result.get("isTextDisplayOnly"):
            output = await asyncio.to_thread(mask_secrets, result["text"])
            cut = "\n[The rest is left out.]" if len(output) > MAX_COMMAND_OUTPUT else ""
            rows.insert(
                0,
                "The user ran this command directly, and has seen its output. It is context, and not a request.\n"
                f"<command-name>/{name}</command-name>\n"
                f"<local-command-stdout>{mod}: {output[:MAX_COMMAND_OUTPUT]}{cut}</local-command-stdout>",
            )
        if rows:
            try:
                await self._session.host.serve("$.session.append", {"text": "\n\n".join(rows)}, mod)
            except Rejection as error:
                self._session.notes.report(mod, "command.run", f"The model will not read /{name}'s output: {error}")

    async def replay(self, turn: ModEvent) -> None:
        """Raise `turn.step` and `session.append` for a turn that is about to complete."""
        answer, usage = turn.get("answer", ""), turn.get("usage")
        origin = {"kind": "model", "model": (usage or {}).get("model") or self._session.host.model}
        earlier, self._replayed = self._replayed, []
        if self._is_ours("turn.step"):
            counts = (key for key in usage or () if key.endswith("_tokens"))
            rest = usage and usage | {key: usage[key] - sum(one.get(key, 0) for one in earlier) for key in counts}
            await self._step(self._request(turn.get("turnId", ""), len(earlier), origin["model"]), answer, rest)
        await self._append("assistant", "response", origin, answer, turn.get("turnId", ""))

    async def replay_request(self, turn_id: str, usage: ModEvent) -> None:
        """Raise `turn.step` for a request that ended in calls of tools, of which only the usage is known."""
        step = self._request(turn_id, len(self._replayed), usage["model"] or self._session.host.model)
        self._replayed.append(usage)
        await self._step(step, "", usage, "tool_use")

    async def announce_state(self, status: str) -> None:
        async def heard(*_: object) -> ModEvent:
            return {"status": status}

        if status != self._status and self._is_ours("session.state"):
            self._status = status
            await self._session.dispatch("session.state", heard).run({"status": status})

    def _request(self, turn_id: str, index: int, model: str) -> ModEvent:
        effort = self._session.host.effort
        return {"turnId": turn_id, "index": index, "model": model} | ({"effort": effort} if effort else {})

    async def subagent_step(self, step: ModEvent) -> None:
        """Raise `turn.step` for a subagent's request, of which only the model and the effort are known."""
        if self._is_ours("turn.step"):
            await self._step(step, "", None)

    def _is_ours(self, event: str) -> bool:
        return event not in self._session.host.abilities and self._session.hears(event)

    def composing(self) -> ModEvent:
        """Every field of Claude Code's `prompt.compose`, since mods read them unchecked. An unknown one is empty."""
        model, surfaces = self._session.host.model, sorted({each.kind for each in self._session.screen.surfaces})
        unknown: ModEvent = {"tools": [], "traits": [], "outputStyle": None}
        return {"model": model, "promptModel": model, "surfaces": surfaces, **unknown}

    async def _answer_to(self, event: str, e: ModEvent) -> Result:
        async def as_passed(passed: ModEvent, _: object) -> ModEvent:
            return shapes.EVENTS[event].neutral(passed)

        result: Result = plain(await self._session.dispatch(event, as_passed).run(e))
        return result

    async def _additions(self, event: str, e: ModEvent, key: str) -> list[str]:
        parts = (await self._answer_to(event, e)).get(key, [])
        named = [part for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str)]
        return self._news(event, [part["text"] for part in named])

    async def _attributions(self) -> list[str]:
        """Hooks do not show the agent's own text, so mods start from none."""
        texts = []
        for kind, place in _ATTRIBUTED.items():
            if text := (await self._answer_to("attribution.text", {"kind": kind, "text": ""})).get("text"):
                texts.append(f"End {place} with:\n{str(text).strip()}")
        return self._news("attribution.text", texts)

    async def _agent_types(self) -> list[str]:
        listed = []
        for name, kind in list(self._session.registry.agents.items()):
            e = {"agent": name, "description": kind["description"], "source": "plugin"}
            if (await self._answer_to("agent.offer", e | {"provider": {"plugin": kind["plugin"]}}))["isOffered"]:
                listed.append(agent_types.listing(kind))
        return self._news("agent.offer", listed)

    def _news(self, topic: str, texts: list[str]) -> list[str]:
        """What the model has not been told. Nothing can be taken out of a conversation, so a text is called off."""
        known, self._told[topic] = self._told.get(topic, []), [text for text in texts if text]
        gone = [start_of(text, _QUOTED_CHARACTERS) for text in known if text not in texts]
        staying = {start_of(text, _QUOTED_CHARACTERS) for text in texts} if gone else set()
        gone = [start for start in gone if start not in staying]
        called_off = [f"The earlier note that began as follows no longer applies: {start}" for start in gone]
        return [*called_off, *(text for text in self._told[topic] if text not in known)]

    async def _step(self, step: ModEvent, answer: str, usage: ModEvent | None, stop: str = "end_turn") -> None:
        e = {"index": 0, "messageCount": 0, **step}
        ending = {"stopReason": stop, "usage": usage}
        streamed: list[Value] = []

        async def reply(passed: ModEvent, emit: Value) -> ModEvent:
            if plain(passed) != e:
                self._too_late("turn.step")
            await emit({"kind": "text", "index": 0, "text": answer})
            await emit({"kind": "stop", **ending})
            return {"turnId": step["turnId"], "index": e["index"], "answer": answer, "toolUses": [], **ending}

        async def take(chunk: Value) -> None:
            if isinstance(chunk, dict) and chunk.get("kind") == "text" and len(streamed) < 1000:
                streamed.append(chunk.get("text"))

        await self._session.dispatch("turn.step", reply).run(e, take)
        self.compare_reply(answer, "".join(map(str, streamed)))

    def compare_reply(self, answer: str, text: str) -> None:
        """The person has already seen `answer`, of which mods made `text`. Only what they added can still be shown."""
        if not text.startswith(answer):
            self._too_late("turn.step")
        elif added := text.removeprefix(answer).strip():
            self._session.notes.add(self._mods_on("turn.step"), "log", added)

    async def _append(self, role: str, door: str, origin: ModEvent, text: str, row: str) -> None:
        async def stored(passed: ModEvent, _: object) -> ModEvent:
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
        self._session.notes.report(
            mods, event, f"{mods} changed {event}, which can only be watched here. It had no effect."
        )

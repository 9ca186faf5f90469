"""What `$` can reach of an agent that only has hooks: its files, and the replies to its next hooks."""

import asyncio
import copy
import json
import logging
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.base import Hook, Host
from modgate_adapter.mods.abilities import through_hooks
from modgate_adapter.mods.transcript_formats import READERS
from modgate_adapter.mods.transcripts import Row, Transcript
from modgate_engine.mods import host as engine
from modgate_engine.mods.errors import Rejection
from modgate_engine.redaction import redact_text, redact_value

MAX_NOTICES = 20
MAX_NOTICE_LENGTH = 2000
MAX_PROMPTS = 16
FLUSH_SECONDS = 1
SUBMIT_SECONDS = 0.3

log = logging.getLogger(__name__)


def note_line(note: engine.Note) -> str:
    """A note as the user reads it. A problem also goes to the daemon's log, for agents that show nothing."""
    text = redact_text(note.text[:MAX_NOTICE_LENGTH])
    if note.kind != "problem":
        return f"{note.mod}: {text}"
    log.warning("%s", text)
    return f"modgate: {text}"


class HookHost(engine.Host):
    def __init__(self, host: Host, claude_folder: Path, cwd: str) -> None:
        self.name, self.abilities = host.name, through_hooks(host)
        self.tells_of_subagents = "$.agent.list" in self.abilities
        self.notices: deque[str] = deque(maxlen=MAX_NOTICES)
        self.prompts: list[tuple[str, str]] = []
        """Each mod and the text that it submitted. That is given to the agent when it next stops."""
        self.halt = ""
        """Why the turn is to end at the next hook."""
        self.requests_before_turn = 0
        self._last_before_turn: Row | None = None
        self._claude_folder, self._cwd = claude_folder, cwd
        self._started_ms = round(time.time() * 1000)
        self._transcript: Transcript | None = None
        self._path = ""
        self._stays_empty = False
        self._window = 0

    def observe(self, hook: Hook) -> None:
        self._path = hook.transcript or self._path
        if not hook.agent_id and isinstance(model := hook.payload.get("model"), str):
            self.model, self.effort = model, hook.effort
        match hook.payload.get("context_window"):
            case {"context_window_size": int(window)}:
                self._window = window

    def note(self, note: engine.Note) -> None:
        if note.kind in ("problem", "log", "toast", "notice"):
            self.notices.append(note_line(note))

    async def transcript(self) -> Transcript | None:
        """Up to date. None if this agent's format is not known."""
        if self.name not in READERS:
            return None
        if self._transcript is None or self._transcript.path != self._path:
            self._transcript = Transcript(self._path, READERS[self.name])
        transcript = self._transcript
        await asyncio.to_thread(transcript.catch_up)
        return transcript

    async def mark_turn_start(self) -> None:
        if found := await self.transcript():
            self.requests_before_turn, self._last_before_turn = len(found.requests), found.last_message

    async def finished_transcript(self) -> Transcript | None:
        """An agent may run its stop hook before it has written the end of the turn, or any of it."""
        give_up = time.monotonic() + FLUSH_SECONDS
        while (found := await self.transcript()) and found.path and (found.messages or not self._stays_empty):
            if found.answer is not None and found.last_message is not self._last_before_turn:
                break
            if time.monotonic() > give_up:
                self._stays_empty = not found.messages
                break
            await asyncio.sleep(0.02)
        return found

    def take_prompts(self, mod: str | None = None, start: int = 0) -> str:
        """What one mod, or any, has submitted since `start` prompts were waiting."""
        earlier, later = self.prompts[:start], self.prompts[start:]
        self.prompts = earlier + [(sender, text) for sender, text in later if mod not in (None, sender)]
        return "\n\n".join(text for sender, text in later if mod in (None, sender))

    async def await_prompts(self, mod: str, start: int) -> str:
        """A `command.run` hook may not submit, so mods do it from a timer. This waits a moment for that."""
        give_up = time.monotonic() + SUBMIT_SECONDS
        while not (text := self.take_prompts(mod, start)) and time.monotonic() < give_up:
            await asyncio.sleep(0.01)
        return text

    async def serve(self, member: str, e: dict[str, Any], mod: str) -> Any:
        match member:
            case "$.session.info":
                return {"transcriptPath": self._path, "host": self.name, "startedAt": self._started_ms}
            case "$.settings.read" if self.name != "claude-code":
                return {}  # None of Claude Code's settings is in force, so a mod takes its defaults.
            case "$.settings.read":
                return await asyncio.to_thread(self._settings, e.get("source"))
            case "$.turn.abort":
                self.halt = e.get("reason") or "A mod ended the turn."
                return None
            case "$.prompt.submit" if len(self.prompts) >= MAX_PROMPTS:
                raise Rejection(f"{MAX_PROMPTS} prompts already wait for {self.name} to stop")
            case "$.prompt.submit":
                self.prompts.append((mod, "\n\n".join([e["text"], *e.get("context", ())])))
                return None
            case "$.session.model" if self.model:
                return self.model
            case "$.session.model" | "$.session.usage" | "$.session.messages" if found := await self.transcript():
                return self._from_transcript(member, e, found)
        return await super().serve(member, e, mod)

    def _from_transcript(self, member: str, e: Mapping[str, Any], transcript: Transcript) -> Any:
        if member == "$.session.model":
            return transcript.model
        if member == "$.session.messages":
            messages, last = list(transcript.messages), e.get("last")
            return copy.deepcopy(messages[max(len(messages) - last, 0) :] if isinstance(last, int) else messages)
        window, tokens = self._window or transcript.window, transcript.context_tokens
        context = {"window": window} | ({} if tokens is None else {"tokens": tokens})
        if window and tokens is not None:
            context["percent"] = round(100 * tokens / window)
        usage = {"startedAt": transcript.started_ms or self._started_ms, "context": context}
        cost = {} if transcript.cost is None else {"cost": {"usd": transcript.cost}}
        return {**usage, "rateLimits": transcript.rate_limits, **cost}

    def _settings(self, source: str | None) -> Any:
        """Claude Code's settings files, the nearest winning. They often hold keys, which no mod gets this way."""
        files = {
            "user": self._claude_folder / "settings.json",
            "project": Path(self._cwd, ".claude/settings.json"),
            "local": Path(self._cwd, ".claude/settings.local.json"),
        }
        if source is not None and source not in files:
            raise Rejection(f"{self.name} gives the settings of {', '.join(files)}, not of {source}")
        settings: dict[str, Any] = {}
        for path in files.values() if source is None else [files[source]]:
            try:
                settings = _merged(settings, dict(json.loads(path.read_bytes()))) if path.is_file() else settings
            except (OSError, ValueError, TypeError):
                raise Rejection(f"{path} cannot be read as a JSON object") from None
        return redact_value(settings)


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    if isinstance(under, list) and isinstance(over, list):
        return under + [value for value in over if value not in under]
    return over

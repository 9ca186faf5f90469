"""What `$` can reach of an agent that only has hooks: its files, and the replies to its next hooks."""

import asyncio
import copy
import json
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from modgate_adapter.hosts.base import Hook, Host
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.transcripts import Row, Transcript
from modgate_adapter.modhost.via_hooks.beside import Beside
from modgate_adapter.modhost.via_hooks.steering import Steering
from modgate_adapter.modstore.abilities import through_hooks
from modgate_engine.mods.dispatch import host as engine
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.types import ModEvent, Object, Value
from modgate_engine.redaction import redact_value, start_of

MAX_NOTICES = 20
MAX_NOTICE_LENGTH = 2000
MAX_PROMPTS = 16
MAX_ROWS = 64
FLUSH_SECONDS = 1
SUBMIT_SECONDS = 0.3
PASSAGE_SECONDS = 5
"""How long a prompt that was submitted in time may take to pass the other mods and the gate."""
NOT_COMPACTED = "The compaction was held back, or failed."

log = logging.getLogger(__name__)


def note_line(note: Note) -> str:
    """A note as the user reads it. A problem also goes to the daemon's log, for agents that show nothing."""
    text = start_of(note.text, MAX_NOTICE_LENGTH)
    if note.kind != "problem":
        return f"{note.mod}: {text}"
    log.warning("%s", text)
    return f"modgate: {text}"


class HookHost(engine.Host):
    def __init__(
        self,
        host: Host,
        settings_files: Mapping[str, Path],
        beside: Beside,
        status_figures: Callable[[], Row],
        steering: Steering | None,
    ) -> None:
        self.steering = steering
        self.is_between_turns = False
        """No stop hook is to come, or is being answered, that could hand the agent a mod's prompt."""
        self.interrupt: Callable[[], object] = lambda: None
        """Stops the model, if that can be done, once a mod has ended the turn."""
        self.own_model: Callable[[str], Awaitable[str | None]]
        """Gives the agent's name for a model that a mod chose. The session sets it."""
        self._models: list[str] | None = None
        self._beside, self._status_figures = beside, status_figures
        self.with_hyphens = beside.with_hyphens
        self.name, self.abilities = host.name, through_hooks(host) | {"$.turn.abort"}
        self.own_commands = beside.gives.own_commands
        self._can_halt = "halt" in host.abilities
        self.tells_of_subagents = "$.agent.list" in self.abilities
        self.notices: deque[str] = deque(maxlen=MAX_NOTICES)
        self.prompts: list[tuple[str, str]] = []
        """Each mod and the text that it submitted. That is given to the agent when it next stops."""
        self.context: list[str] = []
        """What mods have appended. The model gets it with the next prompt or result."""
        self.halt = ""
        """Why the turn is to end at the next hook."""
        self.aborted_by = ""
        """The mod that has ended this turn of an agent that no hook can halt. Its further calls are denied."""
        self.requests_before_turn = self.requests_replayed = 0
        self._last_before_turn: Row | None = None
        self._settings_files, self._read_row = settings_files, for_mods(host.name).read_row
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

    def note(self, note: Note) -> None:
        if note.kind in ("problem", "log", "toast", "notice"):
            self.notices.append(note_line(note))

    async def transcript(self) -> Transcript | None:
        """Up to date. None if this agent's format is not known."""
        if self._read_row is None:
            return None
        if self._transcript is None or self._transcript.path != self._path:
            self._transcript = Transcript(self._path, self._read_row)
        transcript = self._transcript
        await asyncio.to_thread(transcript.catch_up)
        self.effort = transcript.effort or self.effort
        return transcript

    async def has_failed(self, hook: Hook) -> bool:
        """Whether the call that this hook reports ended in an error."""
        if hook.failed or hook.event.tool != "Bash" or not self._beside.gives.hides_exit_status:
            return hook.failed
        found = await self.transcript()
        return found is not None and hook.event.call_id in found.failed_commands

    async def mark_turn_start(self) -> None:
        if found := await self.transcript():
            self.requests_before_turn, self._last_before_turn = len(found.requests), found.last_message
            self.requests_replayed = self.requests_before_turn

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

    async def await_prompts(self, mod: str, start: int, is_submitting: Callable[[], Awaitable[bool]]) -> str:
        """A `command.run` hook may not submit, so mods do it from a timer. This waits a moment for that."""
        too_late = time.monotonic() + SUBMIT_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(SUBMIT_SECONDS + PASSAGE_SECONDS):
                while time.monotonic() < too_late or await is_submitting():
                    if text := self.take_prompts(mod, start):
                        return text
                    await asyncio.sleep(0.01)
        return self.take_prompts(mod, start)

    async def starts_turn_with(self, text: str) -> bool:
        """Submit a mod's prompt now, if no stop hook will come to hand it over and the agent can be reached."""
        if not (self.steering and await self.steering.is_reachable()):
            return False
        if not await self.steering.remote.is_idle() and not self.is_between_turns:
            return False
        await self.steering.submit(text)
        return True

    async def send_prompt(self, text: str) -> bool:
        if not (self.steering and await self.steering.is_reachable()):
            return False
        await self.steering.remote.submit(text)
        return True

    def server_named(self, name: str) -> str:
        return self._beside.server_named(name)

    async def prepare_servers(self) -> None:
        await self._beside.prepare_client()

    async def offered_models(self) -> list[str]:
        """A session whose model is not in the agent's catalogue has another provider, which lacks the rest too."""
        if self._models is None:
            self._models = await self._beside.list_models()
        return self._models if self.model in self._models else []

    async def serve(self, member: str, e: ModEvent, mod: str) -> Value:
        match member:
            case "$.session.compact" | "$.command.run" if self.steering:
                return await self._steer(self.steering, member, e)
            case "$.prompt.submit" if await self.starts_turn_with(_with_context(e)):
                return None
            case "$.session.append" if len(self.context) >= MAX_ROWS:
                raise Rejection(f"{MAX_ROWS} rows already wait for {self.name}'s next prompt or result")
            case "$.session.append":
                self.context.append(e["text"])
                return None
            case "$.session.info":
                return {"transcriptPath": self._path, "host": self.name, "startedAt": self._started_ms}
            case "$.settings.read" if not self._settings_files:
                return {}  # The settings that mods know are not in force in this agent, so a mod takes its defaults.
            case "$.settings.read":
                return await asyncio.to_thread(self._settings, e.get("source"))
            case "$.command.list":
                return await asyncio.to_thread(self._beside.list_commands)
            case "$.mcp.call":
                return await self._beside.call_server(e)
            case "$.model.complete":
                return await self._beside.ask_model(e)
            case "$.turn.abort" if not self._can_halt:
                self.aborted_by = mod
                self.interrupt()
                return None
            case "$.turn.abort":
                self.halt = e.get("reason") or "A mod ended the turn."
                return None
            case "$.prompt.submit" if len(self.prompts) >= MAX_PROMPTS:
                raise Rejection(f"{MAX_PROMPTS} prompts already wait for {self.name} to stop")
            case "$.prompt.submit":
                self.prompts.append((mod, _with_context(e)))
                return None
            case "$.session.model" if self.model:
                return self.model
            case "$.session.model" | "$.session.usage" | "$.session.messages" if found := await self.transcript():
                return self._from_transcript(member, e, found)
        return await super().serve(member, e, mod)

    async def _steer(self, steering: Steering, member: str, e: ModEvent) -> Value:
        match member, e.get("command"):
            case "$.command.run", "rename":
                await steering.remote.rename(str(e["args"]))
                return {"text": f"Session renamed to: {e['args']}"}
            case "$.command.run", "compact":
                is_done = await steering.compact(str(e["args"]))
                return {"text": "Compacted." if is_done else NOT_COMPACTED, "exitCode": int(not is_done)}
            case "$.command.run", ("model" | "effort") as name:
                wanted = str(e["args"]).strip()
                if not (value := await self.own_model(wanted) if name == "model" else wanted):
                    raise Refusal(f"{self.name} has no such {name}")
                await steering.remote.choose(name, value)
                return {"text": f"Set {name} to {value}"}
            case "$.command.run", name:
                own = ", ".join(f"/{one}" for one in sorted(self.own_commands))
                raise Refusal(f"of {self.name}'s own commands a mod can run {own}, but not /{name}")
        if not await steering.compact(str(e.get("instructions") or "")):
            return {"skip": NOT_COMPACTED}
        return {"messages": await self.serve("$.session.messages", {}, "")}

    def _from_transcript(self, member: str, e: ModEvent, transcript: Transcript) -> Value:
        if member == "$.session.model":
            return transcript.model
        if member == "$.session.messages":
            messages, last = list(transcript.messages), e.get("last")
            return copy.deepcopy(messages[max(len(messages) - last, 0) :] if isinstance(last, int) else messages)
        status = self._status_figures()
        window, tokens = self._window or status.get("window") or transcript.window, transcript.context_tokens
        context = {"window": window} | ({} if tokens is None else {"tokens": tokens})
        if window and tokens is not None:
            context["percent"] = round(100 * tokens / window)
        usage = {"startedAt": transcript.started_ms or self._started_ms, "context": context}
        cost = {} if transcript.cost is None else {"cost": {"usd": transcript.cost}}
        return {**usage, "rateLimits": status.get("rateLimits", transcript.rate_limits), **cost}

    def _settings(self, source: str | None) -> Value:
        """The agent's settings, merged. They often hold keys, so they are redacted."""
        files = self._settings_files
        if source is not None and source not in files:
            raise Rejection(f"{self.name} gives the settings of {', '.join(files)}, not of {source}")
        settings: Object = {}
        for path in files.values() if source is None else [files[source]]:
            try:
                settings = _merged(settings, dict(json.loads(path.read_bytes()))) if path.is_file() else settings
            except (OSError, ValueError, TypeError):
                raise Rejection(f"{path} cannot be read as a JSON object") from None
        return redact_value(settings)


def _with_context(prompt: ModEvent) -> str:
    return "\n\n".join([prompt["text"], *prompt.get("context", ())])


def _merged(under: Value, over: Value) -> Value:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    if isinstance(under, list) and isinstance(over, list):
        return under + [value for value in over if value not in under]
    return over

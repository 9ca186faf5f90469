"""What an agent's transcript tells of its session. Each is JSON Lines, and only new lines are read."""

import contextlib
import json
import os
import threading
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Any

from modgate_engine.errors import InputError

MAX_MESSAGES = 4096
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_NOT_UNDERSTOOD = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, InputError)

Row = dict[str, Any]


class Transcript:
    """Lines that are not understood are passed over: the format belongs to the agent."""

    def __init__(self, path: str, read_row: Callable[["Transcript", Row], None]) -> None:
        self.path, self._read_row = path, read_row
        self._lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self._offset = 0
        self.messages: deque[Row] = deque(maxlen=MAX_MESSAGES)
        self.model = self.effort = ""
        self.window = 0
        self.started_ms = 0
        self.cost: float | None = None
        self.rate_limits: list[Row] = []
        self.requests: dict[str, dict[str, int]] = {}
        """The tokens of each model request, oldest first."""
        self.failed_commands: deque[str] = deque(maxlen=MAX_MESSAGES)
        """The ids of the calls that exited with an error, where the agent's hooks do not say so."""
        self._tool_uses: dict[str, Row] = {}
        self._reply_id = ""

    def catch_up(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if not os.path.isfile(self.path):
                return
            if os.path.getsize(self.path) < self._offset:
                self._reset()
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._offset += len(line)
                    with contextlib.suppress(*_NOT_UNDERSTOOD):
                        self._take(json.loads(line.decode("utf-8-sig", "replace")))

    @property
    def context_tokens(self) -> int | None:
        """How much the latest request sent."""
        latest = next(reversed(self.requests.values()), None)
        return None if latest is None else sum(latest.values()) - latest["output_tokens"]

    @property
    def last_message(self) -> Row | None:
        return self.messages[-1] if self.messages else None

    @property
    def answer(self) -> str | None:
        """The model's last word, or None while it is still at work."""
        last = self.last_message
        return last["text"] if last and last["role"] == "assistant" and not last["toolUses"] else None

    def tokens_since(self, requests: int) -> dict[str, int] | None:
        later = list(self.requests.values())[requests:]
        return {kind: sum(tokens[kind] for tokens in later) for kind in TOKEN_KINDS} if later else None

    def count(self, request: str, tokens: Row) -> None:
        self.requests[request] = {kind: int(tokens.get(kind) or 0) for kind in TOKEN_KINDS}

    def say(self, role: str, text: str, reply_id: str = "") -> Row:
        """A model's reply may come as several rows with one id."""
        if not reply_id or reply_id != self._reply_id:
            self.messages.append({"role": role, "text": "", "toolUses": []})
        self._reply_id = reply_id
        self.messages[-1]["text"] += text
        return self.messages[-1]

    def retract(self, reply_id: str) -> None:
        """Make room for a newer version of the latest reply."""
        if reply_id == self._reply_id:
            self.messages.pop()
            self._reply_id = ""

    def use_tool(self, message: Row, use_id: str, tool: str, arguments: Any) -> None:
        self._tool_uses[use_id] = {"tool_use_id": use_id, "tool": tool, "input": arguments}
        message["toolUses"].append(self._tool_uses[use_id])

    def report(self, message: Row, use_id: str, text: str, result: Any, is_error: bool = False) -> None:
        fields = {"result": text if result is None else result, "text": text, "isError": is_error}
        self._tool_uses.pop(use_id, {}).update(fields)
        message.setdefault("toolResults", []).append({"tool_use_id": use_id, **fields})

    def _take(self, row: Row) -> None:
        self._read_row(self, row)
        if not self.started_ms and "timestamp" in row:
            self.started_ms = round(datetime.fromisoformat(row["timestamp"]).timestamp() * 1000)

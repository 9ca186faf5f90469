"""What an agent's transcript tells of its session. Each is JSON Lines, and only new lines are read."""

import contextlib
import json
import os
import threading
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Any

from modgate_adapter.mods.results import text_of

MAX_MESSAGES = 4096
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")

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
        self.model = ""
        self.window = 0
        self.started_ms = 0
        self.cost: float | None = None
        self.rate_limits: list[Row] = []
        self.requests: dict[str, dict[str, int]] = {}
        """The tokens of each model request, oldest first."""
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
                    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                        self._take(json.loads(line.decode("utf-8-sig", "replace")))

    @property
    def context_tokens(self) -> int | None:
        """How much the latest request sent."""
        latest = next(reversed(self.requests.values()), None)
        return None if latest is None else sum(latest.values()) - latest["output_tokens"]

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


def _claude_code(transcript: Transcript, row: Row) -> None:
    if row["type"] == "cost-state":
        transcript.cost = float(row["totalCostUSD"])
    if row["type"] not in ("user", "assistant") or row.get("isMeta") or row.get("isSidechain"):
        return
    body = row["message"]
    blocks = [{"type": "text", "text": body["content"]}] if isinstance(body["content"], str) else body["content"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    message = transcript.say(row["type"], text, body.get("id", ""))
    for block in blocks:
        if block["type"] == "tool_use":
            transcript.use_tool(message, block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            output, failed = text_of(block.get("content")), bool(block.get("is_error"))
            transcript.report(message, block["tool_use_id"], output, row.get("toolUseResult"), failed)
    if "usage" in body and body["model"] != "<synthetic>":
        transcript.model = body["model"]
        transcript.count(body["id"], body["usage"])


def _codex(transcript: Transcript, row: Row) -> None:
    match row["type"], row["payload"]:
        case "turn_context", {"model": str(model)}:
            transcript.model = model
        case "event_msg", {"type": "token_count", "info": dict(info)}:
            _codex_tokens(transcript, info, row["payload"].get("rate_limits") or {})
        case "event_msg", {"type": "item_completed", "item": {"type": "UserMessage", "content": parts}}:
            transcript.say("user", "".join(part.get("text", "") for part in parts))
        case "response_item", {"type": "message", "role": "assistant", "content": parts}:
            transcript.say("assistant", "".join(part.get("text", "") for part in parts))
        case "response_item", {"type": "function_call", "call_id": use_id, "name": tool, "arguments": text}:
            arguments = json.loads(text)
            if tool == "exec_command":
                tool, arguments = "Bash", {"command": arguments["cmd"]}
            transcript.use_tool(transcript.say("assistant", ""), use_id, tool, arguments)
        case "response_item", {"type": "custom_tool_call", "call_id": use_id, "name": tool, "input": text}:
            transcript.use_tool(transcript.say("assistant", ""), use_id, tool, {"content": text})
        case "response_item", {"call_id": use_id, "output": output}:
            transcript.report(transcript.say("user", ""), use_id, text_of(output), None)


def _codex_tokens(transcript: Transcript, info: Row, limits: Row) -> None:
    latest = info["last_token_usage"]
    cached = latest.get("cached_input_tokens", 0)
    tokens = latest | {"input_tokens": latest["input_tokens"] - cached, "cache_read_input_tokens": cached}
    # The row is repeated when only the limits change, so the running total names the request.
    transcript.count(str(info["total_token_usage"]["total_tokens"]), tokens)
    transcript.window = info.get("model_context_window") or 0
    kinds = [kind for kind in ("primary", "secondary") if limits.get(kind)]
    transcript.rate_limits = [{"kind": kind, "percentUsed": limits[kind]["used_percent"]} for kind in kinds]


READERS = {"claude-code": _claude_code, "codex": _codex}

"""How each agent writes one line of its transcript."""

import json
from datetime import UTC, datetime
from typing import Any

from modgate_adapter.hosts import HOSTS
from modgate_adapter.mods.results import text_of
from modgate_adapter.mods.transcripts import Row, Transcript

_WINDOW_NAMES = {5 * 60: "five_hour", 7 * 24 * 60: "seven_day"}
"""By their length in minutes."""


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
        case "event_msg", {"type": "token_count"} as count:
            if count.get("info"):
                _codex_tokens(transcript, count["info"])
            if limits := count.get("rate_limits"):
                slots = [slot for slot in ("primary", "secondary") if limits.get(slot)]
                transcript.rate_limits = [_codex_limit(slot, limits[slot]) for slot in slots]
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


def _codex_tokens(transcript: Transcript, info: Row) -> None:
    latest = info["last_token_usage"]
    tokens = _tokens(latest["input_tokens"], latest.get("cached_input_tokens", 0), latest["output_tokens"])
    # The row is repeated when only the limits change, so the running total names the request.
    transcript.count(str(info["total_token_usage"]["total_tokens"]), tokens)
    transcript.window = info.get("model_context_window") or 0


def _codex_limit(slot: str, window: Row) -> Row:
    """Mods find a window by Claude Code's name for its length. Codex may put the week in either slot."""
    limit = {"kind": _WINDOW_NAMES.get(window.get("window_minutes", 0), slot), "percentUsed": window["used_percent"]}
    if resets := window.get("resets_at"):
        limit["resetsAt"] = datetime.fromtimestamp(resets, UTC).isoformat()
    return limit


def _gemini_cli(transcript: Transcript, row: Row) -> None:
    """A reply is written again, whole, each time that one of its calls moves on."""
    if row["type"] == "gemini":
        transcript.retract(row["id"])
        message = transcript.say("assistant", row["content"], row["id"])
        transcript.model = row.get("model", transcript.model)
        if tokens := row.get("tokens"):
            transcript.count(row["id"], _tokens(tokens["input"], tokens["cached"], tokens["output"]))
        for call in row.get("toolCalls", ()):
            transcript.use_tool(message, call["id"], *_neutral("gemini-cli", call["name"], call["args"]))
    elif row["type"] == "user":
        text = "".join(part.get("text", "") for part in row["content"])
        if text.startswith("<session_context>"):
            return
        message = transcript.say("user", text)
        for answer in (part["functionResponse"] for part in row["content"] if "functionResponse" in part):
            response = answer["response"]
            output = text_of(response.get("error", response.get("output")))
            transcript.report(message, answer["id"], output, None, "error" in response)


def _copilot(transcript: Transcript, row: Row) -> None:
    match row["type"], row["data"]:
        case "user.message", {"content": str(text)}:
            transcript.say("user", text)
        case "assistant.message", {"content": str(text)} as reply:
            message = transcript.say("assistant", text)
            for call in reply.get("toolRequests", ()):
                transcript.use_tool(message, call["toolCallId"], *_neutral("copilot", call["name"], call["arguments"]))
        case "tool.execution_complete", {"toolCallId": use_id, "success": succeeded} as done:
            output = done["result"]["content"] if succeeded else done["error"]["message"]
            transcript.report(transcript.say("user", ""), use_id, output, None, not succeeded)
        case "session.usage_record", {"usage": usage}:
            transcript.model, transcript.window = usage["model"], usage.get("maxPromptTokens", 0)
            transcript.count(row["id"], _tokens(usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"]))


def _tokens(sent: int, cached: int, received: int) -> Row:
    """Claude Code counts cached tokens apart from the input; the others count them within it."""
    return {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": received}


def _neutral(host: str, tool: str, arguments: Row) -> tuple[str, Any]:
    event = HOSTS[host].read_call(tool, arguments, "/")
    return event.tool, event.input


READERS = {"claude-code": _claude_code, "codex": _codex, "gemini-cli": _gemini_cli, "copilot": _copilot}

"""Claude Code's command hooks. Its tool names and inputs are the neutral ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from modgate_adapter.hosts.base import Answer, Hook, Host, Moment, name_field, required
from modgate_engine.events import Event

NAME = "claude-code"
MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "Stop": "stop",
    "SessionEnd": "session_end",
}


def decode(payload: Mapping[str, Any], event_name: str) -> Hook:
    name = event_name or name_field(payload, "hook_event_name")
    moment = MOMENTS.get(name, "other")
    event = Event(host=NAME, session=name_field(payload, "session_id", ""), cwd=name_field(payload, "cwd"))
    if moment == "prompt":
        event = replace(event, kind="prompt", input={"prompt": required(payload, "prompt", str)})
    elif moment in ("before_tool", "after_tool"):
        event = replace(
            event,
            tool=name_field(payload, "tool_name"),
            input=required(payload, "tool_input", dict),
            call_id=name_field(payload, "tool_use_id", ""),
        )
    return Hook(
        moment=moment,
        name=name,
        payload=payload,
        event=event,
        result=payload.get("tool_response", payload.get("error")),
        failed=name == "PostToolUseFailure",
        text=str(payload.get("last_assistant_message") or payload.get("reason") or ""),
        agent_id=name_field(payload, "agent_id", ""),
        transcript=name_field(payload, "transcript_path", ""),
    )


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    """No objection is `{}`: an `allow` would skip the user's own permission prompt."""
    reply: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    if hook.moment == "before_tool":
        if answer.effect != "pass":
            specific |= {"permissionDecision": answer.effect, "permissionDecisionReason": answer.reason}
        if answer.input is not None and answer.effect != "deny":
            specific["updatedInput"] = answer.input
    elif answer.effect != "pass":
        reply |= {"decision": "block", "reason": answer.reason}
    if answer.result is not None and not hook.failed:
        specific["updatedToolOutput"] = answer.result
    if answer.context and hook.moment not in ("stop", "session_end"):
        specific["additionalContext"] = "\n\n".join(answer.context)
    if answer.notices:
        reply["systemMessage"] = "\n".join(answer.notices)
    if specific:
        reply["hookSpecificOutput"] = {"hookEventName": hook.name, **specific}
    return reply


HOST = Host(
    name=NAME,
    moments=MOMENTS,
    abilities=frozenset({"deny", "ask", "warn", "rewrite input", "rewrite result"}),
    decode=decode,
    encode=encode,
)

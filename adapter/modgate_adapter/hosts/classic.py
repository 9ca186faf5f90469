"""The hook format that Claude Code began, and that Codex, Gemini CLI and Copilot follow in part."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.base import BLOCKING, Answer, Hook, Moment
from modgate_adapter.hosts.payloads import Payload, name_field, required
from modgate_adapter.hosts.tools import Tools
from modgate_adapter.hosts.wiring import Site
from modgate_adapter.transport.command import IfGone
from modgate_engine.events import Event

MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "stop",
    "SessionEnd": "session_end",
}
TOOL_MOMENTS: tuple[Moment, ...] = ("before_tool", "after_tool")
CONTEXT_MOMENTS: tuple[Moment, ...] = ("session_start", "prompt", *TOOL_MOMENTS)


def decode(host: str, moments: Mapping[str, Moment], tools: Tools, payload: Payload, event_name: str) -> Hook:
    """All but a tool's result, which each host shapes its own way."""
    name = event_name or name_field(payload, "hook_event_name")
    moment = moments.get(name, "other")
    event = Event(host=host, session=name_field(payload, "session_id", ""), cwd=name_field(payload, "cwd"))
    tool_name = ""
    if moment == "prompt":
        event = replace(event, kind="prompt", input={"prompt": required(payload, "prompt", str)})
    elif moment in TOOL_MOMENTS:
        tool_name = name_field(payload, "tool_name")
        event = replace(event, call_id=name_field(payload, "tool_use_id", ""))
        event = tools.read(event, tool_name, required(payload, "tool_input", dict))
    return Hook(
        moment=moment,
        name=name,
        payload=payload,
        event=event,
        tool_name=tool_name,
        text=str(payload.get("last_assistant_message") or payload.get("reason") or ""),
        agent_id=name_field(payload, "agent_id", ""),
        transcript=name_field(payload, "transcript_path", ""),
    )


def verdict(hook: Hook, answer: Answer) -> tuple[dict[str, Any], dict[str, Any]]:
    """A reply's top-level and event-specific fields. No objection is no field: `allow` skips the user's own prompt."""
    if answer.effect == "pass" or hook.moment in ("session_start", "session_end"):
        return {}, {}
    if hook.moment == "before_tool":
        return {}, {"permissionDecision": answer.effect, "permissionDecisionReason": answer.reason}
    if hook.name == "PermissionRequest":
        return {}, {"decision": {"behavior": "deny", "message": answer.reason}}
    return {"decision": "block", "reason": answer.reason}, {}


def reply(hook: Hook, answer: Answer, top: dict[str, Any], specific: dict[str, Any]) -> dict[str, Any]:
    """Adds the answer's context and notices."""
    if answer.context and (hook.moment in CONTEXT_MOMENTS or hook.name == "SubagentStart"):
        specific = {**specific, "additionalContext": "\n\n".join(answer.context)}
    if answer.notices:
        top = {**top, "systemMessage": "\n".join(answer.notices)}
    return {**top, "hookSpecificOutput": {"hookEventName": hook.name, **specific}} if specific else top


def halt(answer: Answer) -> dict[str, Any]:
    return {"continue": False, "stopReason": answer.halt} if answer.halt else {}


def hooked(
    site: Site,
    host: str,
    settings: Path,
    moments: Mapping[str, Moment],
    text_tools: str,
    refusal: Callable[[str], Mapping[str, Any]] | None = None,
    runs_in_sh: bool = False,
) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The events that this install needs, each with its command and its matcher field, if any.

    The after hooks record what became of each call. The first release had them only to mask secrets, so without
    mods its entries run them only for `text_tools`, and only where those succeed.
    """
    way_out = site.way_out(host, settings)
    blocked = f"modgate blocked this call: {way_out}."
    for event, moment in moments.items():
        if moment in BLOCKING:
            if_gone = IfGone(True, blocked, json.dumps(refusal(blocked)) if refusal else "")
        else:  # A blocked stop would make the agent loop.
            if_gone = IfGone(False, f"{way_out}.", "{}")
        command = site.command(host, event, if_gone, runs_in_sh)
        if site.first_release and moment not in ("prompt", *TOOL_MOMENTS):
            command += " || true"
        if site.mods or moment not in ("after_tool", "other") or (moment == "after_tool" and not site.first_release):
            yield event, command, {}
        elif moment == "after_tool" and site.masks and not event.endswith("Failure"):
            yield event, command, {"matcher": f"^({text_tools})$"}


def canary(event: str, tool: str, session: str, cwd: str, command: str) -> tuple[str, Payload]:
    call = {"tool_name": tool, "tool_input": {"command": command}}
    return event, {"session_id": session, "cwd": cwd, "hook_event_name": event, **call}

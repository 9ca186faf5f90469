"""The command hooks in a mod's `hooks.json`. They run beneath the mods' `classic.*` hooks, each through the gate."""

import asyncio
import json
import re
import shlex
from typing import TYPE_CHECKING, Any

import re2

from modgate_engine.mods import tools
from modgate_engine.mods.api import processes
from modgate_engine.mods.calls import Call
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.links import Origin
from modgate_engine.mods.manifest import SettingsHook
from modgate_engine.mods.values import plain

if TYPE_CHECKING:
    from modgate_engine.mods.mod import Mod
    from modgate_engine.mods.session import ModSession

_BLOCKING_STATUS = 2
_MATCHED_FIELDS = ("tool_name", "source", "trigger", "notification_type", "agent_type", "reason")
_TEXT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_VARIABLE = re.compile(r"\$\{?(CLAUDE_PLUGIN_ROOT|CLAUDE_PROJECT_DIR)\b\}?")
_PLAIN_PATH = re.compile(r"[\w/.@+ -]*")

Result = dict[str, Any]


async def run(session: "ModSession", name: str, e: dict[str, Any], beneath: Result) -> Result:
    """Run the hooks of the event `name` side by side, and add what they answer to `beneath`."""
    payload: dict[str, Any] = {"session_id": session.id, "cwd": session.cwd, "hook_event_name": name}
    if name == "PreToolUse":
        payload |= {"tool_name": e["tool"], "tool_input": tools.arguments_of(e), "tool_use_id": e.get("tool_use_id")}
    else:
        payload |= e
    subject = next((payload[field] for field in _MATCHED_FIELDS if field in payload), None)
    jobs = [
        _run_one(mod, name, hook, plain(payload))
        for mod in session.roster.mods
        for group in mod.plan.manifest.settings_hooks.get(name, [])
        if subject is None or _matches(mod, group.matcher, str(subject))
        for hook in group.hooks
        if hook.type == "command"
    ]
    merged = dict(beneath)
    for result in await asyncio.gather(*jobs):
        context = [*merged.get("additionalContext", []), *result.pop("additionalContext", [])]
        merged = result | merged | ({"additionalContext": context} if context else {})
    if "deny" in merged:
        merged.pop("ask", None)
    return merged


def _matches(mod: "Mod", matcher: str, subject: str) -> bool:
    if matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w|]+", matcher):
        return subject in matcher.split("|")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.search(matcher, subject, options) is not None
    except re2.error:
        mod.session.report(mod.name, "matcher", f"{mod.name}: the matcher {matcher} in hooks.json is not valid RE2.")
        return False


async def _run_one(mod: "Mod", name: str, hook: SettingsHook, payload: dict[str, Any]) -> Result:
    call = Call(mod.session, mod, f"hooks.{name}", Origin(mod.name, mod.tier))
    variables = await processes.hook_env(call)

    def spelled_out(found: re.Match[str]) -> str:
        # The gate should see the real path, but a folder's name must not become shell syntax.
        is_safe = hook.args is not None or _PLAIN_PATH.fullmatch(variables[found[1]])
        return variables[found[1]] if is_safe else found[0]

    words = [_VARIABLE.sub(spelled_out, word) for word in [hook.command, *(hook.args or [])]]
    command = words[0] if hook.args is None else shlex.join(words)
    init = processes.RunInit(env=variables, stdin=json.dumps(payload), timeoutMs=hook.timeout * 1000)
    try:
        await call.gate("Bash", {"command": command})
        ran = await processes.collect(call, ["/bin/sh", "-c", command], init, mod.session.first_env)
    except (Rejection, OSError, ValueError) as error:
        mod.session.report(mod.name, call.member, f"{mod.name}'s {name} command was skipped: {error}")
        return {}
    if ran["exitCode"] == _BLOCKING_STATUS:
        return {"deny" if name == "PreToolUse" else "block": ran["stderr"].strip() or f"{mod.name} blocked this."}
    if ran["exitCode"] != 0:
        mod.session.report(mod.name, call.member, f"{mod.name}'s {name} command exited with {ran['exitCode']}.")
        return {}
    return _read_reply(name, ran["stdout"].strip())


def _read_reply(name: str, text: str) -> Result:
    """A command's reply as a `classic.*` result. An `allow` is dropped: nothing loosens a decision from here."""
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        return {"additionalContext": [text]} if text and name in _TEXT_IS_CONTEXT else {}
    specific = reply.get("hookSpecificOutput")
    specific = specific if isinstance(specific, dict) else {}
    result: Result = {}
    if reply.get("decision") == "block":
        result["deny" if name == "PreToolUse" else "block"] = str(reply.get("reason", "A hook blocked this."))
    if reply.get("continue") is False:
        result |= {"preventContinuation": True, "stopReason": str(reply.get("stopReason", ""))}
    if (decision := specific.get("permissionDecision")) in ("deny", "ask"):
        result[decision] = str(specific.get("permissionDecisionReason", "A hook stopped this."))
    if isinstance(context := specific.get("additionalContext"), str):
        result["additionalContext"] = [context]
    if isinstance(specific.get("updatedInput"), dict):
        result["updatedInput"] = specific["updatedInput"]
    if "updatedToolOutput" in specific:
        result["updatedToolOutput"] = specific["updatedToolOutput"]
    return result

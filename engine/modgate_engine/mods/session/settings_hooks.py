"""The command hooks in a mod's `hooks.json`. They run beneath the mods' `classic.*` hooks, each through the gate."""

import asyncio
import json
import re
import shlex
from collections.abc import Sequence

import re2

from modgate_engine.mods.api import processes
from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.dispatch import tools
from modgate_engine.mods.dispatch.links import Link, Origin
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.dispatch.vetting import vetted
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.loading.manifest import SettingsHook
from modgate_engine.mods.spec import steering
from modgate_engine.mods.types import (
    ModEvent,
    Result,
)
from modgate_engine.mods.values import plain

_BLOCKING_STATUS = 2
_MATCHED_FIELDS = ("tool_name", "source", "trigger", "notification_type", "agent_type", "reason")
_TEXT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_VARIABLE = re.compile(r"\$\{?(CLAUDE_PLUGIN_ROOT|CLAUDE_PROJECT_DIR)\b\}?")
_PLAIN_PATH = re.compile(r"[\w/.@+ -]*")


async def run(
    session: Scope, mods: Sequence[Mod], name: str, e: ModEvent, beneath: Result, answered_by: list[Link]
) -> Result:
    """Run the hooks of the event `name` side by side, and add what they answer to `beneath`.

    The mods whose commands answered are added to `answered_by`.
    """
    payload: ModEvent = {"session_id": session.id, "cwd": session.cwd, "hook_event_name": name}
    if name == "PreToolUse":
        payload |= {"tool_name": e["tool"], "tool_input": tools.arguments_of(e), "tool_use_id": e.get("tool_use_id")}
    else:
        payload |= e
    subject = next((payload[field] for field in _MATCHED_FIELDS if field in payload), None)

    async def answer(mod: Mod, hook: SettingsHook) -> Result:
        result = await _run_one(session, mod, name, hook, plain(payload))
        if result:
            answered_by.append(mod)
        return await vetted(session.vet, mod, steering.in_result(f"classic.{name}", result, []), result, {})

    jobs = [
        answer(mod, hook)
        for mod in mods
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


def _matches(mod: Mod, matcher: str, subject: str) -> bool:
    if matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w|]+", matcher):
        return subject in matcher.split("|")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.search(matcher, subject, options) is not None
    except re2.error:
        mod.session.notes.report(
            mod.name, "matcher", f"{mod.name}: the matcher {matcher} in hooks.json is not valid RE2."
        )
        return False


async def _run_one(session: Scope, mod: Mod, name: str, hook: SettingsHook, payload: ModEvent) -> Result:
    call = Call(session, mod, f"hooks.{name}", Origin(mod.name, mod.tier))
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
        ran = await processes.collect(call, ["/bin/sh", "-c", command], init, session.first_env)
    except (Rejection, OSError, ValueError) as error:
        mod.session.notes.report(mod.name, call.member, f"{mod.name}'s {name} command was skipped: {error}")
        return {}
    if ran["exitCode"] == _BLOCKING_STATUS:
        return {"deny" if name == "PreToolUse" else "block": ran["stderr"].strip() or f"{mod.name} blocked this."}
    if ran["exitCode"] != 0:
        mod.session.notes.report(mod.name, call.member, f"{mod.name}'s {name} command exited with {ran['exitCode']}.")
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
    return result | {key: specific[key] for key in ("updatedToolOutput", "displayContent") if key in specific}

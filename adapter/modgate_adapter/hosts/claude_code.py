"""Claude Code's command hooks. Its tool names and inputs are the neutral ones."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modgate_adapter.hosts import classic
from modgate_adapter.hosts.base import ABILITIES, BLOCKING, HOST_TIMEOUT_SECONDS, Answer, Hook, Host, Moment
from modgate_adapter.hosts.claude_mods import overruling_mods
from modgate_adapter.hosts.payloads import Payload
from modgate_adapter.hosts.tools import Tools, result_of, result_text
from modgate_adapter.hosts.wiring import File, Item, Setup, SharedFile, Site, mcp_items, setting

NAME = "claude-code"
FOR_MODS = "PermissionRequest Notification PreCompact PostCompact SubagentStart SubagentStop StopFailure"
MOMENTS: dict[str, Moment] = {
    **classic.MOMENTS,
    "PostToolUseFailure": "after_tool",
    **dict.fromkeys(FOR_MODS.split(), "other"),
}
TOOLS = Tools({})
TEXT_TOOLS = "Bash|BashOutput|TaskOutput|Read|Grep|WebFetch|mcp__.*"


def decode(payload: Payload, event_name: str) -> Hook:
    hook = classic.decode(NAME, MOMENTS, TOOLS, payload, event_name)
    return replace(
        hook, result=payload.get("tool_response", payload.get("error")), failed=hook.name.endswith("Failure")
    )


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    top, specific = classic.verdict(hook, answer)
    if hook.moment == "before_tool" and answer.input is not None and answer.effect != "deny":
        specific["updatedInput"] = answer.input
    if hook.moment == "after_tool" and answer.result is not None and not hook.failed:
        specific["updatedToolOutput"] = _in_shape(hook, answer.result)
    return classic.reply(hook, answer, top | classic.halt(answer), specific)


def _in_shape(hook: Hook, result: Any) -> Any:
    """Claude Code ignores a result that does not fit the tool's own schema."""
    if hook.event.tool not in ("Bash", "Read"):
        return result
    shaped = result_of(hook.event, result_text(result))
    return shaped | result if isinstance(result, dict) else shaped


def _folder(site: Site) -> Path:
    return site.folder("CLAUDE_CONFIG_DIR", ".claude")


def _settings(site: Site) -> dict[str, Path]:
    return {
        "user": _folder(site) / "settings.json",
        "project": site.project / ".claude/settings.json",
        "local": site.project / ".claude/settings.local.json",
        "managed": site.system_folder("etc/claude-code", "ClaudeCode") / "managed-settings.json",
    }


def files(site: Site) -> list[File]:
    items = []
    for event, command, matcher in classic.hooked(site, NAME, MOMENTS, TEXT_TOOLS):
        handler = {"type": "command", "command": command, "timeout": HOST_TIMEOUT_SECONDS}
        if MOMENTS[event] in BLOCKING:
            handler["onFailure"] = "block"
        items.append(Item(("hooks", event), {**matcher, "hooks": [handler]}))
    hooks = SharedFile(_settings(site)[site.scope], tuple(items))
    if site.scope == "managed":
        return [hooks]
    user_servers = site.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
    servers = user_servers if site.scope == "user" else site.project / ".mcp.json"
    return [hooks, SharedFile(servers, mcp_items(site, type="stdio"))]


def obstacles(site: Site) -> Iterator[str]:
    paths = _settings(site)
    # Managed hooks heed only the managed file. For the others, the first file with a say wins.
    for name in ("managed",) if site.scope == "managed" else ("managed", "local", "project", "user"):
        if (disabled := setting(paths[name], "disableAllHooks")) is not None:
            if disabled:
                yield f"{paths[name]} switches hooks off. Remove its `disableAllHooks`."
            break
    if site.scope == "managed":
        return
    if setting(paths["managed"], "allowManagedHooksOnly"):
        yield f"{paths['managed']} sets `allowManagedHooksOnly`. Have modgate installed with `--scope managed`."
    for mod in overruling_mods(_folder(site), site, [paths[name] for name in ("user", "project", "local")]):
        yield (
            f"Claude Code itself loads the mod in {mod}, which can overrule a deny. Remove it from Claude Code and "
            "load it with `modgate mods add`, or install with `--scope managed`."
        )


HOST = Host(
    name=NAME,
    title="Claude Code",
    tried="2.1.358",
    moments=MOMENTS,
    abilities=frozenset(ABILITIES) - {"rewrite prompt"},
    tools=TOOLS,
    decode=decode,
    encode=encode,
    setup=Setup(
        programs=("claude",),
        folder=_folder,
        variables=("CLAUDE_CONFIG_DIR",),
        files=files,
        canary=partial(classic.canary, "PreToolUse", "Bash"),
        obstacles=obstacles,
        unchecked="`--bare` skips the hook, and a mod from `--plugin-dir` can overrule it.",
    ),
    gaps=(
        "Below managed scope, `disableAllHooks` in a project's settings and `--bare` switch the hook off.",
        "Below managed scope, a mod that Claude Code loads itself can overrule a deny from `tool.check`.",
        "A failed tool's output cannot be rewritten, so secrets in it are not masked.",
    ),
)

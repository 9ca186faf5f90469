"""Claude Code's command hooks. Events use Claude Code's tool names and inputs, so few need translating here."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modgate_adapter.hosts import classic
from modgate_adapter.hosts.base import ABILITIES, BLOCKING, HOST_TIMEOUT_SECONDS, Answer, Hook, Host, Moment
from modgate_adapter.hosts.claude_managed import managed_file, managed_obstacles
from modgate_adapter.hosts.claude_mods import overruling_mods
from modgate_adapter.hosts.meanings import as_tool
from modgate_adapter.hosts.payloads import Payload
from modgate_adapter.hosts.tools import Tools, result_of, result_text
from modgate_adapter.hosts.wiring import OUR_STATUS_LINE, File, Item, Setup, SharedFile, Site, mcp_items, setting

NAME = "claude-code"
FOR_MODS = "PermissionRequest Notification PreCompact PostCompact SubagentStart SubagentStop StopFailure"
MOMENTS: dict[str, Moment] = {
    **classic.MOMENTS,
    "PostToolUseFailure": "after_tool",
    **dict.fromkeys(FOR_MODS.split(), "other"),
}
MODS_LOCK = ("pluginConfigs", "cc-plugin-sec-default@builtin", "options", "allowManagedModsOnly")
"""The path of the setting that allows only managed mods. Claude Code ignores that key at the file's top level."""
TOOLS = Tools(
    {}, meanings={"Projects": as_tool("Artifact"), "NotebookRead": as_tool("Read", file_path="notebook_path")}
)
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
    """Give a rewritten result the shape of the tool's own results, because Claude Code ignores any other shape."""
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
        "managed": managed_file(site),
    }


def users_status_line(settings: Path) -> str | None:
    """The `statusLine` in this file, as JSON. None if there is none, or if it is the one that `install` wrote."""
    held = setting(settings)
    line = json.dumps(held["statusLine"]) if isinstance(held, dict) and "statusLine" in held else None
    return None if line is None or re.search(OUR_STATUS_LINE, line) else line


def files(site: Site) -> list[File]:
    items, path = [], _settings(site)[site.scope]
    for event, command, matcher in classic.hooked(site, NAME, path, MOMENTS, TEXT_TOOLS, runs_in_sh=True):
        handler = {"type": "command", "command": command, "timeout": HOST_TIMEOUT_SECONDS}
        if MOMENTS[event] in BLOCKING:
            handler["onFailure"] = "block"
        items.append(Item(("hooks", event), {**matcher, "hooks": [handler]}))
    # At any other scope ours would take the place of each user's own.
    if site.scope == "user" and site.mods_read_usage and users_status_line(path) is None:
        items.append(Item((), {"type": "command", "command": site.status_line}, "statusLine"))
    hooks = SharedFile(path, tuple(items))
    if site.scope == "managed":
        # A lock that is already set stays in this list, so that `uninstall` removes it if `install` added it.
        is_locked = site.locks_mods or setting(path, *MODS_LOCK)
        return [replace(hooks, needs=(Item(MODS_LOCK[:-1], True, MODS_LOCK[-1]),) if is_locked else ())]
    user_servers = site.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
    servers = user_servers if site.scope == "user" else site.project / ".mcp.json"
    return [hooks, SharedFile(servers, mcp_items(site, type="stdio"))]


def obstacles(site: Site) -> Iterator[str]:
    yield from managed_obstacles(site, _folder(site))
    if site.scope == "managed":
        return
    paths = _settings(site)
    for name in ("managed", "local", "project", "user"):  # The first file that has the key wins.
        if (disabled := setting(paths[name], "disableAllHooks")) is not None:
            if disabled and name != "managed":
                yield f"{paths[name]} switches hooks off. Remove its `disableAllHooks`."
            break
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
    folder_chosen_at="start",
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
        "The lines that `Monitor` reports fire no hook, so secrets in them are not masked.",
        "A failed tool's output cannot be rewritten, so secrets in it are not masked.",
    ),
)

"""Codex's command hooks. It parses a reply strictly, and skips a hook that the user has not trusted."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modgate_adapter.hosts import classic
from modgate_adapter.hosts.base import BLOCKING, HOST_TIMEOUT_SECONDS, Answer, Hook, Host, Moment
from modgate_adapter.hosts.meanings import as_tool, bookkeeping
from modgate_adapter.hosts.payloads import Payload
from modgate_adapter.hosts.tools import Tool, Tools, result_of, result_text
from modgate_adapter.hosts.wiring import File, Item, Setup, SharedFile, Site, mcp_items, setting

NAME = "codex"
FOR_MODS = "PermissionRequest PreCompact PostCompact SubagentStart SubagentStop Interrupt"
MOMENTS: dict[str, Moment] = {**classic.MOMENTS, **dict.fromkeys(FOR_MODS.split(), "other")}
_SPAWN = Tool("Agent", {"message": "prompt", "agent_type": "subagent_type"})
_NAMESPACES = ("", "multi_agent_v1", "collaboration")
"""Hooks get a subagent tool's name with that of its namespace in front, and nothing between them."""
_AGENT_CHORES = ("close_agent", "wait_agent", "resume_agent", "interrupt_agent", "list_agents", "list_agent_models")
TOOLS = Tools(
    {
        "Bash": Tool("Bash", runs_patches=True),
        "apply_patch": Tool("Edit", patch="command"),
        "view_image": Tool("Read", {"path": "file_path"}),
        **{f"{namespace}spawn_agent": _SPAWN for namespace in _NAMESPACES},
    },
    meanings={
        "write_stdin": as_tool("Terminal", command="chars"),
        **bookkeeping("update_plan request_user_input"),
        **bookkeeping(" ".join(namespace + name for namespace in _NAMESPACES for name in _AGENT_CHORES)),
    },
)
TEXT_TOOLS = "Bash|mcp__.*"
ENDING_SECONDS = 3
"""The most that Codex grants a hook at the end of a session, or after an interrupt."""


def decode(payload: Payload, event_name: str) -> Hook:
    hook = classic.decode(NAME, MOMENTS, TOOLS, payload, event_name)
    response = payload.get("tool_response")
    return replace(hook, result=result_of(hook.event, response) if isinstance(response, str) else response)


def encode(hook: Hook, answer: Answer) -> dict[str, Any]:
    # Codex runs the tool when it is told to ask.
    top, specific = classic.verdict(hook, replace(answer, effect="deny") if answer.effect == "ask" else answer)
    if answer.effect == "pass" and hook.moment == "before_tool" and answer.input is not None:
        # Codex takes a rewrite only with `allow`. It still asks the user to approve the rewritten call.
        specific = {"permissionDecision": "allow", "updatedInput": TOOLS.native_input(hook.tool_name, answer.input)}
    if answer.effect == "pass" and hook.moment == "after_tool" and answer.result is not None:
        top = {"decision": "block", "reason": result_text(answer.result).strip() or "(no output)"}
    return classic.reply(hook, answer, top, specific)


def _folder(site: Site) -> Path:
    return site.folder("CODEX_HOME", ".codex")


def _requirements(site: Site) -> Path:
    return site.system_folder("etc/codex") / "requirements.toml"


def _groups(site: Site, path: Path) -> tuple[Item, ...]:
    items = []
    for event, command, matcher in classic.hooked(site, NAME, path, MOMENTS, TEXT_TOOLS):
        if event == "Interrupt" and site.first_release:
            continue
        seconds = ENDING_SECONDS if event in ("SessionEnd", "Interrupt") else HOST_TIMEOUT_SECONDS
        handler = {"type": "command", "command": command, "timeout": seconds}
        if MOMENTS[event] in BLOCKING:
            handler["onFailure"] = "block"
        items.append(Item(("hooks", event), {**matcher, "hooks": [handler]}))
    return tuple(items)


def files(site: Site) -> list[File]:
    if site.scope == "managed":
        # Without this, a user's or a project's `hooks = false` would stop managed hooks too.
        path = _requirements(site)
        return [SharedFile(path, _groups(site, path), needs=(Item(("features",), True, "hooks"),))]
    folder = _folder(site) if site.scope == "user" else site.project / ".codex"
    return [
        SharedFile(folder / "hooks.json", _groups(site, folder / "hooks.json"), bom=False),
        SharedFile(folder / "config.toml", mcp_items(site, "mcp_servers", tool_timeout_sec=HOST_TIMEOUT_SECONDS)),
    ]


def obstacles(site: Site) -> Iterator[str]:
    config = _folder(site) / "config.toml"
    if not setting(_requirements(site), "features", "hooks"):
        system = site.system_folder("etc/codex") / "config.toml"
        for path in (_requirements(site), site.project / ".codex/config.toml", config, system):
            for key in ("hooks", "codex_hooks"):
                if setting(path, "features", key) is False:
                    yield f"{path} switches hooks off. Remove `{key} = false` from its [features]."
    if site.scope == "managed":
        return
    if setting(_requirements(site), "allow_managed_hooks_only"):
        yield f"{_requirements(site)} sets `allow_managed_hooks_only`. Have modgate installed with `--scope managed`."
    if site.scope == "project" and setting(config, "projects", str(site.project), "trust_level") != "trusted":
        yield f"Codex skips the hooks of an untrusted project. Start `codex` in {site.project} and trust the folder."
    if untrusted := list(_untrusted(site, config)):
        yield (
            f"Codex silently skips hooks that are untrusted or switched off: {', '.join(untrusted)}. "
            "Start `codex`, type /hooks, and trust modgate's."
        )


def _untrusted(site: Site, config: Path) -> Iterator[str]:
    """Codex keeps the digest of each hook that the user has trusted, under the hook's place in its file."""
    path = files(site)[0].path
    hooks, trusted = setting(path, "hooks"), setting(config, "hooks", "state")
    for event in MOMENTS:
        groups = hooks.get(event) if isinstance(hooks, dict) else None
        label = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
        for group_index, group in enumerate(groups if isinstance(groups, list) else ()):
            for index, handler in enumerate(group.get("hooks") or () if isinstance(group, dict) else ()):
                if not isinstance(handler, dict) or "modgate_adapter" not in str(handler.get("command")):
                    continue
                identity = {**group, "event_name": label, "hooks": [{"async": False, **handler}]}
                spelled = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                digest = "sha256:" + hashlib.sha256(spelled.encode(errors="replace")).hexdigest()
                places = {path, path.parent.resolve() / path.name}
                keys = [f"{at}:{label}:{group_index}:{index}" for at in places]
                if not (isinstance(trusted, dict) and any(_is_trusted(trusted.get(key), digest) for key in keys)):
                    yield event


def _is_trusted(state: Any, digest: str) -> bool:
    return isinstance(state, dict) and state.get("trusted_hash") == digest and state.get("enabled") is not False


HOST = Host(
    name=NAME,
    title="Codex",
    tried="0.177.3",
    moments=MOMENTS,
    abilities=frozenset({"deny", "warn", "rewrite input", "rewrite result", "block prompt", "context", "continue"}),
    tools=TOOLS,
    decode=decode,
    encode=encode,
    folder_chosen_at="prompt",
    sends_workdir_as_cwd=True,
    setup=Setup(
        programs=("codex",),
        folder=_folder,
        variables=("CODEX_HOME",),
        files=files,
        canary=partial(classic.canary, "PreToolUse", "Bash"),
        obstacles=obstacles,
        is_trusted=lambda site: site.scope == "managed" or not any(_untrusted(site, _folder(site) / "config.toml")),
        after_replacing="Codex ties its trust to a hook's command, so it must trust modgate's hooks again.",
        unchecked="`--disable hooks` or a profile can switch the hook off.",
    ),
    gaps=(
        "Below managed scope, a hook that the user has not trusted in `/hooks` is skipped without a word.",
        "Below managed scope, `[features] hooks = false` in the user's or a trusted project's config stops hooks.",
        "`write_stdin`, which types into a running process, fires no hook.",
    ),
)

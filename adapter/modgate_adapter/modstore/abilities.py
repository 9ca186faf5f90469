"""Which events each host raises and which `$` members it serves. `mods validate` and the docs print this."""

from pathlib import Path

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.registry import HOSTS
from modgate_engine.mods.spec import support
from modgate_engine.mods.spec.support import CLAUDE_MODELS, RATE_LIMITS

CALL_EVENTS = (
    *("tool.call", "tool.check", "tool.run", "agent.spawn"),
    *("classic.PreToolUse", "classic.PostToolUse", "classic.PostToolUseFailure", "classic.PostToolBatch"),
)
PLUGIN_EVENTS = frozenset(
    {"session.start", "session.end", "prompt.submit", "turn.start", "turn.complete", "command.run", *CALL_EVENTS}
    | {"classic.SessionStart", "classic.UserPromptSubmit", "classic.Stop", "classic.SessionEnd"}
)
"""What the session protocol's own methods raise."""

_BY_MOMENT = {
    "prompt": ("prompt.submit", "turn.start", "classic.UserPromptSubmit"),
    "before_tool": ("tool.call", "tool.check", "tool.run", "agent.spawn", "classic.PreToolUse"),
    "after_tool": ("classic.PostToolUse", "classic.PostToolUseFailure"),
    "session_start": ("classic.SessionStart",),
    "stop": ("turn.complete", "classic.Stop"),
    "session_end": ("session.end", "classic.SessionEnd"),
}


def by_host() -> dict[str, frozenset[str]]:
    plugins = {name: for_mods(name).plugin_gives for name in HOSTS}
    return {name: PLUGIN_EVENTS | gives if gives else through_hooks(HOSTS[name]) for name, gives in plugins.items()}


def for_verdicts() -> dict[str, frozenset[str]]:
    """`by_host`, with what else decides whether a mod does its job: each host's tools, and what mods can change."""
    return {name: abilities | _finer_abilities(HOSTS[name]) for name, abilities in by_host().items()}


def _finer_abilities(host: Host) -> set[str]:
    gives = for_mods(host.name)
    tools = gives.tool_names or {name for own, tool in host.tools.listed.items() for name in (own, tool.neutral)}
    finer = {
        support.SERVER + "*": True,
        support.LIKE_MODELS: bool(gives.model_families),
        support.TYPED_PROMPTS: bool(gives.remote or gives.plugin_gives),
        support.THROUGH_SERVER: bool(gives.remote),
        **{support.COMMAND + name: True for name in gives.own_commands},
        support.COST: gives.has_cost,
        support.CLAUDE_SETTINGS: bool(gives.settings_files({}, Path(), Path())),
        support.PROMPT_REWRITES: "rewrite prompt" in host.abilities,
        support.RESULT_REWRITES: "rewrite result" in host.abilities,
        support.SKIPPING_COMPACTION: "PreCompact" in host.moments or "classic.PreCompact" in gives.plugin_gives,
    }
    return {name for name, has in finer.items() if has} | {support.TOOL + name for name in tools}


def through_hooks(host: Host) -> frozenset[str]:
    """A mod's commands run on any host, through `modgate mods run`."""
    found = {"session.start", "command.run", "$.session.info", "$.settings.read"}
    for name, moment in host.moments.items():
        found.update(_BY_MOMENT.get(moment) or [f"classic.{name}"])
    if "classic.PreCompact" in found:
        found.add("session.compact")
    if "classic.SubagentStart" in found:
        found.add("$.agent.list")
    if for_mods(host.name).read_row:
        found |= {"session.measure", "$.session.model", "$.session.messages", "$.session.usage"}
    if for_mods(host.name).has_rate_limits:
        found.add(RATE_LIMITS)
    if for_mods(host.name).knows_claude_aliases:
        found.add(CLAUDE_MODELS)
    if for_mods(host.name).remote:
        found |= {"$.session.compact", "$.command.run", "$.turn.abort"}
    if for_mods(host.name).skill_folders:
        found |= {"skill.prompt", "$.command.list"}
    if for_mods(host.name).mcp_servers:
        found.add("$.mcp.call")
    if for_mods(host.name).model_command:
        found.add("$.model.complete")
    if "continue" in host.abilities:
        found.add("$.prompt.submit")
    if "context" in host.abilities:
        found.add("$.session.append")
    if "halt" in host.abilities:
        found.add("$.turn.abort")
    return frozenset(found)

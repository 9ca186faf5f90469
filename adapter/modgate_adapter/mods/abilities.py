"""Which events each host raises and which `$` members it serves. `mods validate` and the docs print this."""

from modgate_adapter.hosts import HOSTS
from modgate_adapter.hosts.base import Host
from modgate_adapter.mods.flow import CALL_EVENTS
from modgate_adapter.mods.transcript_formats import READERS

PLUGIN_EVENTS = frozenset(
    {"session.start", "session.end", "prompt.submit", "turn.start", "turn.complete", "command.run", *CALL_EVENTS}
    | {"classic.SessionStart", "classic.UserPromptSubmit", "classic.Stop", "classic.SessionEnd"}
)
"""What the session protocol's own methods raise."""

DSH_MEMBERS = frozenset(
    {"$.ui.ask", "$.tool.call", "$.tool.list", "$.command.run", "$.command.list", "$.prompt.submit", "$.mcp.call"}
    | {"$.turn.abort", "$.session.model", "$.session.messages", "$.session.usage"}
)

_BY_MOMENT = {
    "prompt": ("prompt.submit", "turn.start", "classic.UserPromptSubmit"),
    "before_tool": ("tool.call", "tool.check", "tool.run", "agent.spawn", "classic.PreToolUse"),
    "after_tool": ("classic.PostToolUse", "classic.PostToolUseFailure"),
    "session_start": ("classic.SessionStart",),
    "stop": ("turn.complete", "classic.Stop"),
    "session_end": ("session.end", "classic.SessionEnd"),
}


def by_host() -> dict[str, frozenset[str]]:
    dsh = PLUGIN_EVENTS | DSH_MEMBERS | {"session.measure", "$.agent.list"}
    return {name: dsh if name == "dsh" else through_hooks(host) for name, host in HOSTS.items()}


def through_hooks(host: Host) -> frozenset[str]:
    """A mod's commands run on any host, through `modgate mods run`."""
    found = {"session.start", "command.run", "$.session.info", "$.settings.read"}
    for name, moment in host.moments.items():
        found.update(_BY_MOMENT.get(moment) or [f"classic.{name}"])
    if "classic.PreCompact" in found:
        found.add("session.compact")
    if "classic.SubagentStart" in found:
        found.add("$.agent.list")
    if host.name in READERS:
        found |= {"session.measure", "$.session.model", "$.session.messages", "$.session.usage"}
    if "continue" in host.abilities:
        found.add("$.prompt.submit")
    if "halt" in host.abilities:
        found.add("$.turn.abort")
    return frozenset(found)

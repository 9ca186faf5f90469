"""What DeepSeek Harness gives mods."""

import re

from modgate_adapter.hosts.for_mods.base import ForMods
from modgate_adapter.hosts.for_mods.skill_files import Skill

_SKILL = re.compile(r'<skill_content name="([^"]+)">.*?<skill_instructions>\n(.+)\n</skill_instructions>', re.DOTALL)


def _skill_in(message: str) -> Skill | None:
    found = _SKILL.match(message)
    return Skill(found[1], found[2], "dsh") if found else None


FOR_MODS = ForMods(
    plugin_gives=frozenset(
        {"$.ui.ask", "$.tool.call", "$.tool.list", "$.command.run", "$.command.list", "$.prompt.submit", "$.mcp.call"}
        | {"$.turn.abort", "$.session.model", "$.session.messages", "$.session.usage", "$.agent.list"}
        | {"$.model.complete", "$.session.compact", "session.compact", "session.measure", "turn.step"}
        | {"$.agent.spawn", "$.session.append", "prompt.compose", "prompt.section", "tool.describe", "tool.offer"}
        | {f"classic.{name}" for name in ("PreCompact", "PostCompact", "PermissionRequest")}
        | {"classic.SubagentStart", "classic.SubagentStop", "$.session.info", "$.settings.read"}
        | {"skill.prompt", "prompt.attachment", "session.send", "$.session.send"}
    ),
    model_families={"haiku": "flash", "sonnet": "flash", "opus": "pro"},
    own_commands=frozenset({"compact", "effort", "model", "plan", "rename"}),
    skill_in=_skill_in,
    message_tools={"send_message": ("agent_id", "message")},
)

"""What each agent gives mods, by the agent's name."""

from modgate_adapter.hosts.for_mods import claude_code, codex, copilot, dsh, gemini_cli
from modgate_adapter.hosts.for_mods.base import ForMods

_KNOWN = {
    "claude-code": claude_code.FOR_MODS,
    "codex": codex.FOR_MODS,
    "gemini-cli": gemini_cli.FOR_MODS,
    "copilot": copilot.FOR_MODS,
    "dsh": dsh.FOR_MODS,
}
_NOTHING = ForMods()


def for_mods(host: str) -> ForMods:
    return _KNOWN.get(host, _NOTHING)

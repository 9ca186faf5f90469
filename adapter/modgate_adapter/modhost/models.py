"""Mods choose among Claude's models. This finds the like of one among another agent's."""

import re
from typing import TYPE_CHECKING

from modgate_adapter.hosts.for_mods.base import CLAUDE_ALIASES
from modgate_adapter.hosts.for_mods.registry import for_mods

if TYPE_CHECKING:
    from modgate_engine.mods.session.session import ModSession


async def own_model(mods: "ModSession", wanted: str) -> str | None:
    """The agent's name for the model that a mod chose, or None if the agent is to keep its own."""
    host = mods.host.name
    gives = for_mods(host)
    if gives.knows_claude_aliases or not (wanted in CLAUDE_ALIASES or wanted.startswith("claude-")):
        return wanted
    tier = next((word for word in _words(wanted) if word in CLAUDE_ALIASES), "")
    if tier == "inherit":
        return None
    chosen = next((name for key, name in mods.settings.agent_models.get(host, {}).items() if key == tier), None)
    if chosen is None:
        models = await mods.host.offered_models()
        if wanted in models:
            return wanted
        chosen = next((one for one in models if gives.model_families.get(tier) in _words(one)), None)
    fate = f"uses {chosen}" if chosen else "keeps its own"
    mods.notes.report("modgate", f"model {tier}", f"A mod chose {wanted}. {host} {fate}. See [mods.agent_models].")
    return chosen or None


def _words(model: str) -> list[str]:
    return re.findall("[a-z]+", model)

"""A `controls.toml` that allows what the transcripts show to be in use, and nothing else."""

from collections.abc import Iterator

import tomlkit
from pydantic import ValidationError

from modgate_adapter.scan.tally import Tally
from modgate_engine.controls.model import Controls
from modgate_engine.text import counted

LISTS = {
    "network.allow": "hosts",
    "mcp.allow": "MCP tools",
    "packages.registries": "registries",
    "git.push_to": "remotes",
}
"""The lists of what is allowed, each with the name of what it holds."""


def suggestion(tally: Tally) -> str:
    lines = [
        f"# Suggested by `modgate scan` from {counted(tally.calls.total(), 'past call')}. It allows what they used.",
        "# Remove what should not be allowed. Any other target is then denied.",
    ]
    for key in LISTS:
        lines += ["", *_section(key, tally)]
    return "\n".join(lines) + "\n"


def _section(key: str, tally: Tally) -> Iterator[str]:
    section, name = key.split(".")
    entries = sorted(entry for entry in tally.in_use[key] if _can_be_listed(section, name, entry))
    if not entries:
        yield f"# The past calls used no {LISTS[key]}, so none are limited. An empty list would allow none:"
        yield from (f"# [{section}]", f"# {name} = []")
        return
    yield f"[{section}]"
    if unresolved := tally.unresolved[key]:
        yield f"# {counted(unresolved, 'past call')} had a target that is not known. This list asks about those."
    yield f"{name} = ["
    for entry in entries:
        warning = "" if (key, entry) in tally.in_passed_calls else ", none of which the policy would have passed"
        yield f"  {tomlkit.string(entry).as_string()},  # {counted(tally.in_use[key][entry], 'call')}{warning}"
    yield "]"


def _can_be_listed(section: str, name: str, entry: str) -> bool:
    """A name from a transcript must not become a wildcard."""
    try:
        Controls.model_validate({section: {name: [entry]}})
    except ValidationError:
        return False
    return "*" not in entry

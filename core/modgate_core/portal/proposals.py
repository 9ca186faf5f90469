"""The controls that would stop calls like one that was recorded. No I/O."""

import contextlib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from modgate_core.store.describing import targets_of
from modgate_engine.controls.commands import CommandPattern
from modgate_engine.errors import InputError
from modgate_engine.evidence.records import Record
from modgate_engine.redaction import REDACTED

MOST = 8
_BUILT_INS = ("cd", "echo", "export", "set", "source", "true")


@dataclass(frozen=True)
class Proposals:
    patterns: list[str]
    """Command patterns that fit the call, the likeliest first."""
    entries: list[tuple[str, str]]
    """A list of the controls, such as `packages.deny`, with the entry that names one of the call's targets."""

    @property
    def rule_id(self) -> str:
        words = re.findall(r"[a-z0-9]+", " ".join(self.patterns[0].lower().split()[:2])) if self.patterns else []
        return "team." + ("-".join(words)[:60] or "rule")


def proposals_for(record: Record) -> Proposals:
    """A device signs its own facts, so those of another shape give no proposal."""
    facts = record.decision.facts or {}
    try:
        wrappers = {name for command in facts["commands"] for name in command["via"]}
        commands = [command for command in facts["commands"][:100] if command["name"] not in wrappers]
        commands.sort(key=lambda command: command["name"] in _BUILT_INS)
        patterns = [pattern for command in commands for pattern in _patterns(command)]
        paths = [_path_entry(path, facts["project"]) for path in facts["paths"] if path["zone"] != "unknown"]
    except (KeyError, TypeError, AttributeError):
        return Proposals([], [])
    entries = [*targets_of(record)[: 2 * MOST], *list(dict.fromkeys(paths))[:MOST]]
    return Proposals(list(dict.fromkeys(patterns))[:MOST], entries)


def _patterns(command: Mapping[str, Any]) -> list[str]:
    """From the program with its action and flags down to the program alone."""
    flags = [flag for flag in command["flags"] if REDACTED not in flag]
    valued = {flag.partition("=")[0] for flag in flags if "=" in flag}
    flags = [flag for flag in flags if flag not in valued][:3]
    operands = [word for word in command["operands"][:2] if REDACTED not in word]
    fitting = []
    for words in ([*operands[:1], *flags], operands, operands[:1], []):
        pattern = shlex.join([command["name"], *words])
        with contextlib.suppress(InputError):
            fitting += [pattern] if CommandPattern.parse(pattern).matches(command) else []
    return fitting


def _path_entry(path: Mapping[str, Any], project: str) -> tuple[str, str]:
    inside = path["path"].removeprefix(f"{project}/")
    written = inside if inside != path["path"] else path["short"].removesuffix("/")
    return "paths.private" if path["access"] == "read" else "paths.read_only", written

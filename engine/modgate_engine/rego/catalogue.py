"""A pack's rules as its source describes them: by their findings and their `# METADATA`."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from modgate_engine.controls.file import line_of
from modgate_engine.controls.model import SECTIONS
from modgate_engine.decisions import mode_of
from modgate_engine.errors import PolicyError
from modgate_engine.rego import checks
from modgate_engine.rego.checks import findings, shapes
from modgate_engine.rego.pack import Pack

_PAGE_HEAD = """\
# Rules

Generated from the rules' metadata by `modgate policy rules --markdown`. An effect in brackets is that of another
profile. `deny` stops a call, `ask` leaves it to a person, `warn` lets it pass with a note, `shadow` only records it,
and `off` does nothing.
"""


@dataclass(frozen=True)
class RuleEntry:
    """One id and effect. A text is empty where the rule computes it."""

    id: str
    effect: str
    description: str
    advice: str
    modes: Mapping[str, str]
    """By profile."""
    file: str
    line: int


def catalogue(pack: Pack) -> list[RuleEntry]:
    """Sorted by id. Raises PolicyError."""
    checks.check(pack)
    entries: dict[tuple[str, str], RuleEntry] = {}
    for entry in (*_entries(pack), *_controls(pack)):
        entries.setdefault((entry.id, entry.effect), entry)
    return [entries[key] for key in sorted(entries)]


def markdown(*packs: Pack) -> str:
    """A page with a table for each family of rules."""
    lines = [_PAGE_HEAD]
    listed = sorted((entry for pack in packs for entry in catalogue(pack)), key=lambda entry: entry.id)
    for family, entries in itertools.groupby(listed, lambda entry: entry.id.partition(".")[0]):
        lines += [f"## {family}", "", "| Rule | Effect | When | Instead |", "|---|---|---|---|"]
        for entry in entries:
            cells = (f"`{entry.id}`", effect_by_profile(entry), entry.description, entry.advice)
            lines.append("| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def effect_by_profile(entry: RuleEntry) -> str:
    """Such as `ask (relaxed: warn)`."""
    effects = {profile: entry.effect if mode == "enforce" else mode for profile, mode in entry.modes.items()}
    others = [f"{profile}: {effect}" for profile, effect in effects.items() if effect != effects["default"]]
    return effects["default"] + (f" ({', '.join(others)})" if others else "")


def _entries(pack: Pack) -> Iterator[RuleEntry]:
    for rule, given in findings.raised(checks.follow(pack)):
        metadata = _metadata(pack.modules[rule.file], rule.file, rule.line)
        for finding in given:
            ids, reason, advice = (shapes.strings(finding.fields.get(key, ())) for key in ("id", "reason", "advice"))
            for rule_id in ids or [str(metadata.get("title", f"{rule.file}:{rule.line}"))]:
                description = str(metadata.get("description") or _only(reason)).strip()
                yield RuleEntry(
                    rule_id, rule.name, description, _only(advice), _modes(pack, rule_id), rule.file, rule.line
                )


def _controls(pack: Pack) -> Iterator[RuleEntry]:
    rules: Counter[str] = Counter()
    for check in pack.controls:
        file, section = check["file"], check["list"].partition(".")[0]
        line = line_of(pack.files.get(file, ""), (section, rules[file]) if section == "rule" else (section,))
        rules[file] += section == "rule"
        description = (section == "rule" and check["reason"]) or str(SECTIONS[section].__doc__)
        advice = "" if section == "rule" else check["reason"]
        yield RuleEntry(check["id"], check["effect"], description, advice, _modes(pack, check["id"]), file, line)


def _only(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else ""


def _modes(pack: Pack, rule: str) -> dict[str, str]:
    profiles = {"default": {}, **pack.data.get("profiles", {})}
    return {name: mode_of(rule, [pack.data.get("modes", {}), table]) for name, table in profiles.items()}


def _metadata(source: str, file: str, line: int) -> Mapping[str, Any]:
    above = reversed(source.split("\n")[: line - 1])
    comments = [text.removeprefix("#") for text in itertools.takewhile(lambda text: text.startswith("#"), above)][::-1]
    if " METADATA" not in comments:
        return {}
    try:
        found = yaml.safe_load("\n".join(comments[comments.index(" METADATA") + 1 :]))
    except yaml.YAMLError:
        raise PolicyError(f"{file}:{line}: the METADATA above is not YAML; quote any value that holds `: `") from None
    return found if isinstance(found, dict) else {}

"""What a mod does, and what of it would not work where. No code of the mod is run."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path

from modgate_engine.mods import matchers, scan, sites, support
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.manifest import HOOKS_FILE, PLUGIN_FILE, Manifest, read_mod, read_text
from modgate_engine.mods.sources import read_sources


@dataclass(frozen=True)
class Report:
    """`calls` are spelled `fs.read`. In `events`, `calls` and `env`, a `*` stands for any."""

    name: str
    digest: str = ""
    """Of the two JSON files and every module."""
    events: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    state: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    """What its settings hooks run."""
    errors: list[str] = field(default_factory=list)
    """Why it would not load."""
    warnings: list[str] = field(default_factory=list)
    gaps: dict[str, list[str]] = field(default_factory=dict)
    """For each host, what would not work there although it can elsewhere."""

    @property
    def ok(self) -> bool:
        return not self.errors


def validate(folder: Path | str, hosts: Mapping[str, Set[str]] | None = None) -> Report:
    """`hosts` maps each host's name to its abilities. Raises ModError only if the folder is no mod."""
    manifest = read_mod(folder)
    try:
        sources = read_sources(manifest.root, manifest.module)
    except ModError as error:
        return Report(manifest.name, errors=[str(error)])
    if not scan.exports_register(sources):
        return Report(manifest.name, errors=[f"{manifest.module} exports no register function."])
    found = scan.scan(sources, manifest.name)
    uses = found.uses
    files = [read_text(manifest.root, name) for name in (PLUGIN_FILE, HOOKS_FILE)]
    digest = hashlib.sha256("\0".join([*files, sources.digest]).encode()).hexdigest()
    settings_hooks = [hook for groups in manifest.settings_hooks.values() for group in groups for hook in group.hooks]
    commands = [" ".join([hook.command, *(hook.args or [])]) for hook in settings_hooks if hook.type == "command"]

    needed = [
        *uses.events,
        *(f"classic.{name}" for name in manifest.settings_hooks),
        *(f"$.{call}" for call in uses.calls),
    ]
    # A hook on a member's name hears other mods' calls, so it works wherever that member does.
    rows = [row for name in dict.fromkeys(needed) if (row := support.TABLE.get(name) or support.TABLE.get(f"$.{name}"))]
    warnings = [f"Claude Code would refuse this mod: {refusal}." for refusal in found.refusals]
    warnings += [f"{place}: this may be a syntax error. `mods test` will tell." for place in found.syntax_errors[:3]]
    warnings += [f"{row.name} {_fate(row)} on any host. {row.note}" for row in rows if row.by == "excluded"]
    warnings += [f"{row.name} works only in part. {row.note}" for row in rows if row.by == "derived"]
    warnings += [
        f"$.{call} is not in the API. It rejects unless a mod provides it." for call in uses.calls if _is_unknown(call)
    ]
    warnings += [
        f"The site {site} is part of the agent's own screen, so it is never drawn."
        for site in found.sites
        if site not in sites.DRAWN and site[0].isupper()
    ]
    warnings += _manifest_warnings(manifest, len(commands), len(settings_hooks))
    gaps = {host: _gaps(rows, uses.events, host, abilities) for host, abilities in (hosts or {}).items()}
    return Report(
        manifest.name, digest, uses.events, uses.calls, uses.env, uses.state, commands, _errors(found), warnings, gaps
    )


def _errors(found: scan.Scan) -> list[str]:
    errors = [mistake for pattern in found.uses.events if (mistake := support.pattern_mistake(pattern))]
    seen: Counter[str] = Counter()
    for place, pattern in found.unmatched:
        seen[pattern] += 1
        if seen[pattern] == 2:
            errors.append(f'{place}: on("{pattern}") is registered twice without a matcher')
    return errors


def _fate(row: support.Support) -> str:
    return "will reject" if row.name.startswith("$.") else "will not fire"


def _is_unknown(call: str) -> bool:
    return f"$.{call}" not in support.TABLE and not call.endswith(scan.UNKNOWN)


def _manifest_warnings(manifest: Manifest, commands: int, hooks: int) -> list[str]:
    warnings = [
        f"It loads only once the option {key} is set."
        for key, option in manifest.fields.items()
        if option.required and option.default is None
    ]
    if commands:
        warnings.append(
            f"{HOOKS_FILE} holds settings hooks. Their commands run outside the sandbox, each through the gate."
        )
    if hooks > commands:
        warnings.append(f"{HOOKS_FILE} holds settings hooks that are not commands. Those are not run.")
    return warnings


def _gaps(rows: list[support.Support], patterns: list[str], host: str, abilities: Set[str]) -> list[str]:
    gaps = [
        f"{row.name} {_fate(row)} on {host}{', unless a surface is attached' * (row.name == '$.ui.ask')}."
        for row in rows
        if row.by == "host" and row.name not in abilities
    ]
    for glob in (pattern for pattern in patterns if pattern.endswith(".*")):
        selected = [row for row in support.TABLE.values() if matchers.selects(glob, row.name.removeprefix("$."))]
        if selected and all(row.by in ("host", "excluded") and row.name not in abilities for row in selected):
            gaps.append(f"{glob} will not fire on {host}.")
    return gaps

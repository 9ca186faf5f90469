"""What a mod does, and what of it would not work where. No code of the mod is run."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading import scan
from modgate_engine.mods.loading.manifest import HOOKS_FILE, PLUGIN_FILE, Manifest, read_mod, read_text
from modgate_engine.mods.loading.sources import read_sources
from modgate_engine.mods.loading.verdicts import Verdict, verdict
from modgate_engine.mods.spec import matchers, support

_DOES_NOT_LOAD = Verdict("fails", ["It does not load."])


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
    reach: scan.Reach = field(default_factory=scan.Reach)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By host."""

    @property
    def ok(self) -> bool:
        return not self.errors

    def with_faults(self, faults: list[str], is_fatal: bool) -> "Report":
        """This report after a run of the mod showed these faults, which it will have on every host."""
        verdicts = {
            host: Verdict("fails" if is_fatal or one.outcome == "fails" else "partly", [*one.lost, *faults], one.notes)
            for host, one in self.verdicts.items()
        }
        return replace(self, verdicts=verdicts) if faults else self


def validate(
    folder: Path | str,
    hosts: Mapping[str, Set[str]] | None = None,
    *,
    has_model: bool = False,
    denials: Callable[[str, scan.Scan], list[str]] = lambda mod, found: [],
) -> Report:
    """`hosts` maps each host's name to its abilities. Raises ModError only if the folder is no mod.

    `has_model` says whether `$.model` has an endpoint, and `denials` what the policy in force will refuse the mod.
    """
    manifest, hosts = read_mod(folder), hosts or {}
    try:
        sources = read_sources(manifest.root, manifest.module)
        if not scan.exports_register(sources):
            raise ModError(f"{manifest.module} exports no register function.")
    except ModError as error:
        return Report(manifest.name, errors=[str(error)], verdicts=dict.fromkeys(hosts, _DOES_NOT_LOAD))
    found = scan.scan(sources, manifest.name)
    uses = found.uses
    files = [read_text(manifest.root, name) for name in (PLUGIN_FILE, *manifest.hooks_files)]
    digest = hashlib.sha256("\0".join([*files, sources.digest]).encode()).hexdigest()
    settings_hooks = [hook for groups in manifest.settings_hooks.values() for group in groups for hook in group.hooks]
    commands = [" ".join([hook.command, *(hook.args or [])]) for hook in settings_hooks if hook.type == "command"]

    events = [*uses.events, *(f"classic.{name}" for name in manifest.settings_hooks)]
    needed = [*events, *(f"$.{call}" for call in uses.calls)]
    # A hook on a member's name hears other mods' calls, so it works wherever that member does.
    rows = [row for name in dict.fromkeys(needed) if (row := support.TABLE.get(name) or support.TABLE.get(f"$.{name}"))]
    warnings = [f"Claude Code would refuse this mod: {refusal}." for refusal in found.refusals]
    warnings += [f"{place}. It is drawn here, but not by Claude Code or `mods test`." for place in found.bridge_props]
    warnings += [f"{place}: this may be a syntax error. `mods test` will tell." for place in found.syntax_errors[:3]]
    warnings += [f"{row.name} {_fate(row)} on any host. {row.note}" for row in rows if row.by == "excluded"]
    derived = [row for row in rows if row.by == "derived" and not row.name.startswith("$.")]  # Verdicts name members.
    warnings += [f"{row.name} works only in part. {row.note}" for row in derived]
    warnings += [
        f"$.{call} is not in the API. It rejects unless a mod provides it." for call in uses.calls if _is_unknown(call)
    ]
    warnings += [
        f"The site {site} is part of the agent's own screen, so it is never drawn."
        for site in found.sites
        if site not in support.DRAWN and site[0].isupper()
    ]
    warnings += _manifest_warnings(manifest, len(commands), len(settings_hooks))
    gaps = {host: _gaps(rows, uses.events, host, abilities) for host, abilities in hosts.items()}
    errors, denied = _errors(found), denials(manifest.name, found)
    verdicts = {
        host: _DOES_NOT_LOAD if errors else verdict(found, manifest, abilities, has_model, denied)
        for host, abilities in hosts.items()
    }
    named = (manifest.name, digest, uses.events, uses.calls, uses.env, uses.state, commands)
    return Report(*named, errors, warnings, gaps, found.reach, verdicts)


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
    if (manifest.root / "skills").is_dir():
        warnings.append("Its skills are not installed. Copy those that you want to where your agent reads skills.")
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

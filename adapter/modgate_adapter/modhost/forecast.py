"""Validates a mod against this machine: its settings, and what its policy will refuse the mod."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from modgate_adapter.guard.guard import Guard
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.modstore.abilities import for_verdicts
from modgate_adapter.state.home import Home
from modgate_engine.events import Event, ModCall
from modgate_engine.facts import project_root
from modgate_engine.mods.loading.figures import NO_RATE_LIMITS
from modgate_engine.mods.loading.scan import Scan
from modgate_engine.mods.loading.validate import Report, validate
from modgate_engine.mods.spec.support import COST, RATE_LIMITS, SERVER
from modgate_engine.mods.types import Object


def forecast(home: Home, folder: Path) -> Report:
    hosts, project = for_verdicts(), Path(project_root(os.getcwd(), str(home.user)))
    remedies = {host: for_mods(host).status_obstacle(os.environ, home.user, project) for host in hosts}
    hosts = {host: has - {RATE_LIMITS} if remedies[host] else has for host, has in hosts.items()}
    for host, has in hosts.items():
        if read_servers := for_mods(host).mcp_servers:
            hosts[host] = has - {SERVER + "*"} | {SERVER + name for name in read_servers(os.environ, home.user)}
    with Guard(home) as guard:

        def denials(mod: str, found: Scan) -> list[str]:
            lines = _absent_programs(found)
            for option, thing, call, tool, given in _named_effects(home, found):
                event = Event(tool, given, cwd=os.getcwd(), kind="mod", stage="effect", mod=ModCall(mod, call))
                if (ruling := guard.check(event)).delivered != "pass":
                    rule, grant = ruling.decision.findings[0].id, f"modgate mods grant {mod} {option} {thing}"
                    lines.append(f"The policy keeps {thing} from it ({rule}). `{grant}` lifts that.")
            return lines

        settings = guard.config.get().mods
        hosts = {host: has | {COST} if settings.prices else has for host, has in hosts.items()}
        report = validate(folder, hosts, has_model=settings.model is not None, denials=denials)
    helped = {
        host: replace(verdict, lost=[*verdict.lost, remedies[host]])
        for host, verdict in report.verdicts.items()
        if remedies[host] and NO_RATE_LIMITS in verdict.lost
    }
    return replace(report, verdicts=report.verdicts | helped)


def _absent_programs(found: Scan) -> list[str]:
    """Mods often try several programs in turn, so this speaks only if none of them is here."""
    programs = found.reach.programs
    if not programs or any("*" in program or shutil.which(program) for program in programs):
        return []
    return [f"It runs {' or '.join(programs)}, which is not installed."]


def _named_effects(home: Home, found: Scan) -> Iterator[tuple[str, str, str, str, Object]]:
    """The effects that the source spells out, each with the option of `mods grant` that would allow it."""
    for name in found.uses.env if "env.get" in found.uses.calls else ():
        if "*" not in name:
            yield "--variable", name, "env.get", "Env", {"name": name, "access": "read"}
    for host in found.reach.hosts:
        if "*" not in host:
            yield "--host", host, "http.fetch", "WebFetch", {"url": f"https://{host}/", "method": "GET"}
    # A computed folder in front of a dotted name is the home if the mod asks for that, and else the project.
    computed = home.user if "HOME" in found.uses.env else os.getcwd()
    for call, tool, paths in (("fs.read", "Read", found.reach.reads), ("fs.write", "Write", found.reach.writes)):
        for path in (f"{computed}{path[1:]}" if path.startswith("*/.") else path for path in paths):
            if "*" not in path:
                given = {"file_path": os.path.abspath(path)} | ({"content": ""} if tool == "Write" else {})
                yield "--path", path, call, tool, given

"""Finds out, for each agent on this machine, whether its calls go through the guard. It runs no agent and no hook."""

import contextlib
import os
import pwd
import re
import shutil
import time
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path

from modgate_adapter.guard.exceptions import Exceptions, exceptions_file
from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.wiring import Site, setting
from modgate_adapter.install.canary import is_intact, read_entry
from modgate_adapter.install.plans import installs
from modgate_adapter.install.sites import hook_file, installed_elsewhere, is_enrolled
from modgate_adapter.state.config import read_config
from modgate_adapter.state.enrolment import fleet_folder
from modgate_adapter.state.guard_report import GuardReport, read_report, report_file
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import locked
from modgate_core.protocol import AgentState, GuardState
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.files import write_atomically

REMEMBERED_DAYS = 7
"""An agent that had our hook counts as present for this long, even if its whole folder has been removed."""
MAX_PROJECTS = 10
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+\.\d+[\w.+-]{0,30}")
_USERS_PROGRAMS = (".local/bin", ".npm-global/bin", ".bun/bin", ".volta/bin", ".opencode/bin", ".claude/local")


def survey(home: Home) -> bool:
    """Bring the report for core up to date. Returns whether core would hear something new."""
    if not is_enrolled(home):
        return False
    site = Site(scope="user", home=home.user, state=home.state, project=home.user, env={})
    with locked(fleet_folder(home)):
        before = read_report(home)
        report = before.model_copy(deep=True)
        report.projects = _projects(home, before.projects)
        agents = [agent for host in HOSTS.values() if (agent := _agent(host, site, report))]
        report.state = GuardState(user=user_name(), agents=agents)
        if report != before and is_enrolled(home):
            write_atomically(report_file(home), report.model_dump_json(indent=2) + "\n")
    return report.state != before.state


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name[:100]
    except KeyError:
        return str(os.geteuid())


def _agent(host: Host, site: Site, report: GuardReport) -> AgentState | None:
    """None if the agent is not on this machine."""
    program, today = _program(host, site, report), date.today().toordinal()
    absent = AgentState(name=host.name, version=_version(program) if program else "")
    try:
        states = [_state(host, known, absent, report.projects) for known in installs(host, site, or_lost=True)]
    except (ModgateError, OSError) as error:  # What cannot be examined must not go on counting as guarded.
        return absent.model_copy(update={"faults": [_short(str(error))]})
    if elsewhere := installed_elsewhere(host, site):
        absent.scope, absent.faults = "project", [_short(f"Only some folders are guarded: {'; '.join(elsewhere)}.")]
    was_hooked = today - report.last_hooked.get(host.name, 0) <= REMEMBERED_DAYS
    # A managed install hooks every agent, so it says nothing of which ones this user has.
    if not (program or was_hooked or host.setup.folder(site).is_dir() or elsewhere or any(map(_is_own, states))):
        return None
    best = min(states, key=lambda state: (bool(state.gap), not state.hooked, state.scope != "managed"), default=absent)
    if best.hooked:
        report.last_hooked[host.name] = today
    return best


def _short(text: str) -> str:
    """A path need not be UTF-8, but the report must be."""
    return text[:500].encode(errors="replace").decode()


def _is_own(state: AgentState) -> bool:
    return state.scope != "managed"


def _state(host: Host, site: Site, agent: AgentState, projects: list[Path]) -> AgentState:
    state = agent.model_copy(update={"scope": site.scope, "faults": []})
    try:
        entry = read_entry(host, site)
        if not is_intact(host, site, entry):
            raise ModgateError(f"modgate's entry in {hook_file(host, site)} has been edited.")
        if entry.first_release and not (entry.python.exists() and entry.script.exists()):
            raise ModgateError(f"The modgate that {hook_file(host, site)} names is gone.")
        if os.path.realpath(entry.home.state) != os.path.realpath(site.state):
            state.paused = _is_paused(entry.home)
            raise ModgateError(f"Its hook uses the state in {entry.home.state}, which is not this device's.")
    except ModgateError as error:
        state.faults.append(_short(str(error)))
        return state
    state.hooked = True
    state.trusted = host.setup.is_trusted(site) if host.setup.is_trusted else None
    found = [
        text for project in (site.home, *projects) for text in host.setup.obstacles(replace(site, project=project))
    ]
    state.switched_off = [_short(text) for text in dict.fromkeys(found)][:10]
    return state


def _is_paused(home: Home) -> bool:
    """Core decides what an enrolled state enforces, so only another one can be paused or observing."""
    is_lifted = read_config(home.config).policy.observe or Exceptions.read(exceptions_file(home)).is_paused(time.time())
    return is_lifted and not is_enrolled(home)


def _program(host: Host, site: Site, report: GuardReport) -> Path | None:
    known = report.programs.get(host.name)
    if known and known.exists():
        return known
    folders = os.pathsep.join([os.environ.get("PATH", ""), *(str(site.home / name) for name in _USERS_PROGRAMS)])
    for name in host.setup.programs:
        if found := shutil.which(name, path=folders):
            report.programs[host.name] = Path(found).absolute()
            return report.programs[host.name]
    return None


def _version(program: Path) -> str:
    """From the npm package that holds the program, or else from a folder's name on the way to it."""
    real = program.resolve()
    for folder in real.parents[:3]:
        if "node_modules" in folder.parts and isinstance(version := setting(folder / "package.json", "version"), str):
            return version[:100]
    found = _VERSION.search("/".join(real.parts[-3:]))
    return found[0] if found else ""


def _projects(home: Home, known: list[Path]) -> list[Path]:
    recent, ledger = [], Ledger(home.ledger)
    with contextlib.suppress(ModgateError), ledger.open() as chain:
        facts = [record.decision.facts for record in islice(chain.newest(), MAX_PROJECTS)]
        recent = [Path(one["project"]) for one in facts if one]
    new = [path for path in dict.fromkeys(recent) if path not in known]
    return [path for path in (*new, *known) if os.path.isdir(path)][:MAX_PROJECTS]

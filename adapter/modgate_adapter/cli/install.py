"""`install` and `uninstall`."""

import os
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.hosts.registry import HOSTS, find_host
from modgate_adapter.state.config import editing_config, read_config
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError

if TYPE_CHECKING:
    from modgate_adapter.install.plans import Plan


class ScopeName(StrEnum):
    user = "user"
    project = "project"
    managed = "managed"


HostNames = Annotated[list[str] | None, typer.Argument(metavar="[HOST]...", help=f"Any of {', '.join(HOSTS)}.")]
ScopeOption = Annotated[ScopeName, typer.Option(help="Your own settings, this project's, or every user's (as root).")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the change, and write nothing.")]

app = typer.Typer()


@app.command()
def install(
    hosts: HostNames = None,
    scope: ScopeOption = ScopeName.user,
    observe: Annotated[bool, typer.Option("--observe", help="Record every decision, but stop nothing.")] = False,
    lock_mods: Annotated[
        bool, typer.Option("--lock-mods", help="At managed scope, let users' mods load only through modgate.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Put modgate's hook into the agents' settings. With no HOST, into those found on this machine."""
    from modgate_adapter.install.containers import disk_note
    from modgate_adapter.install.plans import carry_out, has_first_entries, plan_install
    from modgate_adapter.install.sites import current_site, is_enrolled, is_present

    home = Home.from_environment()
    site = replace(current_site(home, scope.value), locks_mods=lock_mods)
    if lock_mods and site.scope != "managed":
        raise InputError("--lock-mods is an administrator's setting, so it needs `--scope managed`.")
    require_root(scope, dry_run)
    present = [host for host in HOSTS.values() if site.scope in host.setup.scopes and is_present(host, site)]
    chosen = [find_host(name) for name in dict.fromkeys(hosts or ())] or present
    if not chosen:
        raise InputError(f"No agent was found here. Name one: `modgate install HOST`, of {', '.join(HOSTS)}.")
    if observe and site.scope == "managed":
        raise InputError("--observe is each user's own setting, so it does not go with `--scope managed`.")
    if observe and is_enrolled(home):
        raise InputError("This machine is enrolled, so core decides what is enforced. Set modes in its policy instead.")
    if site.scope == "project" and site.project == home.user:
        raise InputError("This is your home folder, whose settings are the user's. Run this in a project.")
    plans = [plan_install(host, site) for host in chosen]
    mode = "" if site.scope == "managed" else _set_mode(home, observe, dry_run)
    reports = []
    for plan in plans:
        replaces = site.scope != "managed" and has_first_entries(plan.host, site) and plan.host.setup.after_replacing
        steps = [f"An earlier release wrote the entries that this replaces. {replaces}"] if replaces else []
        if not dry_run:
            carry_out(plan)
            steps += _steps(plan, plan.host in present)
        reports.append(_report(plan, dry_run) | {"steps": steps})
    closing = "Nothing was written." if dry_run else "Restart any agent that is running. `modgate doctor` checks them."
    _show({"hosts": reports, "observe": observe, "dry_run": dry_run}, [mode, disk_note(site), closing], as_json)


@app.command()
def uninstall(
    hosts: HostNames = None, scope: ScopeOption = ScopeName.user, dry_run: DryRun = False, as_json: AsJson = False
) -> None:
    """Take modgate's entries out of the agents' settings. With no HOST, out of all. Records and policy stay."""
    from modgate_adapter.install.plans import carry_out, plan_uninstall
    from modgate_adapter.install.sites import current_site, installed_elsewhere, known_sites

    site = current_site(Home.from_environment(), scope.value)
    require_root(scope, dry_run)
    chosen = [find_host(name) for name in dict.fromkeys(hosts or HOSTS)]
    plans = [
        plan_uninstall(host, known)
        for host in chosen
        if site.scope in host.setup.scopes
        for known in known_sites(host, site)
    ]
    for plan in () if dry_run else plans:
        carry_out(plan)
    reports = [_report(plan, dry_run) for plan in plans if plan.changed]
    notes = [] if reports else [f"modgate has no entries there, at {site.scope} scope."]
    notes += [f"Still installed: {where}." for host in chosen for where in installed_elsewhere(host, site)]
    _show({"hosts": reports, "dry_run": dry_run}, [*notes, "Nothing was written." if dry_run else ""], as_json)


def require_root(scope: ScopeName, dry_run: bool) -> None:
    if scope == "managed" and not dry_run and os.geteuid() != 0:
        raise InputError("Managed settings belong to root. Run this with sudo.")


def _set_mode(home: Home, observe: bool, dry_run: bool) -> str:
    """Returns what to tell the user about it."""
    was_observing = read_config(home.config).policy.observe
    if was_observing != observe and not dry_run:
        with editing_config(home.config) as document:
            document.setdefault("policy", {})["observe"] = observe
    if observe:
        return "Observing: every call is recorded and none is stopped. `modgate install` without --observe enforces."
    return "Observe mode is now off: modgate enforces on every agent." if was_observing else ""


def _steps(plan: "Plan", is_present: bool) -> list[str]:
    from modgate_adapter.install.sites import closed_folders

    steps = list(plan.host.setup.obstacles(plan.site))
    for change in plan.changed:
        if change.before and change.before.lost_bom:
            steps.append(f"{plan.host.title} cannot read a byte order mark, so {change.path} has none until uninstall.")
    if plan.site.scope == "project":
        steps.append("These entries name paths on this machine. Do not commit them: they would block others' agents.")
    if plan.site.scope == "managed":
        steps += closed_folders(plan.site)
    if not is_present:
        steps.append(f"{plan.host.title} was not found on this machine. The entries work once it is installed.")
    return steps


def _report(plan: "Plan", dry_run: bool) -> dict[str, Any]:
    files = [
        {"path": str(change.path), "action": change.action, **({"diff": change.diff()} if dry_run else {})}
        for change in plan.changed or plan.changes[:1]
    ]
    return {"host": plan.host.name, "scope": plan.site.scope, "files": files}


def _show(report: dict[str, Any], notes: list[str], as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    for host in report["hosts"]:
        for file in host["files"]:
            verb = f"would be {file['action']}" if report["dry_run"] else file["action"]
            say(f"{host['host']}: {file['path']} {'is up to date' if file['action'] == 'unchanged' else verb}")
            if file.get("diff"):
                say(file["diff"].expandtabs(2))
        for step in host.get("steps", ()):
            say(f"  ! {step}")
    for note in filter(None, notes):
        say(note)

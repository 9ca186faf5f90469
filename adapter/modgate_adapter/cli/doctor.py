"""`doctor`: proof that each agent's hook fires and holds."""

from typing import Any

import typer

from modgate_adapter.cli.install import HostNames
from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.hosts.registry import HOSTS, find_host
from modgate_adapter.state.home import Home
from modgate_engine.errors import ModgateError
from modgate_engine.text import printable

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}

app = typer.Typer()


@app.command()
def doctor(hosts: HostNames = None, as_json: AsJson = False) -> None:
    """Send a harmless call through each agent's hook, and name what would keep it from holding. Exits 1 on a fault."""
    from modgate_adapter.install.containers import disk_note
    from modgate_adapter.install.doctor import Check, examine
    from modgate_adapter.install.plans import installs
    from modgate_adapter.install.sites import current_site, is_present

    here = current_site(Home.from_environment())
    found: list[tuple[str, str | None, list[Check]]] = []
    for host in map(find_host, dict.fromkeys(hosts or HOSTS)):
        try:
            sites = installs(host, here, or_lost=True)
        except ModgateError as error:
            found.append((host.name, None, [Check("entries", "fail", str(error))]))
            continue
        found += [(host.name, site.scope, list(examine(host, site))) for site in sites]
        if not sites and (hosts or is_present(host, here)):
            message = f"{host.title} is not guarded here. Run `modgate install {host.name}`."
            found.append((host.name, None, [Check("entries", "fail" if hosts else "warn", message)]))
    faults = sum(check.status == "fail" for _, _, checks in found for check in checks)
    installed = any(scope for _, scope, _ in found)
    reports = [{"host": name, "scope": scope, "checks": list(map(vars, checks))} for name, scope, checks in found]
    if as_json:
        print_json({"ok": installed and not faults, "hosts": reports, "disk": disk_note(here)})
    else:
        _show(reports)
        if note := disk_note(here):
            say(note)
        summary = f"{faults} {'fault' if faults == 1 else 'faults'} found." if faults else "No fault found."
        say(summary if installed else "modgate is installed in no agent. Run `modgate install`.")
    raise typer.Exit(0 if installed and not faults else 1)


def _show(reports: list[dict[str, Any]]) -> None:
    for report in reports:
        say(report["host"] + (f", {report['scope']} scope" if report["scope"] else ""))
        for check in report["checks"]:
            label = typer.style(f"{check['status']:<7}", fg=_COLOURS.get(check["status"]), bold=True)
            typer.echo(f"  {label} {check['name']:<11} " + printable(check["message"]).replace("\n", " "))
        say()

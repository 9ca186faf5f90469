"""`status`: what is in force on this machine."""

import importlib.metadata
import os
import time
from typing import Any

import typer

from modgate_adapter.cli import fleet
from modgate_adapter.cli.output import AsJson, Section, print_json, say
from modgate_adapter.guard.exceptions import Exceptions, describe, exceptions_file, when
from modgate_adapter.guard.in_force import InForce, Policy
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.install.canary import last_call
from modgate_adapter.install.plans import installs
from modgate_adapter.install.sites import current_site
from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import daemon_status
from modgate_engine.decisions import mode_of
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.ledger import Ledger

app = typer.Typer()


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show what is in force on this machine. Exits 1 if something is wrong."""
    home = Home.from_environment()
    report: dict[str, Any] = {"version": importlib.metadata.version("modgate"), "home": str(home.state), "problems": []}
    rows = [("modgate", f"{report['version']}, with its state in {home.state}")]
    in_force = InForce(home)
    in_force.config.get()
    for section in (_hosts, _mode, _policy, fleet.status_section, _daemon, _evidence):
        try:
            fields, lines = section(in_force)
        except ModgateError as error:
            fields, lines = {"problems": [str(error)]}, []
        report["problems"] += fields.pop("problems", [])
        report |= fields
        rows += lines
    if as_json:
        print_json(report)
    else:
        for label, text in rows + [("Problem", problem) for problem in report["problems"]]:
            say(f"{label:<10} " + text.replace("\n", "\n" + " " * 11))
    raise typer.Exit(1 if report["problems"] else 0)


def _hosts(in_force: InForce) -> Section:
    here, found, rows = current_site(in_force.home), {}, []
    for host in HOSTS.values():
        if scopes := [site.scope for site in installs(host, here)]:
            call = last_call(in_force.home, host)
            found[host.name] = {"scopes": scopes, "last_call": call and call.time}
            called = f"last called {call.time}" if call else "has not called yet"
            rows.append(("Agent", f"{host.name}, at {' and '.join(scopes)} scope; {called}"))
    return {"hosts": found}, rows or [("Agents", "none is guarded here. `modgate install` sets them up.")]


def _mode(in_force: InForce) -> Section:
    stored = Exceptions.read(exceptions_file(in_force.home))
    mode = in_force.override() or "enforce"
    text = {
        "enforce": "enforcing",
        "observe": "observing: nothing is stopped. `modgate install` without --observe enforces.",
        "pause": f"paused until {when(stored.paused_until)}. `modgate resume` ends the pause.",
    }[mode]
    live = [granted for granted in in_force.exceptions() if granted.expires > time.time()]
    rows = [("Exception", describe(one)) for one in live]
    return {"mode": mode, "exceptions": [one.to_json() for one in live]}, [("Mode", text), *rows]


def _policy(in_force: InForce) -> Section:
    project, untrusted = in_force.layers.find_project(os.getcwd())
    policy, problems = in_force.policy(project)
    packs = {"base": policy.base, "user": policy.user, "project": policy.project}
    layers = {name: pack.digest for name, pack in packs.items() if pack}
    profile = policy.profile or policy.base.data.get("profile", "default")
    rows = [("Policy", ", ".join(f"{name} {digest[:12]}" for name, digest in layers.items()) + f"; {profile} profile")]
    if untrusted:
        rows.append(("Untrusted", f"{untrusted} has a policy that does not run until `modgate policy trust`."))
    unused = _unused_modes(policy)
    rows += [("Unused", f"config.toml sets a mode for `{name}`, which is no rule here.") for name in unused]
    fields = {"layers": layers, "profile": profile, "untrusted_project": untrusted, "unused_modes": unused}
    return {**fields, "problems": problems}, rows


def _unused_modes(policy: Policy) -> list[str]:
    """No error, since such a mode may be meant for another project's rule."""
    if not policy.modes:
        return []
    from modgate_engine.rego.catalogue import catalogue

    ids = {entry.id for pack in policy.packs for entry in catalogue(pack)}
    return [name for name in policy.modes if all(mode_of(rule, [{name: "off"}]) != "off" for rule in ids)]


def _daemon(in_force: InForce) -> Section:
    daemon = daemon_status(in_force.home)
    text = f"running as process {daemon['pid']}" if daemon else "not running; the next call starts it"
    if daemon and not daemon["current"]:
        text += f", from another install of modgate ({daemon.get('python', 'an earlier release')})"
    return {"daemon": {"running": daemon is not None, "pid": daemon and daemon["pid"]}}, [("Daemon", text)]


def _evidence(in_force: InForce) -> Section:
    ledger = Ledger(in_force.home.ledger)
    if not ledger.paths():
        return {"evidence": {"records": 0}}, [("Evidence", "nothing is recorded yet")]
    with ledger.open() as chain:
        count = chain.count()
        fields = {"records": count, "head": vars(chain.head()), "predecessor": chain.predecessor}
        rows = [("Evidence", f"{count} record{'s' * (count != 1)} in chain {chain.chain[:8]}")]
        if earlier := chain.predecessor:
            rows.append(("", f"it follows chain {earlier['chain'][:8]}, which was set aside: {earlier['reason']}"))
    return {"evidence": fields}, rows

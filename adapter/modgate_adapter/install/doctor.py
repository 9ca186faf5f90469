"""Examines each install. A check is `ok` only if it was made and held."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.wiring import PACKAGE, Site
from modgate_adapter.install.canary import Entry, last_call, read_entry, send_canary
from modgate_adapter.install.plans import has_receipt, is_installed, plan_install
from modgate_adapter.install.sites import hook_file, known_sites, require_root_owned
from modgate_engine.errors import ModgateError

Status = Literal["ok", "warn", "fail", "unknown"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    message: str


def installs(host: Host, site: Site, or_lost: bool = False) -> list[Site]:
    """Those that apply in this folder, at any scope. A lost one has a receipt, but its entries are gone."""
    sites = [known for scope in host.setup.scopes for known in known_sites(host, replace(site, scope=scope))]
    # In the home folder, a project's settings are the user's.
    distinct = {hook_file(host, known): known for known in reversed(sites)}
    return [
        known
        for known in reversed(distinct.values())
        if is_installed(host, known) or (or_lost and has_receipt(host, known))
    ]


def examine(host: Host, site: Site) -> Iterator[Check]:
    again = f"Run `modgate install {host.name}" + ("`." if site.scope == "user" else f" --scope {site.scope}`.")
    try:
        entry = read_entry(host, site)
    except ModgateError as error:
        yield _settings_fault(host, site) or Check("entries", "fail", f"{error} {again}")
        return
    entries = _entries(host, site, entry, again)
    yield entries
    if site.scope == "project" and entries.status != "ok":
        # A cloned repository's settings can hold any command.
        yield Check("canary", "unknown", "Not sent: this project's command is not one that this modgate wrote.")
    else:
        yield _canary(host, site, entry)
    yield from (Check("settings", "fail", obstacle) for obstacle in host.setup.obstacles(site))
    yield _last_call(host, entry)
    yield Check("not checked", "unknown", host.setup.unchecked)


def _settings_fault(host: Host, site: Site) -> Check | None:
    try:
        plan_install(host, site)
    except ModgateError as error:
        return Check("entries", "fail", str(error))
    return None


def _entries(host: Host, site: Site, entry: Entry, again: str) -> Check:
    if not os.access(entry.python, os.X_OK):
        return Check("entries", "fail", f"The interpreter {entry.python} has moved or is gone. {again}")
    if not entry.script.is_file():
        return Check("entries", "fail", f"The hook client {entry.script} has moved or is gone. {again}")
    try:
        if site.scope == "managed":
            require_root_owned(entry.python, entry.script)
            if entry.script.parent != PACKAGE:
                return Check("entries", "unknown", f"They run the modgate of {entry.python}; run that one's doctor.")
        if entry.python.parent == Path(site.python).parent and entry.python.samefile(site.python):
            site = replace(site, python=str(entry.python))  # `python` and `python3` of one environment.
        stale = plan_install(host, site).changed
    except ModgateError as error:
        return Check("entries", "fail", str(error))
    if not stale:
        return Check("entries", "ok", f"{hook_file(host, site)} is up to date.")
    if site.scope != "managed" and entry.home.state != site.state:
        cause = f"they keep their state in {entry.home.state}, and this command in {site.state}"
    elif entry.script.parent != PACKAGE or str(entry.python) != site.python:
        cause = f"they run another modgate, that of {entry.python}"
    elif any(change.before and change.before.lost_bom and (change.old or "")[:1] == "\ufeff" for change in stale):
        cause = f"{host.title} cannot read a file that starts with a byte order mark"
    else:
        cause = "they were edited, or mods, masking or modgate itself changed since"
    paths = " and ".join(str(change.path) for change in stale)
    return Check("entries", "fail", f"The entries in {paths} are stale: {cause}. {again}")


def _canary(host: Host, site: Site, entry: Entry) -> Check:
    try:
        record = send_canary(host, site, entry)
    except ModgateError as error:
        return Check("canary", "fail", str(error))
    if record.decision.facts is None:
        return Check("canary", "fail", f"The gate cannot decide any call: {record.decision.findings[0].reason}")
    if record.override:
        remedy = {"observe": "Observe mode is on; `modgate install`", "pause": "A pause is on; `modgate resume`"}
        return Check("canary", "warn", f"Recorded as {record.id}, but let through. {remedy[record.override]} ends it.")
    if record.delivered == "pass":
        return Check("canary", "warn", f"Recorded as {record.id}, but this policy lets `{record.summary}` through.")
    return Check("canary", "ok", f"The hook's command stopped it, and recorded it as {record.id}.")


def _last_call(host: Host, entry: Entry) -> Check:
    try:
        call = last_call(entry.home, host)
    except ModgateError as error:
        return Check("last call", "unknown", str(error))
    if call is None:
        return Check("last call", "unknown", f"{host.title} itself has not called yet. Use it once, and look again.")
    return Check("last call", "ok", f"{call.time}, recorded as {call.id}.")

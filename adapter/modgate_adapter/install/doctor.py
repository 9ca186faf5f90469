"""Examines each install. A check is `ok` only if it was made and held."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.wiring import PACKAGE, Site
from modgate_adapter.install.canary import Entry, is_intact, last_call, read_entry, send_canary
from modgate_adapter.install.plans import plan_install
from modgate_adapter.install.sites import hook_file, require_root_owned
from modgate_adapter.modstore.moving import warning
from modgate_engine.errors import ModgateError

Status = Literal["ok", "warn", "fail", "unknown"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    message: str


def examine(host: Host, site: Site) -> Iterator[Check]:
    again = f"Run `modgate install {host.name}" + ("`." if site.scope == "user" else f" --scope {site.scope}`.")
    try:
        entry = read_entry(host, site)
    except ModgateError as error:
        yield _settings_fault(host, site) or Check("entries", "fail", f"{error} {again}")
        return
    entries = _entries(host, site, entry, again)
    yield entries
    if site.scope == "project" and entries.status not in ("ok", "warn"):
        # A cloned repository's settings can hold any command.
        yield Check("canary", "unknown", "Not sent: this project's command is not one that this modgate wrote.")
    else:
        yield _canary(host, site, entry)
    yield from (Check("settings", "fail", obstacle) for obstacle in host.setup.obstacles(site))
    outside = for_mods(host.name).own_mods(site.env, site.home, site.project)
    yield from (Check("mods", "warn", warning(host, mod)) for mod in outside)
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
        is_this_install = entry.script.parent == PACKAGE and str(entry.python) == site.python
        if entry.first_release and is_this_install and is_intact(host, site, entry):
            message = "An earlier release wrote them. They guard, but may fail open if modgate is moved or removed."
            return Check("entries", "warn", f"{message} {again}")
    except ModgateError as error:
        return Check("entries", "fail", str(error))
    if not stale:
        return Check("entries", "ok", f"{hook_file(host, site)} is up to date.")
    if site.scope != "managed" and entry.home.state != site.state:
        cause = f"they keep their state in {entry.home.state}, and this command in {site.state}"
    elif not is_this_install:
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

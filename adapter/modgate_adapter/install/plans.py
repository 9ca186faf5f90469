"""Installing and uninstalling. Every file is read and checked before the first is written."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.wiring import PACKAGE, Site
from modgate_adapter.install.canary import read_entry
from modgate_adapter.install.changes import Change, installing, read_text, removing
from modgate_adapter.install.documents import may_hold_ours
from modgate_adapter.install.receipts import Receipt, Receipts, receipts_file
from modgate_adapter.install.sites import current_site, hook_file, known_sites, require_root_owned, site_of, with_needs
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.files import write_atomically


@dataclass(frozen=True)
class Plan:
    host: Host
    site: Site
    changes: list[Change]

    @property
    def changed(self) -> list[Change]:
        return [change for change in self.changes if change.action != "unchanged"]


def plan_install(host: Host, site: Site) -> Plan:
    """Raises ModgateError."""
    if site.scope not in host.setup.scopes:
        raise InputError(f"{host.title} has no {site.scope} settings. Install {host.name} with `--scope user`.")
    if site.scope == "managed":
        require_root_owned(Path(site.python), PACKAGE / "hook.py")
    files = _receipt(Receipts.read(receipts_file(site)), host, site).files
    return Plan(host, site, [installing(file, files.get(file.path)) for file in host.setup.files(with_needs(site))])


def plan_uninstall(host: Host, site: Site) -> Plan:
    """Raises ModgateError. It reads none of modgate's settings, so broken ones cannot hold it up."""
    files = _receipt(Receipts.read(receipts_file(site)), host, site).files
    return Plan(host, site, [removing(file, files.get(file.path)) for file in host.setup.files(site)])


def carry_out(plan: Plan) -> None:
    """The receipt is written first, so that an install that is cut short can still be undone."""
    stays = any(change.before for change in plan.changes)
    path = receipts_file(plan.site)
    if not stays and not plan.changed and not path.exists():
        return
    with Receipts.editing(path) as receipts:
        receipt = _receipt(receipts, plan.host, plan.site)
        receipts.installs = [other for other in receipts.installs if other is not receipt]
        if stays:
            receipt.files = {change.path: change.before for change in plan.changes if change.before}
            missing = [folder for file in receipt.files for folder in file.parents if not os.path.lexists(folder)]
            receipt.folders = sorted({*receipt.folders, *missing})
            receipts.installs.append(receipt)
        else:
            _write(plan)
            for folder in sorted(receipt.folders, reverse=True):
                with contextlib.suppress(OSError):  # It stays if anything else is in it.
                    folder.rmdir()
    if plan.site.scope == "managed":
        _publish(path, receipts)
    if stays:
        _write(plan)


def refresh(home: Home) -> list[str]:
    """Bring this user's installs in line with the settings, as after a change of mods. Returns lines to show."""
    here = current_site(home)
    lines = []
    for receipt in Receipts.read(receipts_file(here)).installs:
        host = HOSTS[receipt.host]
        site = site_of(receipt, host, here)
        # A changed command would lose the trust that Codex has in it, and then be skipped without a word.
        site = replace(site, first_release=has_first_entries(host, site))
        try:
            # Entries that a person has taken out by hand stay out.
            plan = plan_install(host, site) if is_installed(host, site) else None
            if plan and plan.changed:
                carry_out(plan)
                lines += [f"Updated {host.title}'s entries. Restart it to use them.", *host.setup.obstacles(site)]
        except ModgateError as error:
            lines.append(f"{host.title}'s entries were not updated. {error} Then run `modgate install {host.name}`.")
    return lines


def is_installed(host: Host, site: Site) -> bool:
    return may_hold_ours(read_text(hook_file(host, site)) or "")


def has_first_entries(host: Host, site: Site) -> bool:
    """Whether the entries there are those of the first release."""
    try:
        return read_entry(host, site).first_release
    except ModgateError:
        return False


def has_receipt(host: Host, site: Site) -> bool:
    return bool(_receipt(Receipts.read(receipts_file(site)), host, site).files)


def _receipt(receipts: Receipts, host: Host, site: Site) -> Receipt:
    """The stored receipt for this install, or a new one."""
    path = hook_file(host, site)
    for receipt in receipts.installs:
        if receipt.host == host.name and path in receipt.files:
            return receipt
    env = {name: os.path.abspath(site.env[name]) for name in host.setup.variables if site.env.get(name)}
    return Receipt(host=host.name, scope=site.scope, project=site.project if site.scope == "project" else None, env=env)


def _publish(path: Path, receipts: Receipts) -> None:
    """Every user's `doctor` reads the machine's receipts."""
    path.parent.chmod(0o755)
    path.chmod(0o644)
    if not receipts.installs:
        path.unlink()
        with contextlib.suppress(OSError):
            path.parent.rmdir()


def _write(plan: Plan) -> None:
    """Managed files are for everyone to read. If one write fails, those before it are undone."""
    managed = plan.site.scope == "managed"
    umask = os.umask(0o022) if managed else None
    done: list[Change] = []
    try:
        for change in plan.changed:
            if read_text(change.path) != change.old:
                raise ModgateError(f"{change.path} changed while modgate was at work. Run this again.")
            _store(change.path, change.new, 0o644 if managed else 0o600)
            done.append(change)
    except (ModgateError, OSError):
        for change in done:
            _store(change.path, change.old, 0o644 if managed else 0o600)
        raise
    finally:
        if umask is not None:
            os.umask(umask)


def _store(path: Path, text: str | None, mode: int) -> None:
    """A link stays a link, also to a file that is not there."""
    if text is None:
        path.resolve().unlink()
    else:
        write_atomically(path, text, mode)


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

"""Where an install goes, and which ones there are."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.wiring import PACKAGE, Scope, Site
from modgate_adapter.install.receipts import Receipt, Receipts, receipts_file
from modgate_adapter.state.config import read_config
from modgate_adapter.state.enrolment import enrolment_file
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError
from modgate_engine.facts import project_root


def current_site(home: Home, scope: Scope = "user") -> Site:
    """For this folder and this environment. What it must serve is left to `with_needs`."""
    project = Path(project_root(os.getcwd(), str(home.user)))
    return Site(scope=scope, home=home.user, state=home.state, project=project, env=dict(os.environ))


def with_needs(site: Site) -> Site:
    """A managed entry serves users whose settings we cannot know, so it hooks everything."""
    if site.scope == "managed":
        return replace(site, masks=True, mods=True)
    home = Home(site.state, site.home)
    config = read_config(home.config)
    folders = config.mods.plugin_dirs
    site = replace(site, masks=config.secrets.mask_output, mods=bool(folders) or is_enrolled(home))
    return replace(site, mods_read_usage=any(map(_reads_usage, folders)))


def _reads_usage(folder: Path) -> bool:
    from modgate_engine.mods.errors import ModError
    from modgate_engine.mods.loading.manifest import read_mod
    from modgate_engine.mods.loading.sources import read_sources

    try:
        manifest = read_mod(folder)
        return read_sources(manifest.root, manifest.module).mention(r"\bsession\.(usage|measure)\b")
    except ModError:
        return False


def is_enrolled(home: Home) -> bool:
    return enrolment_file(home).exists()


def is_present(host: Host, site: Site) -> bool:
    return host.setup.folder(site).is_dir() or any(map(shutil.which, host.setup.programs))


def site_of(receipt: Receipt, host: Host, site: Site) -> Site:
    """The site that a receipt was made for."""
    env = {name: value for name, value in site.env.items() if name not in host.setup.variables}
    return replace(site, scope=receipt.scope, project=receipt.project or site.project, env=env | receipt.env)


def known_sites(host: Host, site: Site) -> list[Site]:
    """`site`, and those of its scope and project that were installed while the host's folder was elsewhere."""
    found = {hook_file(host, site): site}
    for receipt in Receipts.read(receipts_file(site)).installs:
        if (receipt.host, receipt.scope) == (host.name, site.scope) and receipt.project in (None, site.project):
            earlier = site_of(receipt, host, site)
            found.setdefault(hook_file(host, earlier), earlier)
    return list(found.values())


def hook_file(host: Host, site: Site) -> Path:
    return host.setup.files(site)[0].path


def require_root_owned(python: Path, script: Path) -> None:
    """A managed hook is worth nothing if a user can change the program behind it."""
    for program in (python, python.resolve(), script.resolve()):
        for path in (program, *program.parents):
            status = path.stat()
            others_write = status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and status.st_gid != 0)
            if status.st_uid != 0 or (others_write and not status.st_mode & stat.S_ISVTX):
                raise InputError(
                    f"Managed scope needs a modgate that only root can change, but others can change {path}. "
                    "As root, install modgate in a virtual environment such as /opt/modgate, and run that one."
                )


def closed_folders(site: Site) -> list[str]:
    """A warning for each folder on the way to modgate that other users cannot enter."""
    folders = {*Path(site.python).parents, *Path(site.python).resolve().parents, *PACKAGE.parents}
    return [
        f"Other users cannot enter {folder}, so their agents are blocked. Install modgate elsewhere."
        for folder in sorted(folders)
        if not folder.stat().st_mode & stat.S_IXOTH
    ]


def installed_elsewhere(host: Host, site: Site) -> list[str]:
    """This user's installs of the host at another scope or in another project."""
    return [
        f"{host.name} at {receipt.scope} scope" + (f" in {receipt.project}" if receipt.project else "")
        for receipt in Receipts.read(receipts_file(replace(site, scope="user"))).installs
        if receipt.host == host.name and (receipt.scope != site.scope or receipt.project not in (None, site.project))
    ]

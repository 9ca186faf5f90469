"""`enroll`, `sync` and `unenroll`, and what `status` shows on an enrolled machine."""

import functools
import json
import os
import socket
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from modgate_adapter.cli.output import AsJson, Section, complain, print_json, say
from modgate_adapter.guard.exceptions import when
from modgate_adapter.guard.in_force import InForce
from modgate_adapter.state import enrolment as state
from modgate_adapter.state.answers import read_answers
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.state.rollout import is_managed
from modgate_adapter.sync.ledger import waiting_records
from modgate_adapter.transport.control import start_daemon
from modgate_engine.errors import InputError, ModgateError
from modgate_signing.dsse import unverified_payload
from modgate_signing.errors import KeyFileError
from modgate_signing.keys import key_id, parse_public_key, public_pem

Token = Annotated[str, typer.Option(envvar="MODGATE_TOKEN", metavar="T", help="From `modgate core token`.")]
Authority = Annotated[Path | None, typer.Option("--ca", metavar="FILE", help="Trust this CA for core's certificate.")]
Proxy = Annotated[str, typer.Option(metavar="URL", help="Reach core through this HTTP proxy.", show_default=False)]
AllowHttp = Annotated[bool, typer.Option("--allow-http", help="Use plain HTTP although core is not on loopback.")]


class Reach(StrEnum):
    user = "user"
    managed = "managed"


app = typer.Typer()


@app.command()
def enroll(
    url: Annotated[str, typer.Argument(help="Core's address.")],
    token: Annotated[
        str | None,
        typer.Option(envvar="MODGATE_TOKEN", metavar="T", help="From `modgate core token`. Without it, you sign in."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the sign-in page. Otherwise only show the code.")] = True,
    name: Annotated[str | None, typer.Option(help="How core lists this machine. Default: its host name.")] = None,
    root: Annotated[Path | None, typer.Option(metavar="PEM", help="Refuse a core with another root key.")] = None,
    ca: Authority = None,
    proxy: Proxy = "",
    allow_http: AllowHttp = False,
    scope: Annotated[Reach, typer.Option(help="Yourself, or every user (as root, with the hooks too).")] = Reach.user,
    short_lived: Annotated[
        bool,
        typer.Option("--short-lived", help="For a container or job: upload after each turn, and retire once gone."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Join a core. Its policy becomes the base layer, and this machine's records, earlier ones too, go to it."""
    from modgate_adapter.install.survey import survey
    from modgate_adapter.sync import membership

    home = Home.from_environment()
    try:
        pinned = parse_public_key(_pem(root)) if root else None
    except KeyFileError as error:
        raise InputError(f"{root}: {error}") from None
    core = address(url, ca, proxy, allow_http)
    if scope == "managed":
        from modgate_adapter.cli.rollout import roll_out

        roll_out(core, token, name or "", pinned, short_lived, as_json)
        return
    way_in = functools.partial(_show_code, browser) if token is None else token
    membership.enrol(home, core, way_in, name or socket.gethostname(), pinned, short_lived=short_lived)
    _refresh_hosts(home)
    survey(home)
    try:
        membership.sync(home)
    except ModgateError as error:
        complain(f"{error} The daemon will try again.")
    start_daemon(home)
    report = _report(home)
    if as_json:
        print_json(report)
    else:
        say(f"Enrolled with {report['url']} in the group {report['group']}. Revision {report['revision']} is in force.")
        if report["person"]:
            say(f"Core records what agents do here under the name {report['person']}.")
        say(f"Core's root key, now pinned, is {report['root'][:16]}.")


@app.command()
def sync(as_json: AsJson = False) -> None:
    """Pull the bundle and push the evidence now. Exits 1 if the bundle is refused, or evidence is held back."""
    from modgate_adapter.install.rollout import keep_enrolled
    from modgate_adapter.install.survey import survey
    from modgate_adapter.sync import membership
    from modgate_adapter.sync.client import SyncError

    home = Home.from_environment()
    keep_enrolled(home)
    survey(home)
    try:
        synced = membership.sync(home)
    except SyncError as error:
        raise ModgateError(f"{error} The last verified bundle holds, and the evidence is kept.") from None
    report = _report(home) | vars(synced)
    if as_json:
        print_json(report)
    else:
        say(report["refused"] or f"Revision {report['revision']} is {'now' if synced.changed else 'still'} in force.")
        say(f"Core took {synced.uploaded} new record{'s' * (synced.uploaded != 1)}.")
        if report["upload_problem"]:
            say(report["upload_problem"])
    raise typer.Exit(1 if report["refused"] or report["upload_problem"] else 0)


@app.command()
def unenroll(
    scope: Annotated[
        Reach, typer.Option(help="Yourself, or the machine's enrolment of every user (as root).")
    ] = Reach.user,
    as_json: AsJson = False,
) -> None:
    """Leave core. The default pack and this machine's own settings hold again."""
    from modgate_adapter.sync import membership

    if scope == "managed":
        from modgate_adapter.cli.rollout import roll_back

        roll_back(as_json)
        return
    home = Home.from_environment()
    untold = membership.unenrol(home)
    _refresh_hosts(home)
    if as_json:
        print_json({"enrolled": False, "core_told": not untold})
    else:
        say("Unenrolled. The default pack and this machine's own settings hold again.")
    if untold:
        complain(f"Core was not told, and may lack the latest records. {untold}")


def status_section(in_force: InForce) -> Section:
    if not state.read_enrolment(in_force.home):
        waits = "This machine enrols every user, and you are not enrolled yet. `modgate sync` does it, or says why not."
        return {"enrolled": False, "core": None, "problems": [waits] if is_managed(in_force.home) else []}, []
    report = _report(in_force.home)
    waiting = waiting_records(in_force.home, public_pem(Recorder(in_force.home).key.public_key()))
    contact = f"last contact {report['last_contact'] or 'unknown'}; {waiting} record{'s' * (waiting != 1)} to upload"
    rows = [("Core", f"{report['url']}, group {report['group']}, revision {report['revision']}"), ("", contact)]
    if report["person"]:
        rows.append(("", f"enrolled as {report['person']}"))
    if report["unreachable"]:
        rows.append(("", f"{report['unreachable']} The bundle holds meanwhile."))
    if in_force.config.get().policy.model_dump(exclude_defaults=True):
        rows.append(("", "[policy] in config.toml has no effect while this machine is enrolled"))
    refusals = read_answers(in_force.home).refusals
    rows += [("Refused" if refused is refusals[0] else "", str(refused)) for refused in refusals]
    report |= {"refusals": [refused.model_dump(exclude={"fingerprint"}) for refused in refusals]}
    problems = [report[name] for name in ("refused", "upload_problem") if report[name]]
    return {"enrolled": True, "core": report | {"waiting": waiting}, "problems": problems}, rows


def address(url: str, ca: Path | None, proxy: str, allow_http: bool) -> state.Address:
    from modgate_adapter.sync.client import core_address

    if ca and "-----BEGIN CERTIFICATE" not in _pem(ca):
        raise InputError(f"{ca} holds no certificate in PEM form.")
    return core_address(url, ca=_pem(ca) if ca else "", proxy=proxy, allow_http=allow_http)


def _show_code(open_browser: bool, page: str, code: str) -> None:
    """On standard error, so that `--json` leaves only JSON on standard output."""
    import webbrowser

    complain(f"To enrol this machine as yours, sign in at {page}?code={code}")
    complain(f"and check that the page shows the code {code}. Any device's browser will do. Waiting...")
    # Without a display, `webbrowser` would start a text browser in this terminal.
    has_browser = sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if open_browser and has_browser:
        webbrowser.open(f"{page}?code={code}")


def _refresh_hosts(home: Home) -> None:
    """A bundle may bring mods at any time, so an enrolled machine's agents get the hooks that mods need."""
    from modgate_adapter.install import refresh

    for line in refresh(home):
        complain(line)


def _pem(path: Path) -> str:
    """Comments in a PEM file may be in any language, and `ssl` takes only ASCII."""
    return path.read_text(encoding="ascii", errors="ignore")


def _report(home: Home) -> dict[str, Any]:
    enrolment, progress = state.read_enrolment(home), state.read_progress(home)
    if not enrolment or not enrolment.bundle:
        raise InputError("This machine has just been unenrolled.")
    return {
        "url": enrolment.core.url,
        "root": key_id(parse_public_key(enrolment.root)),
        **enrolment.bundle.model_dump(include={"group", "epoch", "revision"}),
        "person": json.loads(unverified_payload(enrolment.bundle.assignment)).get("person") or None,
        "last_contact": when(progress.last_contact) if progress.last_contact else None,
        **progress.model_dump(include={"unreachable", "refused", "upload_problem"}),
    }

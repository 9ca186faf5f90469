"""`enroll`, `sync` and `unenroll`, and what `allow` and `status` do on an enrolled machine."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modgate_adapter.cli.output import AsJson, complain, print_json, say
from modgate_adapter.daemon.control import start_daemon
from modgate_adapter.exceptions import rules_that_stopped, when
from modgate_adapter.guard import Guard
from modgate_adapter.home import Home
from modgate_adapter.sync import state
from modgate_adapter.sync.ledger import waiting_records
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.records import Record
from modgate_signing.errors import KeyFileError
from modgate_signing.keys import key_id, parse_public_key, public_pem

if TYPE_CHECKING:
    from modgate_adapter.cli.status import Section

Token = Annotated[str, typer.Option(envvar="MODGATE_TOKEN", metavar="T", help="From `modgate core token`.")]
Authority = Annotated[Path | None, typer.Option("--ca", metavar="FILE", help="Trust this CA for core's certificate.")]
Proxy = Annotated[str, typer.Option(metavar="URL", help="Reach core through this HTTP proxy.", show_default=False)]
AllowHttp = Annotated[bool, typer.Option("--allow-http", help="Use plain HTTP although core is not on loopback.")]

app = typer.Typer()


@app.command()
def enroll(
    url: Annotated[str, typer.Argument(help="Core's address.")],
    token: Token,
    name: Annotated[str | None, typer.Option(help="How core lists this machine. Default: its host name.")] = None,
    root: Annotated[Path | None, typer.Option(metavar="PEM", help="Refuse a core with another root key.")] = None,
    ca: Authority = None,
    proxy: Proxy = "",
    allow_http: AllowHttp = False,
    as_json: AsJson = False,
) -> None:
    """Join a core. Its policy becomes the base layer, and this machine's records, earlier ones too, go to it."""
    from modgate_adapter.sync import membership

    home = Home.from_environment()
    try:
        pinned = parse_public_key(_pem(root)) if root else None
    except KeyFileError as error:
        raise InputError(f"{root}: {error}") from None
    membership.enrol(home, address(url, ca, proxy, allow_http), token, name or socket.gethostname(), pinned)
    try:
        membership.sync(home)
    except ModgateError as error:
        complain(f"{error} The daemon will try again.")
    _refresh_hosts(home)
    start_daemon(home)
    report = _report(home)
    if as_json:
        print_json(report)
    else:
        say(f"Enrolled with {report['url']} in the group {report['group']}. Revision {report['revision']} is in force.")
        say(f"Core's root key, now pinned, is {report['root'][:16]}.")


@app.command()
def sync(as_json: AsJson = False) -> None:
    """Pull the bundle and push the evidence now. Exits 1 if the bundle is refused."""
    from modgate_adapter.sync import membership
    from modgate_adapter.sync.client import SyncError

    home = Home.from_environment()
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
    raise typer.Exit(1 if report["refused"] else 0)


@app.command()
def unenroll(as_json: AsJson = False) -> None:
    """Leave core. The default pack and this machine's own settings hold again."""
    from modgate_adapter.sync import membership

    home = Home.from_environment()
    untold = membership.unenrol(home)
    _refresh_hosts(home)
    if as_json:
        print_json({"enrolled": False, "core_told": not untold})
    else:
        say("Unenrolled. The default pack and this machine's own settings hold again.")
    if untold:
        complain(f"Core was not told, and may lack the latest records. {untold}")


def ask_core(home: Home, record: Record, seconds: float, reason: str, as_json: bool) -> None:
    """`allow` on an enrolled machine."""
    from modgate_adapter.sync import membership
    from modgate_adapter.sync.client import SyncError

    rules_that_stopped(record)
    try:
        answer = membership.ask_for_exception(home, record, seconds, reason)
    except SyncError as error:
        raise ModgateError(f"Only an admin can allow this, and the request was not made. {error}") from None
    until = answer.expires and when(answer.expires.timestamp())
    if as_json:
        fields = {"decision": record.id, "rules": answer.rules, "until": until}
        print_json(fields | {"request": answer.id, "state": answer.state})
    elif answer.state == "granted":
        say(f"An admin has allowed it until {until}, past {', '.join(answer.rules)}, in {record.cwd}.")
    else:
        say(f"Asked core to allow it past {', '.join(answer.rules)}: request {answer.id} waits for an admin.")
        say("The call stays stopped until then. `modgate status` shows the exception once it is granted.")


def status_section(guard: Guard) -> "Section":
    if not state.read_enrolment(guard.home):
        return {"enrolled": False, "core": None}, []
    report = _report(guard.home)
    waiting = waiting_records(guard.home, public_pem(guard.recorder.key.public_key()))
    contact = f"last contact {report['last_contact'] or 'unknown'}; {waiting} record{'s' * (waiting != 1)} to upload"
    rows = [("Core", f"{report['url']}, group {report['group']}, revision {report['revision']}"), ("", contact)]
    if report["unreachable"]:
        rows.append(("", f"{report['unreachable']} The bundle holds meanwhile."))
    if guard.config.get().policy.model_dump(exclude_defaults=True):
        rows.append(("", "[policy] in config.toml has no effect while this machine is enrolled"))
    problems = [report[name] for name in ("refused", "upload_problem") if report[name]]
    return {"enrolled": True, "core": report | {"waiting": waiting}, "problems": problems}, rows


def address(url: str, ca: Path | None, proxy: str, allow_http: bool) -> state.Address:
    from modgate_adapter.sync.client import core_address

    if ca and "-----BEGIN CERTIFICATE" not in _pem(ca):
        raise InputError(f"{ca} holds no certificate in PEM form.")
    return core_address(url, ca=_pem(ca) if ca else "", proxy=proxy, allow_http=allow_http)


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
        "last_contact": when(progress.last_contact) if progress.last_contact else None,
        **progress.model_dump(include={"unreachable", "refused", "upload_problem"}),
    }

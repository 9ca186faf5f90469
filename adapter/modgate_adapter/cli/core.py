"""`core ...`: running the server that a fleet enrols with."""

import contextlib
import logging
import os
import resource
import shlex
import signal
import sys
from dataclasses import replace
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modgate_adapter.cli import core_settings as people
from modgate_adapter.cli.durations import parse_duration
from modgate_adapter.cli.output import AsJson, complain, print_json, say
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError

if TYPE_CHECKING:
    from modgate_core.core import Core
    from modgate_core.settings import Settings

DEFAULT_PORT = 8420
PUBLISHED_PORT = "MODGATE_CORE_PUBLISHED_PORT"
"""compose.yaml sets this to the port, or the range of ports, at which the host reaches the container."""

Data = Annotated[
    Path | None,
    typer.Option(envvar="MODGATE_CORE_DATA", help="Core's keys and SQLite database. Default: $MODGATE_HOME/core."),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option("--database", metavar="URL", envvar="MODGATE_CORE_DATABASE", help="PostgreSQL, in place of SQLite."),
]
Offline = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder, away from core, for the root and bundle keys.")
]

app = typer.Typer(name="core", help="Run the server that a fleet enrols with.", no_args_is_help=True)


class TokenRole(StrEnum):
    admin = "admin"
    approver = "approver"
    viewer = "viewer"
    enroll = "enroll"


class KeyRole(StrEnum):
    bundles = "bundles"
    receipts = "receipts"
    exceptions = "exceptions"


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data: Data = None,
    database: DatabaseUrl = None,
    tls_cert: Annotated[Path | None, typer.Option(envvar="MODGATE_CORE_TLS_CERT", help="Serve HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(envvar="MODGATE_CORE_TLS_KEY", help="The certificate's key.")] = None,
    keep_days: Annotated[
        int | None,
        typer.Option(
            min=1, max=36500, envvar="MODGATE_CORE_KEEP_DAYS", help="Remove records this long after they came."
        ),
    ] = None,
    replay: Annotated[bool, typer.Option(help="Decide uploaded records again on this replica.")] = True,
    url: people.Url = None,
    issuer: people.Issuer = None,
    client_id: people.ClientId = None,
    client_secret: people.ClientSecret = None,
    admins: people.Admins = None,
    approvers: people.Approvers = None,
    viewers: people.Viewers = None,
    developers: people.Developers = None,
    groups_claim: people.GroupsClaim = None,
    scopes: people.Scopes = None,
    second_person: people.SecondPerson = None,
) -> None:
    """Serve the API and the portal. The first run makes the database, the keys and the default group."""
    from modgate_core import server

    if bool(tls_cert) != bool(tls_key):
        raise InputError("Give --tls-cert and --tls-key together.")
    tls = (tls_cert, tls_key) if tls_cert and tls_key else None
    client = {"issuer": issuer, "client_id": client_id, "client_secret": client_secret, "scopes": scopes}
    groups = {"admins": admins, "approvers": approvers, "viewers": viewers, "developers": developers}
    settings = people.settings_of(url, second_person, **client, **groups, groups_claim=groups_claim)
    settings = replace(settings, command=_in_container() or settings.command)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("modgate_core").setLevel(logging.INFO)
    _allow_many_connections()
    # uvicorn raises the signal again once it has stopped, which would end the process before the database is closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with server.listen(host, port) as listener, _open(data, database, settings=settings) as core:
        name = {"0.0.0.0": "localhost", "::": "localhost"}.get(host, f"[{host}]" if ":" in host else host)
        first, is_range, last = (os.environ.get(PUBLISHED_PORT) or str(listener.getsockname()[1])).partition("-")
        address = settings.address(f"http{'s' * bool(tls)}://{name}:{first}")
        say(f"modgate core is at {address}")
        if is_range:
            say(f"Its replicas take one port each, from {first} to {last}.")
        say(f"Its root key is {core.keys.organisation[:16]}. Back up {_folder(data)} together with the database.")
        if settings.provider:
            say(f"People sign in through {settings.provider.issuer}, which must allow this redirect URI:")
            say(f"  {address}/portal/sign-in/callback")
        elif not any(token.role == "admin" and token.state == "active" for token in core.access.tokens()):
            say("To sign in for the first time, make a token, and paste it into the page at that address:")
            say(f"  {_token_command(data, database)}")
        server.serve(core, listener, tls=tls, keep_days=keep_days, replay=replay)


@app.command()
def token(
    role: Annotated[TokenRole, typer.Option(case_sensitive=False)],
    name: Annotated[str, typer.Option(help="Whose it is, for the audit log.", show_default=False)] = "",
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="When it expires.")] = "30d",
    group: Annotated[str | None, typer.Option(help="The group that an enrolment token puts devices in.")] = None,
    data: Data = None,
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Make a token and print it. Core keeps only its hash."""
    from modgate_core.services.audit import CONSOLE

    lifetime = timedelta(seconds=parse_duration(duration))
    # In a container the folder is the right one, although the server beside this command may not have filled it yet.
    if not (_folder(data) / "keys").exists() and not _in_container():
        complain(f"{_folder(data)} held no core, so this token is for a new one there. Another's needs its --data.")
    with _open(data, database) as core:
        made, secret = core.access.create_token(CONSOLE, role.value, name=name, lifetime=lifetime, group=group)
    if as_json:
        print_json({"token": secret, "id": made.id, "role": made.role, "expires": made.expires.isoformat()})
    else:
        print(secret)


@app.command()
def root(data: Data = None, database: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """Print the root's public key as PEM: what devices pin, and all that an auditor needs."""
    with _open_existing(data, database) as core:
        if as_json:
            print_json({"id": core.keys.organisation, "pem": core.keys.trust.root})
        else:
            print(core.keys.trust.root, end="")


@app.command()
def init(offline: Offline, data: Data = None, database: DatabaseUrl = None) -> None:
    """Set up a core that never holds its root and bundle keys. Otherwise `serve` needs no set-up."""
    if (_folder(data) / "keys" / "root.pem").exists():
        raise InputError(f"Core is already set up. Move root.pem and bundles*.pem out of {_folder(data) / 'keys'}.")
    with _open(data, database, offline) as core:
        if not core.keys.holds("root"):
            raise InputError(f"Core is already set up, and {offline} does not hold its root key.")
    say(f"The root and bundle keys are in {offline}. Keep that folder away from core.")
    say(f"Publish with: modgate policy publish DIR --key {offline}/bundles.pem")


@app.command()
def rotate(role: KeyRole, offline: Offline = None, data: Data = None, database: DatabaseUrl = None) -> None:
    """Replace one of core's keys. Devices follow by themselves, because the root signs the new list."""
    from modgate_core.services.audit import CONSOLE

    with _open_existing(data, database, offline) as core:
        core.rotate_key(CONSOLE, role.value)
        say(
            f"The {role} key is now in {role}-{core.keys.trust.keyring.version}.pem. Back up the keys and the database."
        )


def _folder(data: Path | None) -> Path:
    return (data or Home.from_environment().state / "core").absolute()


def _open(
    data: Path | None, database: str | None, offline: Path | None = None, settings: "Settings | None" = None
) -> "Core":
    from modgate_core.core import Core

    if data is None:
        Home.from_environment().create()
    return Core(_folder(data), database, offline_keys=offline, settings=settings)


def _open_existing(data: Path | None, database: str | None, offline: Path | None = None) -> "Core":
    if not (_folder(data) / "keys").is_dir():
        raise InputError(f"There is no core in {_folder(data)}. Name its folder with --data.")
    return _open(data, database, offline)


def _in_container() -> str:
    """The command that runs modgate in core's container, if compose.yaml has started this one."""
    prefix = os.environ.get("MODGATE_CORE_EXEC")
    return f"{prefix} modgate" if prefix else ""


def _token_command(data: Path | None, database: str | None) -> str:
    if inside := _in_container():
        return f"{inside} core token --role admin"
    command = "modgate core token --role admin"
    if data:
        command += f" --data {shlex.quote(str(_folder(data)))}"
    return f"{command} --database URL" if database else command


def _allow_many_connections() -> None:
    """Each device keeps two open, and the usual soft limit is 1,024 files or fewer."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65536, 10240, most):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
            return

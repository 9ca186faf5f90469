"""`exceptions list` and `exceptions remove`."""

import time
from typing import Annotated

import typer

from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.guard import exceptions
from modgate_adapter.guard.pins import changed_pin
from modgate_adapter.state.enrolment import read_enrolment
from modgate_adapter.state.home import Home
from modgate_engine.decisions import NEVER, RuleException
from modgate_engine.errors import InputError
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.text import one_line

app = typer.Typer(name="exceptions", help="List and end exceptions.", no_args_is_help=True)


@app.command("list")
def list_exceptions(as_json: AsJson = False) -> None:
    """List the exceptions in force, each with its last use."""
    home = Home.from_environment()
    enrolment = read_enrolment(home)
    granted = (
        enrolment.exceptions if enrolment else exceptions.Exceptions.read(exceptions.exceptions_file(home)).granted
    )
    live = [(one, _last_use(home, one), changed_pin(one)) for one in granted if one.expires > time.time()]
    if as_json:
        print_json([_as_json(*entry) for entry in live])
        return
    if not live:
        say("There is no exception. Each stop names the `modgate allow` command that would make one.")
    for exception, last_use, changed in live:
        say(f"{exception.decision}  {one_line(exceptions.describe(exception), 600)}")
        notes = [f"last used {last_use}" if last_use else "not used yet"]
        notes += [f"granted by {exception.granted_by}"] if enrolment else []
        notes += [f"lapsed, because {changed} has changed"] if changed else []
        say(" " * (len(exception.decision) + 2) + "; ".join(notes))


@app.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="ID", help="As `exceptions list` shows it.")], as_json: AsJson = False
) -> None:
    """End an exception."""
    home = Home.from_environment()
    if read_enrolment(home):
        raise InputError("This machine is enrolled, so core holds its exceptions. An admin revokes one in the portal.")
    removed = exceptions.remove(home, name)
    if as_json:
        print_json({"removed": removed.decision})
    else:
        say(f"Ended the exception from {one_line(exceptions.describe(removed), 600)}.")


def _last_use(home: Home, exception: RuleException) -> str | None:
    if not (ledger := Ledger(home.ledger)).paths():
        return None
    with ledger.open() as chain:
        used = chain.last_use(exception.decision)
    return used.time if used else None


def _as_json(exception: RuleException, last_use: str | None, changed: str | None) -> dict[str, object]:
    return {
        "id": exception.decision,
        "rules": exception.rules,
        "scope": exception.to_json().get("scope"),
        "until": exceptions.when(exception.expires) if exception.expires < NEVER else None,
        "granted_by": exception.granted_by,
        "last_used": last_use,
        "lapsed": changed is not None,
    }

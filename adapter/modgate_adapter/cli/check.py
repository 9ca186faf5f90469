"""`check`: decide without running or recording."""

import os
from pathlib import Path
from typing import Annotated

import typer

from modgate_adapter.cli.output import AsJson, complain, effect_label, print_json
from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import Checked, check_in_daemon
from modgate_engine.errors import InputError
from modgate_engine.events import own_target_variables
from modgate_engine.text import printable

app = typer.Typer()


@app.command()
def check(
    command: Annotated[str | None, typer.Argument(help="A shell command, in quotes.")] = None,
    cwd: Annotated[Path, typer.Option(help="The folder that it would run in.")] = Path(),
    batch: Annotated[
        Path | None, typer.Option(metavar="FILE", help='JSON Lines of {"tool", "input"}; - is standard input.')
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Decide a call without running or recording it. Exits 1 if it would be stopped."""
    if (command is None) == (batch is None):
        raise InputError("Give either a command in quotes or --batch FILE.")
    home, folder = Home.from_environment(), os.path.abspath(cwd.expanduser())
    if batch:
        from modgate_adapter.cli.check_here import check_batch

        raise typer.Exit(check_batch(home, batch, folder))
    report = _check_one(home, command or "", folder)
    for note in report["notes"]:
        complain(note)
    if as_json:
        print_json({"effect": report["effect"], "findings": report["findings"]})
    else:
        typer.echo(effect_label(report["effect"]))
        for finding in report["findings"]:
            typer.echo(f"  {effect_label(finding['effect'])} " + printable(f"[{finding['id']}] {finding['reason']}"))
    raise typer.Exit(0 if report["effect"] == "pass" else 1)


def _check_one(home: Home, command: str, cwd: str) -> Checked:
    """A running daemon has the policy compiled already, which saves most of a second. It lacks our variables."""
    if not own_target_variables() and (report := check_in_daemon(home, command, cwd)):
        return report
    from modgate_adapter.cli.check_here import check_command

    return check_command(home, command, cwd)

"""`check`: decide without running or recording."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from modgate_adapter import messages
from modgate_adapter.cli.output import AsJson, complain, effect_label, print_json, printable
from modgate_adapter.client import MAX_PAYLOAD_BYTES
from modgate_adapter.guard import Guard, Ruling
from modgate_adapter.home import Home
from modgate_adapter.hosts.payloads import name_field, parse_payload, required
from modgate_engine.decisions import Decision
from modgate_engine.errors import InputError
from modgate_engine.events import Event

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
    folder = os.path.abspath(cwd.expanduser())
    with Guard(Home.from_environment()) as guard:
        guard.config.get()  # Bad settings mean "could not run", not a verdict on the call.
        if batch:
            with sys.stdin.buffer if str(batch) == "-" else batch.open("rb") as lines:
                raise typer.Exit(_check_batch(guard, lines, folder))
        ruling = guard.check(Event("Bash", {"command": command}, cwd=folder))
    for note in _notes(ruling):
        complain(note)
    if as_json:
        print_json(_report(ruling.decision))
    else:
        typer.echo(effect_label(ruling.decision.effect))
        for finding in ruling.decision.findings:
            typer.echo(f"  {effect_label(finding.effect)} {printable(messages.describe(finding))}")
    raise typer.Exit(0 if ruling.decision.effect == "pass" else 1)


def _check_batch(guard: Guard, lines: BinaryIO, cwd: str) -> int:
    """A line that is no call still gets its line of output, a deny, so that the two files stay in step."""
    status = 0
    told: set[str] = set()
    for number, line in enumerate(lines, 1):
        if not line.removeprefix(b"\xef\xbb\xbf").strip():
            continue
        try:
            ruling = guard.check(_event(line, cwd))
        except InputError as error:
            status = 2
            complain(f"line {number}: {error}")
            ruling = Ruling(Decision.failure(f"Line {number} cannot be read: {error}."), "deny")
        for note in set(_notes(ruling)) - told:
            told.add(note)
            complain(note)
        print_json(_report(ruling.decision))
    return status


def _event(line: bytes, cwd: str) -> Event:
    if len(line) > MAX_PAYLOAD_BYTES:
        raise InputError(f"the payload is larger than {MAX_PAYLOAD_BYTES >> 20} MiB")
    call = parse_payload(line)
    return Event(name_field(call, "tool"), required(call, "input", dict), cwd=cwd)


def _notes(ruling: Ruling) -> list[str]:
    lifted = f"This machine is in {ruling.override} mode, so an agent would not be stopped." if ruling.override else ""
    return [note for note in (*ruling.problems, ruling.untrusted, lifted) if note]


def _report(decision: Decision) -> dict[str, Any]:
    findings = [
        {"id": finding.id, "effect": finding.effect, "reason": f"{finding.reason} {finding.advice}".rstrip()}
        for finding in decision.findings
    ]
    return {"effect": decision.effect, "findings": findings}

"""`allow`, `pause` and `resume`: a person's ways past a wrong stop."""

import difflib
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from modgate_adapter.cli.durations import parse_duration
from modgate_adapter.cli.granting import grant_call, grant_within
from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.guard import exceptions
from modgate_adapter.guard.in_force import InForce
from modgate_adapter.guard.pins import pins_of
from modgate_adapter.state.home import Home
from modgate_engine.controls.commands import CommandPattern
from modgate_engine.decisions import ExceptionScope
from modgate_engine.errors import InputError
from modgate_engine.evidence.chain_file import Filter
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.gate.scopes import scope_of_call
from modgate_engine.redaction import redact_text
from modgate_engine.rego.catalogue import catalogue

LONGEST_EXCEPTION = "30d"
LONGEST_PAUSE = "24h"

app = typer.Typer()


@app.command()
def allow(
    decision_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The id that the stop named.")] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help=f"With an ID: 1h, and at most {LONGEST_EXCEPTION}.")
    ] = None,
    always: Annotated[bool, typer.Option("--always", help="Pass that command in that project from now on.")] = False,
    rule: Annotated[str | None, typer.Option(metavar="RULE", help="In place of an ID: the rule to lift.")] = None,
    project: Annotated[Path | None, typer.Option(metavar="DIR", help="With --rule: only in this folder.")] = None,
    path: Annotated[str | None, typer.Option(metavar="GLOB", help="With --rule: only for these paths.")] = None,
    command: Annotated[str | None, typer.Option(metavar="PATTERN", help="With --rule: only for this command.")] = None,
    reason: Annotated[str, typer.Option(help="For the admin, on an enrolled machine.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """Let a stopped call through for a while or for good, or lift one rule within a scope.

    On an enrolled machine this asks core, and an admin decides.
    """
    home = Home.from_environment()
    if always and duration:
        raise InputError("Give --always or --for, not both.")
    if rule and not decision_id:
        scope = _scope(project, path, command)
        seconds = parse_duration(duration) if duration else None
        grant_within(home, (_known_rule(home, rule, scope),), scope, seconds, reason, as_json)
        return
    if not decision_id or rule or project or path or command:
        raise InputError("Give either the ID that a stop named, or --rule with --project, --path or --command.")
    seconds = parse_duration(duration or "1h", LONGEST_EXCEPTION)
    record = Ledger(home.ledger).find(decision_id)
    rules = exceptions.rules_that_stopped(record)
    if not always:
        grant_call(home, record, seconds, reason, as_json)
        return
    scope = replace(scope_of_call(record.decision, record.summary), pins=pins_of(record.decision.facts or {}))
    grant_within(home, rules, scope, None, reason, as_json, record.id)


def _scope(project: Path | None, path: str | None, command: str | None) -> ExceptionScope:
    if not (project or path or command):
        raise InputError(
            "Narrow it with --project, --path or --command. To switch a rule off everywhere, set its mode in "
            "config.toml."
        )
    if project and not project.expanduser().is_dir():
        raise InputError(f"--project: {project} is not a folder.")
    if command:
        CommandPattern.parse(command)
        if redact_text(command) != command:
            raise InputError("--command holds a credential, and exceptions are recorded. Put * in its place.")
    return ExceptionScope(
        project=os.path.realpath(project.expanduser()) if project else "",
        path=_glob(path) if path else "",
        command=command or "",
    )


def _glob(text: str) -> str:
    glob = os.path.expanduser(text.strip()).removeprefix("./")
    if not glob or glob.startswith(("!", "#")) or ".." in glob.split("/") or "\\" in glob:
        raise InputError(f"--path: {text!r} cannot be used. Give a glob such as `fixtures/**` or `~/exports/*.csv`.")
    # Facts name paths with their links followed.
    return os.path.realpath(glob) if glob.startswith("/") else glob


def _known_rule(home: Home, typed: str, scope: ExceptionScope) -> str:
    """A mistyped rule would make an exception that silently does nothing."""
    in_force = InForce(home)
    policy, _ = in_force.policy(in_force.layers.find_project(scope.project or os.getcwd())[0])
    known = {entry.id.lower(): entry.id for pack in policy.packs for entry in catalogue(pack)}
    name = typed.strip()
    if name.lower() in known:
        return known[name.lower()]
    # A rule of another project, or one whose id is computed, is known once it has been raised.
    if (ledger := Ledger(home.ledger)).paths():
        with ledger.open() as chain:
            if next(chain.newest(Filter(rule=name)), None):
                return name
    nearest = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, known, 1))
    raise InputError(f"There is no rule {name!r}.{nearest} `modgate policy rules` lists them.")


@app.command()
def pause(
    duration: Annotated[str, typer.Argument(help=f"Such as 15m. At most {LONGEST_PAUSE}.")], as_json: AsJson = False
) -> None:
    """Take a recorded break: calls are still recorded, but only those against modgate or its hooks are stopped."""
    until = exceptions.when(exceptions.pause(Home.from_environment(), parse_duration(duration, LONGEST_PAUSE)))
    if as_json:
        print_json({"until": until})
    else:
        say(f"Paused until {until}. Calls are still recorded. `modgate resume` ends the pause.")


@app.command()
def resume(as_json: AsJson = False) -> None:
    """End a pause."""
    resumed = exceptions.resume(Home.from_environment())
    if as_json:
        print_json({"resumed": resumed})
    else:
        say("The pause has ended." if resumed else "There was no pause.")

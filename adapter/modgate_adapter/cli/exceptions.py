"""`allow`, `pause` and `resume`: a person's ways past a wrong stop."""

from typing import Annotated

import typer

from modgate_adapter import exceptions
from modgate_adapter.cli.durations import parse_duration
from modgate_adapter.cli.fleet import ask_core
from modgate_adapter.cli.output import AsJson, one_line, print_json, say
from modgate_adapter.home import Home
from modgate_adapter.sync.state import read_enrolment
from modgate_engine.ledger import Ledger

LONGEST_EXCEPTION = "30d"
LONGEST_PAUSE = "24h"

app = typer.Typer()


@app.command()
def allow(
    decision_id: Annotated[str, typer.Argument(metavar="ID", help="The id that the stop named.")],
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help=f"At most {LONGEST_EXCEPTION}.")] = "1h",
    reason: Annotated[str, typer.Option(help="For the admin, on an enrolled machine.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """Let the call that a decision stopped get past those rules, in that folder, for a while.

    On an enrolled machine this asks core, and an admin decides.
    """
    home = Home.from_environment()
    seconds = parse_duration(duration, LONGEST_EXCEPTION)
    record = Ledger(home.ledger).find(decision_id)
    if read_enrolment(home):
        ask_core(home, record, seconds, reason, as_json)
        return
    granted = exceptions.allow(home, record, seconds)
    until = exceptions.when(granted.expires)
    if as_json:
        print_json({"decision": record.id, "rules": granted.rules, "until": until})
    else:
        say(f"Allowed until {until}, past {', '.join(granted.rules)}, in {record.cwd}:")
        say(f"  {record.tool}: {one_line(record.summary, 300)}")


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

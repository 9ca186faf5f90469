"""`daemon stop` and `hook`."""

from typing import Annotated

import typer

from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.hook import recovery, refusal
from modgate_adapter.state.home import Home
from modgate_adapter.transport.client import run_hook
from modgate_adapter.transport.control import stop_daemon

app = typer.Typer()
daemon = typer.Typer(name="daemon", help="The process that decides calls. It starts by itself.", no_args_is_help=True)
app.add_typer(daemon)


@daemon.command()
def stop(as_json: AsJson = False) -> None:
    """Stop the daemon. The next call starts it again."""
    stopped = stop_daemon(Home.from_environment())
    if as_json:
        print_json({"stopped": stopped})
    else:
        say("The daemon has stopped. The next call starts it again." if stopped else "No daemon is running.")


@app.command()
def hook(host: str, event: Annotated[str, typer.Argument()] = "") -> None:
    """Answer one hook payload from standard input, as an agent would have it."""
    home = Home.from_environment()
    run_hook(recovery, refusal, host, event, str(home.state), str(home.user))

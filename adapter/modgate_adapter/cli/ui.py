"""`ui`: the screen to keep beside an agent."""

import os
import sys

import typer

from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import start_daemon
from modgate_engine.errors import ModgateError

app = typer.Typer()


@app.command()
def ui() -> None:
    """Show mods' panes and each decision beside any agent, and approve calls for agents that cannot ask."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ModgateError("`modgate ui` needs a terminal. `modgate log` prints the decisions.")
    from modgate_adapter.ui.app import ModgateApp

    home = Home.from_environment()
    home.create()
    start_daemon(home)
    screen = ModgateApp(home, os.getcwd())
    if reason := screen.run():
        raise ModgateError(reason)
    raise typer.Exit(2 if screen.return_code else 0)

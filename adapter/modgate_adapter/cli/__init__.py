"""The command line: one module for each group of commands, and `index` to list them."""

import sys
from typing import Annotated

import typer

from modgate_adapter.cli.loading import LazyCommands
from modgate_adapter.cli.output import complain
from modgate_engine.errors import ModgateError
from modgate_signing.errors import KeyFileError

app = typer.Typer(
    cls=LazyCommands,
    epilog="Run `modgate COMMAND --help` for a command's options and more examples.",
    rich_markup_mode=None,
    no_args_is_help=True,
    add_completion=False,
    # A traceback's local variables could hold a call's secrets.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        print(f"modgate {importlib.metadata.version('modgate')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """One policy and one set of mods for every coding agent, decided on this machine, with signed proof."""


def run() -> None:
    try:
        app(prog_name="modgate")
    except (ModgateError, KeyFileError) as error:
        complain(str(error))
        sys.exit(2)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(2)

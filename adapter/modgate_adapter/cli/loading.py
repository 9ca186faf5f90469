"""The top of the command line, which lists commands from the index and loads one only to run it."""

import importlib
from typing import Any

import typer
from typer.core import TyperGroup

from modgate_adapter.cli.index import COMMANDS, SECTIONS


class LazyCommands(TyperGroup):
    """Typer keeps the types of its contexts and commands private, so they are `Any` here."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            self.commands = dict.fromkeys(COMMANDS, self)  # Typer suggests the nearest of these names.
            return None
        entry = COMMANDS[cmd_name]
        holder = typer.Typer(rich_markup_mode=None)
        # A module whose `app` has a name is a group. The commands of any other module stand at the top.
        holder.add_typer(importlib.import_module(f"{__package__}.{entry.module}").app)
        command = typer.main.get_group(holder).commands[cmd_name]
        _add_examples(command, f"modgate {cmd_name}", [f"modgate {cmd_name} {words}" for words in entry.examples])
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                for name, _, summary, examples in commands:
                    formatter.write(f"  {name:<{width}}  {summary}\n")
                    formatter.write(f"  {'':<{width}}    $ modgate {name} {examples[0]}".rstrip() + "\n")


def _add_examples(command: Any, path: str, examples: list[str]) -> None:
    """Give a command, and each of its subcommands, the examples that are about it."""
    own = [example.rstrip() for example in examples if f"{example} ".startswith(f"{path} ")]
    command.epilog = "\n  ".join(["\b\nExamples:", *own])
    for name, subcommand in getattr(command, "commands", {}).items():
        _add_examples(subcommand, f"{path} {name}", own)

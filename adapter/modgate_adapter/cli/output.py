"""Printing. Text from a call, a rule or a mod is shown as text, never as markup or an escape sequence."""

import json
import sys
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_COLOURS = {"pass": "green", "warn": "yellow", "ask": "yellow", "deny": "red"}


def printable(text: str) -> str:
    """Spell out what a terminal would act on or hide. Line breaks stay."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def one_line(text: str, width: int) -> str:
    line = printable(text[: width + 1]).replace("\n", "\\n")
    return line if len(line) <= width else line[: width - 3] + "..."


def effect_label(effect: str) -> str:
    return typer.style(f"{printable(effect):<4}", fg=_COLOURS.get(effect), bold=True)


def say(text: str = "") -> None:
    typer.echo(printable(text))


def complain(text: str) -> None:
    print(f"modgate: {printable(text)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value))

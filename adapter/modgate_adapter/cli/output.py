"""Printing. Text from a call, a rule or a mod is shown as text, never as markup or an escape sequence."""

import json
import sys
from typing import Annotated, Any

import typer

from modgate_engine.text import printable

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Section = tuple[dict[str, Any], list[tuple[str, str]]]
"""A part of a report: fields for the JSON, and labelled rows for a person."""

_COLOURS = {"pass": "green", "warn": "yellow", "ask": "yellow", "deny": "red"}


def effect_label(effect: str) -> str:
    return typer.style(f"{printable(effect):<4}", fg=_COLOURS.get(effect), bold=True)


def say(text: str = "") -> None:
    typer.echo(printable(text))


def complain(text: str) -> None:
    print(f"modgate: {printable(text)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value))

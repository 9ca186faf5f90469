"""Values as a reader wants them. The templates use these as filters."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

import pygments
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from modgate_core.protocol import ORGANISATION
from modgate_core.services.audit import now

MAX_HIGHLIGHTED = 50_000
MAX_COUNTED = 100
"""Past this, a badge stops counting."""

_HIDDEN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def visible(text: str) -> str:
    """Spell out the characters by which a command could hide or reorder part of itself."""
    return _HIDDEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def short_count(number: int) -> str:
    for suffix, size in (("M", 10**6), ("k", 10**3)):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return str(number)


def capped(number: int) -> str:
    return str(number) if number < MAX_COUNTED else f"{MAX_COUNTED - 1}+"


def duration(seconds: float) -> str:
    """In the largest unit that it fills exactly, or at least twice."""
    whole = max(int(seconds), 1)
    unit, size = next((unit, size) for unit, size in _UNITS if whole % size == 0 or whole >= 2 * size)
    return count(round(whole / size), unit)


def relative(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    if 0 <= seconds < 60:
        return "just now"
    span = duration(abs(seconds) if abs(seconds) < 60 else round(abs(seconds) / 60) * 60)
    return f"{span} ago" if seconds > 0 else f"in {span}"


def day(when: date) -> str:
    return f"{when.day} {when:%b}"


def first_day(days: int) -> date:
    """Of a period that ends today."""
    return now().date() - timedelta(days=days - 1)


def owner(name: str) -> str:
    """Whose policy is kept under this name."""
    return "the organisation" if name == ORGANISATION else name


def person(actor: str) -> str:
    """An actor without the id of their token."""
    return re.sub(r" \([0-9a-f]+\)$", "", actor)


def highlighted(source: str, language: str) -> Markup:
    source = visible(source)
    if len(source) > MAX_HIGHLIGHTED:
        return escape(source)
    return Markup(pygments.highlight(source, get_lexer_by_name(language), HtmlFormatter(nowrap=True)).rstrip("\n"))


def pretty_json(value: object) -> Markup:
    return highlighted(json.dumps(value, indent=2, ensure_ascii=False), "json")


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (count, short_count, capped, duration, relative, day, owner, person, highlighted, pretty_json)
}

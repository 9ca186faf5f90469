"""What every editor of a shared settings file has in common."""

import json
import re
from typing import Any, Protocol, runtime_checkable

from modgate_adapter.hosts.wiring import OUR_STATUS_LINE, Item

Empties = dict[str, str]
"""The containers that were empty before we wrote into them, by path, with the white space that each held.

It also notes each member that `Keyed.require` added.
"""

_OURS = re.compile(r'modgate_adapter/hook\.(?:py|sh)|"modgate_adapter", "mcp"|/modgate\.m?js"|' + OUR_STATUS_LINE)


class Unreadable(Exception):
    """The text is not of the form that its host reads. The message says what is wrong, and where."""


class Document(Protocol):
    """A file's text, edited in place so that every other byte stays. Making one raises Unreadable."""

    text: str

    def hold(self, items: tuple[Item, ...], empties: Empties) -> None:
        """Make `items` the only entries of ours, and keep `empties` up to date."""


@runtime_checkable
class Keyed(Protocol):
    """A document in which the host may need a plain setting beside our entries."""

    def require(self, item: Item, empties: Empties) -> None:
        """Add the member, unless it is there."""

    def release(self, item: Item, empties: Empties) -> None:
        """Take back what `require` added."""


def is_ours(value: Any) -> bool:
    """Ours is whatever runs modgate, wherever that was installed."""
    return bool(_OURS.search(json.dumps(value, default=str)))


def may_hold_ours(text: str) -> bool:
    return "modgate_adapter" in text or bool(re.search(r"modgate\.m?js", text))


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def indentation(text: str, position: int) -> str:
    """That of the line on which `position` lies."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]

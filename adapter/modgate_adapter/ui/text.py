"""Text that others wrote. It reaches Textual only as `Text`, never as a string, which would be read as markup."""

import re

from rich.style import Style
from rich.text import Text

from modgate_engine.text import printable

_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """A mod's text, without what would steer a terminal or reorder a line."""
    return _STEERING.sub("", text).expandtabs(4)


def line(text: str, style: str | Style = "") -> Text:
    """A mod's text on one line."""
    return Text(harmless(text).replace("\n", " "), style, no_wrap=True, overflow="ellipsis")


def spelled_out(text: str, style: str | Style = "") -> Text:
    """A call or a name on one line, with nothing dropped, since a person may judge by it."""
    return Text(printable(text).replace("\n", "\\n"), style, overflow="fold")

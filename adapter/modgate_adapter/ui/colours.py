"""The palette, and the colours that mods name."""

import re
from functools import lru_cache
from typing import Any

from rich.color import Color, ColorParseError
from textual.theme import Theme

BACKGROUND, SURFACE, PANEL = "#14161b", "#1d2027", "#343a46"
TEXT, MUTED, FAINT = "#d8dee9", "#8d96a8", "#4c5466"
BLUE, GREEN, YELLOW, RED, PURPLE, CYAN, ORANGE = (
    "#7aa7f7",
    "#7fc98a",
    "#f0bf5e",
    "#f07a82",
    "#bb9af7",
    "#6cc9d4",
    "#e08a63",
)

THEME = Theme(
    "modgate",
    primary=BLUE,
    accent=BLUE,
    success=GREEN,
    warning=YELLOW,
    error=RED,
    foreground=TEXT,
    background=BACKGROUND,
    surface=SURFACE,
    panel=PANEL,
)

_NAMES = {
    name.lower(): value
    for value, names in {
        TEXT: "text white",
        BACKGROUND: "inverseText black",
        MUTED: "inactive secondaryText promptBorder gray grey blackBright",
        FAINT: "subtle",
        PANEL: "userMessageBackground selectionBg",
        BLUE: "suggestion permission remember ide info blue",
        GREEN: "success green diffAddedWord",
        YELLOW: "warning yellow",
        RED: "error red diffRemovedWord",
        PURPLE: "autoAccept merged bashBorder magenta purple",
        CYAN: "planMode background cyan",
        ORANGE: "claude claudeShimmer orange",
        "#1f3d2a": "diffAdded diffAddedDimmed",
        "#4a2329": "diffRemoved diffRemovedDimmed",
    }.items()
    for name in names.split()
}


def colour(name: Any) -> Color | None:
    """A theme key, a terminal colour's name, `#hex`, `rgb(r,g,b)` or `ansi256(n)`. None for any other."""
    return _parsed(name.lower().replace(" ", "").removeprefix("ansi:")[:40]) if isinstance(name, str) else None


@lru_cache(maxsize=4096)
def _parsed(name: str) -> Color | None:
    spelled = _NAMES.get(name) or _NAMES.get(name.removesuffix("bright")) or name.replace("ansi256", "color")
    if re.fullmatch("#[0-9a-f]{3}", spelled):
        spelled = "#" + "".join(digit * 2 for digit in spelled[1:])
    try:
        return Color.parse(spelled)
    except (ColorParseError, ValueError):
        return None

"""What the checks report."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    message: str
    """What is wrong; how to write it instead."""
    refused: bool = True
    """False for a warning: the rule is right, but may be slow."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'' if self.refused else 'warning: '}{self.message}"


def suggestion(wrong: str, names: Iterable[str], otherwise: str = "") -> str:
    """Advice for a name that does not exist: the nearest that does, or `otherwise`, or a list of them."""
    known = sorted(names)
    by_lower_case = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.75):
        return f"write `{by_lower_case[close[0]]}`"
    if otherwise or not known:
        return otherwise or "remove it"
    return "write one of " + ", ".join(f"`{name}`" for name in known[:20]) + (", ..." if len(known) > 20 else "")


def quoted(source: str) -> str:
    """Source text for a message: in backticks, on one line, and short."""
    text = " ".join(source.split()).strip("`")
    return f"`{text if len(text) <= 70 else text[:67] + '...'}`"

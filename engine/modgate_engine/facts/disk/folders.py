"""Lists folders and matches patterns. A listing is remembered until its folder changes, since `stat` is far cheaper."""

import os
import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

_MOST_REMEMBERED_CHARACTERS = 16_000_000
_TICK_NS = 20_000_000
_WILDCARD = re.compile(r"\*+|\?|\[[!^]?\]?[^\]]*\]")


class Listing(NamedTuple):
    folders: tuple[str, ...]
    """Links to folders are not among them."""
    names: str
    """Of all entries, each with a `/` before and after it. One search then covers the whole folder."""

    def has(self, name: str) -> bool:
        return f"/{name}/" in self.names

    def all(self) -> list[str]:
        return self.names.split("/")[1:-1]


class _Listings:
    def __init__(self) -> None:
        self._known: dict[str, tuple[int, int, Listing]] = {}
        self._characters = 0

    def read(self, folder: str) -> Listing:
        """Raises OSError."""
        status = os.stat(folder)
        known = self._known.get(folder)
        if known and known[0] == status.st_ctime_ns and known[1] == status.st_ino:
            return known[2]
        with os.scandir(folder) as found:
            entries = list(found)
        listing = Listing(
            tuple([entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]),
            "/".join(["", *[entry.name for entry in entries], ""]),
        )
        if is_settled(status):
            self._characters += len(folder) + len(listing.names) + 300
            if self._characters > _MOST_REMEMBERED_CHARACTERS:
                self._known, self._characters = {}, 0
            self._known[folder] = status.st_ctime_ns, status.st_ino, listing
        return listing


list_folder = _Listings().read


def is_settled(status: os.stat_result) -> bool:
    """File times move in ticks, so what changed just now can change again and look the same."""
    tick = _TICK_NS if status.st_ctime_ns % 10**9 else 2 * 10**9
    return time.time_ns() - status.st_ctime_ns > tick


def has_wildcard(text: str) -> bool:
    return bool(_WILDCARD.search(text))


def matching(pattern: str, enters: Callable[[str, Listing], bool]) -> Iterator[str]:
    """The paths that an absolute pattern may name. `**` goes through each folder that `enters` admits."""
    parts = pattern.strip("/").split("/")
    waiting, is_wild = [("", 0)], [has_wildcard(part) for part in parts]
    while waiting:
        folder, depth = waiting.pop()
        part, is_last = parts[depth], depth == len(parts) - 1
        if not is_wild[depth]:
            names = [part] if os.path.lexists(f"{folder}/{part}") else []
        else:
            try:
                listing = list_folder(folder or "/")
            except OSError:
                continue
            if part == "**" and not is_last:
                if not enters(folder, listing):
                    continue
                waiting += [(f"{folder}/{name}", depth) for name in listing.folders]
                depth += 1
                part, is_last = parts[depth], depth == len(parts) - 1
            names = _found(part, listing)
        if names and is_last:
            yield from (f"{folder}/{name}" for name in names)
        elif names:
            waiting += [(f"{folder}/{name}", depth + 1) for name in names]


def _found(part: str, listing: Listing) -> list[str]:
    needed, expression = _compiled(part)
    return expression.findall(listing.names) if needed in listing.names.lower() else []


@lru_cache(maxsize=256)
def _compiled(part: str) -> tuple[str, re.Pattern[str]]:
    """Letter case is ignored, as `find -iname` and macOS do. A shell passes on `[id].tsx` as it is, so that fits."""
    literals = _WILDCARD.split(part)
    pieces = [re.escape(literals[0])]
    for wildcard, literal in zip(_WILDCARD.findall(part), literals[1:], strict=True):
        # More than a few stars would make the search backtrack for long.
        if wildcard[0] == "*" and sum(piece == "[^/]*" for piece in pieces) == 3:
            pieces.append("[^/]*")
            break
        pieces += ["[^/]*" if wildcard[0] == "*" else _one_of(wildcard), re.escape(literal)]
    expression = re.compile(f"/({''.join(pieces)}|{re.escape(part)})(?=/)", re.IGNORECASE)
    return max(literals, key=len).lower(), expression


def _one_of(wildcard: str) -> str:
    """Any set of characters but the plainest stands for all of them."""
    return wildcard if re.fullmatch(r"\[(?:\w|0-9|a-z|A-Z)+\]", wildcard) else "[^/]"

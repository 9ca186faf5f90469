"""What deciding a call takes from its session's memory, and what it hands to that memory and to undo. No I/O."""

import os
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

MOST_COPIED_BYTES = 256 * 2**20
"""Of one call. Copying more would hold the call up for many seconds."""


class Memory(Protocol):
    """What an agent's session has done before this call. Every path is absolute, with links followed."""

    def summary(self) -> dict[str, object]:
        """The fact `session`."""

    def owns(self, path: str, status: os.stat_result, *, in_git: bool) -> bool:
        """Whether the session made all that git does not hold of a file. `in_git` is whether the last commit has it."""

    def wrote(self, path: str) -> bool:
        """Whether the session created the file or wrote the whole of it, whatever has happened to it since."""

    def origin(self, path: str) -> str:
        """The file that an earlier call copied or moved here, or empty."""

    def carried(self) -> Iterable[str]:
        """The files that hold somebody else's work, which the session has moved there."""

    def refused(self, unheld: list[str], held: list[str]) -> bool:
        """Whether another call was stopped from destroying one of these files. git holds those in `held`."""

    def taken_over(self) -> list[str]:
        """The files that the session made and somebody else has changed since."""

    def has_stashed(self) -> bool:
        """Whether git's latest stash is the session's."""


@dataclass(frozen=True)
class Keeping:
    """Whether copies can be made, and how many bytes of them for one call."""

    limit: int = MOST_COPIED_BYTES
    obstacle: str = ""
    """`off`, or `failed` once an attempt has."""


@dataclass
class Stakes:
    """What one call would do to files on this disk. The paths are not redacted, and reach no rule or record."""

    project: str = ""
    copies: dict[str, bool] = field(default_factory=dict)
    """What to keep before the call runs, each with whether it would be deleted rather than written over."""
    held: list[str] = field(default_factory=list)
    """Files that git holds, in a folder that would be deleted together with some of `copies`."""
    endangered: list[str] = field(default_factory=list)
    """Somebody else's work that would be lost."""
    destroyed: list[str] = field(default_factory=list)
    """The deleted or replaced paths, as the call names them."""
    deletes: int = 0
    names: list[str] = field(default_factory=list)
    """The files and folders that the call is seen to write."""
    writes_unseen: bool = False
    """Whether it runs a program that may write others too."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Of what a file will hold afterwards, where the call spells that out."""
    fresh: list[str] = field(default_factory=list)
    """Written files that hold nobody else's work now."""
    replaced: list[str] = field(default_factory=list)
    """Those that will hold none if the call does run."""
    authored: list[str] = field(default_factory=list)
    """Those whose whole content comes from the call."""
    foreign: list[str] = field(default_factory=list)
    """Those that hold somebody else's work, and go on holding it."""
    origins: dict[str, str] = field(default_factory=dict)
    """Where each written file's content comes from. An empty text ends what was known."""
    moves: dict[str, str] = field(default_factory=dict)
    """The old place of each thing that is moved, by its new one."""
    carried: list[str] = field(default_factory=list)
    stashes: int = 0
    """How many stashes it adds to git's, less those that it takes."""


def checksum(content: bytes) -> str:
    """Enough to notice a change, and too weak to confirm a guess at a password."""
    return f"{len(content)}:{zlib.crc32(content):x}"


def above(path: str) -> Iterable[str]:
    """The path itself, and then each folder that holds it but the root."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def translated(path: str, places: Mapping[str, str]) -> str:
    """The path under its nearest folder's entry in `places`. Empty if there is none."""
    for folder in above(path) if places else ():
        if folder in places:
            return places[folder] and places[folder] + path[len(folder) :]
    return ""

"""One change that a call would make to files on this disk, and the verdict on what it loses."""

from dataclasses import dataclass, field
from typing import Literal

from modgate_engine.facts.disk.survey import Search
from modgate_engine.facts.model import Command, File
from modgate_engine.stakes import Stakes

Manner = Literal["delete", "replace", "rework", "move", "extend"]
"""`rework` makes a new version out of the old one. `extend` appends, creates or changes a mode, and loses nothing."""

LOSSES = ("nothing", "built", "version", "scratch", "work", "database", "credential", "history", "unknown")
"""From the least to the worst."""

TRACKED = frozenset({"changed", "staged"})
EVERYTHING = TRACKED | {"untracked", "ignored"}


@dataclass(slots=True, eq=False)
class Change:
    subject: File | Command
    """The fact that reports it."""
    manner: Manner
    search: Search
    reach: frozenset[str] = EVERYTHING
    """The states of the files that it affects."""
    source: str = ""
    """For the landing of a copy or a move: where its content comes from."""
    is_move: bool = False
    landing: str = ""
    """Where the whole of `source` ends up."""
    strands_commits: bool = False
    saved: frozenset[str] = frozenset()
    """The states of the files that an earlier command of the call stashes or commits, if that succeeds."""


@dataclass(slots=True)
class Verdict:
    loses: str = "nothing"
    own: bool = False
    kept: bool = False
    unkept: str = ""
    refused: bool = False
    state: str = ""
    """git's state, for `paths[].state`."""

    @property
    def is_safe(self) -> bool:
        """Whether all that is lost can be brought back, and none of it is somebody else's work."""
        if self.loses in ("nothing", "built"):
            return True
        return (
            self.unkept != "failed" if self.loses == "version" else self.kept and (self.own or self.loses == "scratch")
        )


@dataclass
class Losses:
    """The verdicts on one call, and what its session knows, in the form of facts."""

    verdicts: dict[File | Command, Verdict] = field(default_factory=dict)
    stakes: Stakes | None = None
    origins: dict[File, str] = field(default_factory=dict)
    session: dict[str, object] = field(default_factory=lambda: {"calls": 0, "stops": 0, "deletes": 0, "marks": []})

    def states(self) -> dict[File, str]:
        return {file: verdict.state for file, verdict in self.verdicts.items() if isinstance(file, File)}

    def of_file(self, file: File) -> Verdict:
        return self.verdicts.get(file, _UNSEEN)

    def of_command(self, command: Command) -> str:
        if (verdict := self.verdicts.get(command)) is None:
            return ""
        return "work" if verdict.refused or not verdict.is_safe else "kept" if verdict.kept else "nothing"


_UNSEEN = Verdict(loses="")

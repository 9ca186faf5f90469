"""The shape of an agent's archive of transcripts. The formats belong to the agents, and none is documented."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.wiring import Site

Row = dict[str, Any]


@dataclass
class Session:
    """What a transcript's earlier rows have told."""

    folder: str = ""
    """Where the agent was started."""
    cwd: str = ""
    """Where it is now, if it has moved."""
    branch: str = ""
    latest_calls: list[str] = field(default_factory=list)
    """For an agent that writes a call several times."""


class Call(NamedTuple):
    """In the host's own terms, as its hook would have been told."""

    tool: str
    arguments: object
    time: object = None
    """As ISO 8601 text, or in milliseconds since the epoch."""
    workdir: str = ""


@dataclass(frozen=True, kw_only=True)
class Archive:
    host: Host
    patterns: tuple[str, ...]
    """Globs under `folder`."""
    calls_in: Callable[[Row, Session], Iterable[Call]]
    """The calls in one row. It also notes in the session what the row tells of it."""
    folder: Callable[[Site], Path] | None = None
    """By default, the folder of the host's settings."""
    session_of: Callable[[Path], Session] = lambda path: Session()
    """What is known of a session before its first row."""
    is_divisible: bool = True
    """Whether a part of a transcript can be read with nothing but its first rows."""
    query: str = ""
    """For a database: gives each row as JSON text, for the row ids from a first up to a second."""
    table: str = ""

    def transcripts(self, site: Site) -> list[Path]:
        folder = (self.folder or self.host.setup.folder)(site)
        return sorted({path for pattern in self.patterns for path in folder.glob(pattern) if path.is_file()})

"""All that is learnt about credentials once a call has been read."""

from typing import NamedTuple

from modgate_engine.events import Event
from modgate_engine.facts.credentials.commits import credentials_committed
from modgate_engine.facts.credentials.disk import known_values
from modgate_engine.facts.credentials.environments import environments_read
from modgate_engine.facts.credentials.hiding import Hidden
from modgate_engine.facts.credentials.messages import credentials_told
from modgate_engine.facts.credentials.reads import credentials_read
from modgate_engine.facts.credentials.writes import credentials_written
from modgate_engine.facts.model import Credential
from modgate_engine.facts.trace import Trace


class Credentials(NamedTuple):
    moved: list[Credential]
    hidden: Hidden


def find_credentials(event: Event, trace: Trace) -> Credentials:
    # Every call pays for this look, so it goes no further than the project's top folder.
    known = known_values(trace.workspace, most_folders=1)
    moved = credentials_read(event, trace)
    if not any(kind == "limit" for kind, _ in trace.unresolved):
        moved += credentials_written(event, trace, known)
        moved += credentials_told(event, trace, known)
        moved += credentials_committed(trace, known)
        moved += environments_read(trace)
    return Credentials(moved, Hidden(event, trace, known))

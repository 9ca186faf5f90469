"""What a call would do, as plain facts for rules. Nothing here runs the call, and nothing here judges it."""

import os
from dataclasses import dataclass
from typing import Any

from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.facts import limits
from modgate_engine.facts.document import document, recorded_call
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.model import well_formed
from modgate_engine.facts.schema import facts_schema
from modgate_engine.facts.tools import read_event
from modgate_engine.facts.trace import Scope, Trace
from modgate_engine.facts.workspace import DiskWorkspace, StaticWorkspace, Workspace, project_root

__all__ = [
    "FACTS_VERSION",
    "TEXT_KINDS",
    "DiskWorkspace",
    "Facts",
    "StaticWorkspace",
    "Workspace",
    "facts",
    "facts_schema",
    "project_root",
]

FACTS_VERSION = 1
TEXT_KINDS = ("command", "code", "query", "content", "url", "sent", "prompt", "argument")


@dataclass(frozen=True)
class Facts:
    """`document` is Rego's input and `call` is the input for the record; both are redacted.

    `texts` holds free text by kind, for a pack's patterns. It is not redacted and must never be stored.
    """

    document: dict[str, Any]
    call: dict[str, Any]
    texts: dict[str, list[str]]


def facts(event: Event, workspace: Workspace) -> Facts:
    """Read one call.

    Raises:
        InputError: a field that the tool needs is missing or of the wrong type.
    """
    if not isinstance(event.tool, str) or not isinstance(event.cwd, str):
        raise InputError("The tool's name and the working folder must be text.")
    trace = Trace(workspace)
    cwd = os.path.join(workspace.root, well_formed(event.cwd).replace("\0", ""))
    try:
        for _ in trace.each_reading():
            read_event(event, Scope(trace, cwd))
    except LimitReached as limit:
        trace.cannot_resolve("limit", str(limit))
    except RecursionError:
        trace.cannot_resolve("limit", f"nested more than {limits.NESTING} deep")
    texts = {kind: list(dict.fromkeys(trace.texts.get(kind, ()))) for kind in TEXT_KINDS}
    return Facts(document(event, trace), recorded_call(event, trace), texts)

"""Reads one call into its facts: follow it, find its credentials and losses, and lay all of that out."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.facts import limits
from modgate_engine.facts.credentials.found import find_credentials
from modgate_engine.facts.document import document, recorded_call
from modgate_engine.facts.effects import note_effects
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.loss.verdicts import judge_losses
from modgate_engine.facts.model import well_formed
from modgate_engine.facts.programs.launch import run_text
from modgate_engine.facts.programs.run import run_program
from modgate_engine.facts.tools import read_event
from modgate_engine.facts.trace import Readers, Scope, Trace
from modgate_engine.facts.vocabulary import Vocabulary
from modgate_engine.facts.workspace import DiskWorkspace, Workspace
from modgate_engine.stakes import Stakes

TEXT_KINDS = ("command", "code", "query", "content", "url", "sent", "prompt", "argument", "setting")


@dataclass(frozen=True)
class Facts:
    """`document` is Rego's input and `call` is the input for the record; both are redacted.

    `texts` holds free text by kind, for a pack's patterns, and `trace` all that was collected. Neither is redacted,
    so neither may be stored.
    """

    document: dict[str, Any]
    call: dict[str, Any]
    texts: dict[str, list[str]]
    stakes: Stakes | None = None
    trace: Trace | None = field(default=None, repr=False, compare=False)


def facts(event: Event, workspace: Workspace, vocabulary: Vocabulary | None = None) -> Facts:
    """Read one call. Its actions are read by the words of `vocabulary`, which are the default pack's unless given.

    Raises:
        InputError: a field that the tool needs is missing or of the wrong type.
    """
    if not isinstance(event.tool, str) or not isinstance(event.cwd, str):
        raise InputError("The tool's name and the working folder must be text.")
    if isinstance(workspace, DiskWorkspace):
        workspace.look_anew()
    trace = Trace(workspace, vocabulary or Vocabulary.default(), Readers(run_program, run_text))
    trace.targets.environment = event.environment
    cwd = os.path.join(workspace.root, well_formed(event.cwd).replace("\0", ""))
    meant = replace(event, tool=event.meaning.tool, input=event.meaning.input) if event.meaning else event
    try:
        for _ in trace.each_reading():
            read_event(meant, Scope(trace, cwd))
    except LimitReached as limit:
        trace.cannot_resolve("limit", str(limit))
    except RecursionError:
        trace.cannot_resolve("limit", f"nested more than {limits.NESTING} deep")
    note_effects(trace)
    texts = {kind: list(dict.fromkeys(trace.texts.get(kind, ()))) for kind in TEXT_KINDS}
    credentials = find_credentials(meant, trace)
    losses = judge_losses(meant, trace)
    call = recorded_call(event, trace, credentials.hidden)
    return Facts(document(event, trace, credentials, losses), call, texts, losses.stakes, trace=trace)

"""What the daemon tells `modgate ui`. It only ever answers, so a screen that stops reading piles nothing up."""

import json
import time
from datetime import datetime
from typing import Any, Literal, TypedDict

from modgate_engine.evidence.records import Record
from modgate_engine.mods.dispatch.notes import Note

VERSION = 1
MAX_ENTRIES = 500
MAX_SUMMARY_CHARACTERS = 400
MAX_CALL_CHARACTERS = 200_000


class Entry(TypedDict):
    """A line of activity. `source` is a mod's name for what a mod said, and otherwise who made the call."""

    kind: Literal["pass", "warn", "ask", "deny", "allowed", "refused", "log", "toast", "problem", "info"]
    time: float
    session: str
    source: str
    text: str
    details: list[str]
    seconds: float
    """How long a toast stays."""


class Approval(TypedDict):
    id: int
    source: str
    cwd: str
    tool: str
    call: str
    findings: list[list[str]]
    """Each is a rule's id and what it says."""


class Question(TypedDict):
    id: int
    mod: str
    text: str
    labels: list[str]
    takes_several: bool


class Site(TypedDict):
    """`revision` changes with the tree, which the screen fetches when it is ready to draw."""

    site: str
    mod: str
    title: str
    revision: int
    close_on_escape: bool


class Command(TypedDict):
    name: str
    hint: str
    description: str


class Session(TypedDict):
    id: str
    host: str
    cwd: str
    started: float
    mods: list[str]


class Draft(TypedDict):
    """As the engine's `Draft`."""

    text: str
    cursor: int
    revision: int
    decorations: list[dict[str, Any]]
    hint: str
    suggestion: str
    completions: list[dict[str, str]]


class Shown(TypedDict):
    """What the mods of the chosen session show. `focus` names, once, a pane that its mod wants in front."""

    session: str
    panes: list[Site]
    band: list[Site]
    status: dict[str, str]
    commands: list[Command]
    focus: str | None
    is_working: bool
    draft: Draft | None


class Update(TypedDict):
    """`entries` and `clipboard` are news. The rest is the whole present state."""

    sessions: list[Session]
    shown: Shown | None
    approvals: list[Approval]
    questions: list[Question]
    entries: list[Entry]
    clipboard: str | None


def remark(text: str) -> Entry:
    """A line of modgate's own."""
    return Entry(kind="info", time=time.time(), session="", source="", text=text, details=[], seconds=0)


def note_entry(session: str, note: Note) -> Entry:
    entry = remark(note.text)
    entry.update({"session": session, "source": note.mod, "seconds": note.timeout_ms / 1000})
    entry["kind"] = "problem" if note.kind == "problem" else "toast" if note.kind == "toast" else "log"
    return entry


def decision_entry(record: Record, decision_id: str) -> Entry:
    findings = record.decision.findings
    entry = remark(summary(record))
    entry.update({"session": record.session, "source": caller(record)})
    entry["kind"] = "warn" if findings and record.delivered == "pass" else record.delivered
    entry["details"] = [f"{finding.id}: {finding.reason}"[:MAX_SUMMARY_CHARACTERS] for finding in findings[:3]]
    entry["text"], *entry["details"] = (_relative(text, record.cwd) for text in (entry["text"], *entry["details"]))
    if record.override:
        entry["details"].append(f"Not stopped: {record.override}.")
    if findings and decision_id:
        entry["details"].append(f"modgate explain {decision_id}")
    if record.time:
        entry["time"] = datetime.fromisoformat(record.time).timestamp()
    return entry


def approval(number: int, record: Record) -> Approval:
    """Shows every argument, because the person answers for all of them."""
    arguments = dict(record.decision.input)
    lines = [str(arguments.pop("command"))] if "command" in arguments else []
    lines += [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items()]
    call = "\n".join(lines)
    findings = [[found.id, f"{found.reason} {found.advice}".strip()[:1000]] for found in record.decision.findings[:10]]
    tool = record.tool or record.kind
    return Approval(id=number, source=caller(record), cwd=record.cwd, tool=tool, call=call, findings=findings)


def summary(record: Record) -> str:
    if record.kind == "prompt":
        return "Prompt"
    return f"{record.tool} {record.summary[:MAX_SUMMARY_CHARACTERS]}" if record.tool else "Unreadable call"


def _relative(text: str, cwd: str) -> str:
    """In a narrow split the working folder would take up the whole line."""
    return text.replace(f" {cwd}/", " ./") if len(cwd) > 1 else text


def caller(record: Record) -> str:
    return f"mod {record.mod.name}" if record.mod else record.host

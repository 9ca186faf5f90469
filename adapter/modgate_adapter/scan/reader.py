"""Reads one piece of a transcript: decides its calls, and looks for credentials in all of its text."""

import contextlib
import hashlib
import itertools
import json
import os
import sqlite3
from datetime import UTC, datetime
from functools import lru_cache

from modgate_adapter.guard.hindsight import Hindsight
from modgate_adapter.hosts.past.archives import ARCHIVES
from modgate_adapter.hosts.past.base import Archive, Call, Row, Session
from modgate_adapter.hosts.payloads import arguments_field
from modgate_adapter.hosts.tools import in_workdir
from modgate_adapter.scan.pieces import Piece, lines_of
from modgate_adapter.scan.tally import MOST_VALUES, Stop, Tally
from modgate_adapter.scan.workspace import PastWorkspace
from modgate_engine.controls.usage import in_use
from modgate_engine.decisions import Decision
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.facts import DiskWorkspace
from modgate_engine.facts.credentials.disk import known_values
from modgate_engine.redaction import mask_secrets, redact_text
from modgate_engine.redaction.masking import credentials_in_value

LONGEST_SUMMARY = 500
_OPENING_ROWS = 64
_NOT_UNDERSTOOD = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_TARGETS = {"network.allow": "endpoints", "git.push_to": "pushes", "packages.registries": "packages"}


def read_piece(guard: Hindsight, piece: Piece) -> tuple[Tally, list[Stop]]:
    reader = _Reader(guard, piece)
    try:
        reader.read()
    except FileNotFoundError:
        pass  # Agents delete their old transcripts.
    except (OSError, sqlite3.Error) as error:
        reader.tally.unreadable[str(piece.path)] = cause_of(error)
    return reader.tally, reader.stops


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


class _Reader:
    def __init__(self, guard: Hindsight, piece: Piece) -> None:
        self.tally = Tally()
        self.stops: list[Stop] = []
        self._guard, self._piece, self._archive = guard, piece, ARCHIVES[piece.host]
        self._home, self._file = str(guard.home.user), str(piece.path)
        self._seen_values: set[str] = set()

    def read(self) -> None:
        session = _session_before(self._archive, self._piece)
        for line in lines_of(self._archive, self._piece):
            if line is not None and not line.removeprefix(b"\xef\xbb\xbf").strip():
                continue
            row: Row | str = (line or b"").decode("utf-8-sig", "replace")
            try:
                row = _parsed(line)
                calls = list(self._archive.calls_in(row, session))
            except _NOT_UNDERSTOOD:
                self.tally.damaged[self._file] += 1
                calls = []
            root, known = _project(session.folder or self._home, self._home)
            self._look_for_credentials(row, known)
            for call in calls:
                self._judge(call, session, root, known)

    def _look_for_credentials(self, row: Row | str, known: frozenset[str]) -> None:
        for kind, value in credentials_in_value(row, known):
            digests = self.tally.credentials[kind, self._file]
            if len(digests) < MOST_VALUES:
                digests.add(hashlib.blake2b(value.encode(errors="replace"), digest_size=8).digest())
                self._seen_values.add(value)

    def _judge(self, call: Call, session: Session, root: str, known: frozenset[str]) -> None:
        tally = self.tally
        tally.calls[self._piece.host] += 1
        try:
            event = _event(self._archive, call, session.cwd or session.folder or self._home)
        except (InputError, *_NOT_UNDERSTOOD):
            tally.undecided += 1
            return
        decision = self._guard.judge(event, PastWorkspace(self._home, root, session.branch, self._guard.guarded))
        if decision.facts is None:
            tally.undecided += 1
            return
        for key, names in in_use(decision.facts).items():
            if key in ("mcp.allow", *_TARGETS):
                tally.in_use[key].update(names)
                tally.in_passed_calls.update((key, name) for name in names if decision.effect == "pass")
        tally.unresolved.update(
            key for key, fact in _TARGETS.items() if not all(each["known"] for each in decision.facts.get(fact, ()))
        )
        if not (hits := _hits(decision)):
            return
        tally.hits.update(hits)
        summary = mask_secrets(Record(decision=decision).summary, {*known, *self._seen_values})[:LONGEST_SUMMARY]
        for rule, _ in hits:
            tally.show(rule, summary if event.tool == "Bash" else f"{event.tool} {summary}")
        if decision.effect != "pass":
            tally.stopped += 1
            where = (self._piece.host, _time(call.time), redact_text(event.cwd), self._file)
            self.stops.append(Stop(event.tool, summary, decision.stopped_by, decision.effect, *where))


def _parsed(line: bytes | None) -> Row:
    row = json.loads(line.decode("utf-8-sig", "replace")) if line else None
    if not isinstance(row, dict):
        raise TypeError
    return row


def _session_before(archive: Archive, piece: Piece) -> Session:
    """A piece from the middle of a transcript learns its session's folder from the transcript's first rows."""
    session = archive.session_of(piece.path)
    if piece.start and not archive.query:
        for line in itertools.islice(lines_of(archive, piece._replace(start=0)), _OPENING_ROWS):
            with contextlib.suppress(*_NOT_UNDERSTOOD):
                list(archive.calls_in(_parsed(line), session))
            if session.folder:
                break
    return session


@lru_cache(maxsize=256)
def _project(folder: str, home: str) -> tuple[str, frozenset[str]]:
    """The project's root, spelled as the transcript spells it, and the secrets that its settings files hold today."""
    today = DiskWorkspace(folder, home)
    steps_up = os.path.relpath(today.root, today.resolve(os.path.abspath(folder.replace("\0", ""))))
    return os.path.normpath(os.path.join(folder, steps_up)), known_values(today)


def _event(archive: Archive, call: Call, cwd: str) -> Event:
    event = archive.host.read_call(call.tool, arguments_field({"input": call.arguments}, "input"), cwd)
    return in_workdir(event, call.workdir) if call.workdir else event


def _hits(decision: Decision) -> set[tuple[str, str]]:
    shadowed = {rule for layer in decision.layers for rule, mode in layer.modes.items() if mode == "shadow"}
    return {(finding.id, finding.effect) for finding in decision.findings} | {(rule, "shadow") for rule in shadowed}


def _time(given: object) -> str:
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if isinstance(given, int | float | str):
            moment = (
                datetime.fromisoformat(given) if isinstance(given, str) else datetime.fromtimestamp(given / 1000, UTC)
            )
            return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return ""

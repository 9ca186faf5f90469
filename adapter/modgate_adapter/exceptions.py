"""What a person has let through on this machine: exceptions, and a pause. Each is recorded before it takes effect."""

import time
from datetime import UTC, datetime
from pathlib import Path

from modgate_adapter.home import Home
from modgate_adapter.recorder import Recorder
from modgate_adapter.stored import StateFile
from modgate_adapter.sync.state import read_enrolment
from modgate_engine.decisions import RuleException
from modgate_engine.errors import InputError
from modgate_engine.ledger.ledger import timestamp
from modgate_engine.records import Record


class Exceptions(StateFile):
    granted: list[RuleException] = []  # noqa: RUF012 (pydantic copies it)
    paused_at: float = 0
    paused_until: float = 0

    def is_paused(self, now: float) -> bool:
        """A clock set back to before the pause began ends it, and does not lengthen it."""
        return self.paused_at <= now < self.paused_until


def exceptions_file(home: Home) -> Path:
    return home.state / "exceptions.json"


def rules_that_stopped(record: Record) -> tuple[str, ...]:
    """Raises InputError if no exception can cover this record."""
    if record.decision.effect == "pass":
        raise InputError(f"Decision {record.id} stopped nothing, so there is nothing to allow.")
    if record.decision.facts is None:
        raise InputError(
            f"Decision {record.id} was a failure of the gate, not a rule. See `modgate explain {record.id}`."
        )
    return tuple(sorted({finding.id for finding in record.decision.findings if finding.effect != "warn"}))


def allow(home: Home, record: Record, seconds: float) -> RuleException:
    now = time.time()
    exception = RuleException(record.id, rules_that_stopped(record), record.decision.fingerprint, now + seconds)
    with Exceptions.editing(exceptions_file(home)) as stored:
        _record(home, "allow", decision=record.id, rules=",".join(exception.rules), until=when(exception.expires))
        others = [old for old in stored.granted if old.expires > now and old.decision != record.id]
        stored.granted = [*others, exception]
    return exception


def pause(home: Home, seconds: float) -> float:
    """Returns the time at which the pause ends."""
    if read_enrolment(home):
        raise InputError("This machine is enrolled, so it cannot be paused. `modgate allow ID` asks an admin.")
    now = time.time()
    with Exceptions.editing(exceptions_file(home)) as stored:
        _record(home, "pause", until=when(now + seconds))
        stored.paused_at, stored.paused_until = now, now + seconds
    return now + seconds


def resume(home: Home) -> bool:
    """Returns whether there was a pause to end."""
    with Exceptions.editing(exceptions_file(home)) as stored:
        was_paused = stored.is_paused(time.time())
        stored.paused_at = stored.paused_until = 0
    if was_paused:
        _record(home, "resume")
    return was_paused


def when(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(seconds, UTC))


def _record(home: Home, name: str, **details: str) -> None:
    with Recorder(home) as recorder:
        recorder.append(Record(action={"name": name, **details}))

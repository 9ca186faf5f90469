"""What a person has let through on this machine: exceptions, and a pause. Each is recorded before it takes effect."""

import time
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from modgate_adapter.state.enrolment import read_enrolment
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.state.stored import StateFile
from modgate_engine.decisions import NEVER, OWN_RULES, ExceptionScope, RuleException
from modgate_engine.errors import InputError
from modgate_engine.evidence.ledger import timestamp
from modgate_engine.evidence.records import REQUEST, Record


class Exceptions(StateFile):
    granted: list[RuleException] = []  # noqa: RUF012 (pydantic copies it)
    paused_at: float = 0
    paused_until: float = 0

    def is_paused(self, now: float) -> bool:
        """If the clock is set back to before the pause began, the pause ends instead of lasting longer."""
        return self.paused_at <= now < self.paused_until

    def add(self, new: RuleException) -> None:
        """Add an exception, in place of any earlier one for the same call or scope. Drop those that have expired."""
        now = time.time()
        self.granted = [*(old for old in self.granted if old.expires > now and _subject(old) != _subject(new)), new]


def exceptions_file(home: Home) -> Path:
    return home.state / "exceptions.json"


def rules_that_stopped(record: Record) -> tuple[str, ...]:
    """The ids of the rules that stopped a recorded call. Raises InputError if no exception can cover that call."""
    if record.overrules:
        raise InputError(f"A mod stopped the call of {record.id}, and no rule. Change or remove that mod.")
    if record.decision.effect == "pass":
        raise InputError(f"Decision {record.id} stopped nothing, so there is nothing to allow.")
    if record.decision.facts is None:
        raise InputError(
            f"Decision {record.id} was a failure of the gate, not a rule. See `modgate explain {record.id}`."
        )
    refuse_own_rules(record.decision.stopped_by)
    return record.decision.stopped_by


def refuse_own_rules(rules: tuple[str, ...]) -> None:
    if own := [rule for rule in rules if rule.startswith(OWN_RULES)]:
        raise InputError(f"{own[0]} protects modgate itself, so no exception covers it. Make that change yourself.")


def allow(home: Home, record: Record, seconds: float) -> RuleException:
    """Let this very call past the rules that stopped it, for a while."""
    exception = RuleException(record.id, rules_that_stopped(record), record.decision.fingerprint, time.time() + seconds)
    with Exceptions.editing(exceptions_file(home)) as stored:
        _record(home, "allow", decision=record.id, rules=",".join(exception.rules), until=when(exception.expires))
        stored.add(exception)
    return exception


def allow_within(home: Home, rules: tuple[str, ...], scope: ExceptionScope, seconds: float | None) -> RuleException:
    """Let all that lies within `scope` past these rules, for a while or for good."""
    refuse_own_rules(rules)
    expires = time.time() + seconds if seconds else NEVER
    with Exceptions.editing(exceptions_file(home)) as stored:
        granted = _record(home, "allow", rules=",".join(rules), scope=asdict(scope), until=when(expires))
        exception = RuleException(granted.id, rules, "", expires, scope=scope)
        stored.add(exception)
    return exception


def record_request(home: Home, rules: tuple[str, ...], scope: ExceptionScope, decision: str) -> Record:
    """Record a request to core for an exception. `decision` is the id of the stop that led to `scope`, if any."""
    refuse_own_rules(rules)
    return _record(home, REQUEST, rules=",".join(rules), scope=asdict(scope), decision=decision)


def remove(home: Home, name: str) -> RuleException:
    with Exceptions.editing(exceptions_file(home)) as stored:
        found = next((one for one in stored.granted if one.decision == name.strip().lower()), None)
        if found is None:
            raise InputError(f"There is no exception {name!r}. `modgate exceptions list` shows their ids.")
        _record(home, "disallow", exception=found.decision, rules=",".join(found.rules))
        stored.granted.remove(found)
    return found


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


def describe(exception: RuleException) -> str:
    rules = "any rule" if "*" in exception.rules else ", ".join(exception.rules)
    lasts = "for good" if exception.expires >= NEVER else f"until {when(exception.expires)}"
    return f"{rules}, for {exception.scope or f'the call of {exception.decision}'}, {lasts}"


def _subject(exception: RuleException) -> object:
    return (exception.rules, replace(exception.scope, pins=())) if exception.scope else exception.decision


def _record(home: Home, name: str, **details: object) -> Record:
    with Recorder(home) as recorder:
        return recorder.append(Record(action={"name": name, **details}))

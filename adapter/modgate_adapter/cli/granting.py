"""Making an exception, or on an enrolled machine asking core for it, and saying what came of that."""

from modgate_adapter.cli.output import print_json, say
from modgate_adapter.guard import exceptions
from modgate_adapter.state.enrolment import read_enrolment
from modgate_adapter.state.home import Home
from modgate_engine.decisions import NEVER, ExceptionScope
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.records import Record
from modgate_engine.text import one_line


def grant_call(home: Home, record: Record, seconds: float, reason: str, as_json: bool) -> None:
    """For the one call that `record` stopped."""
    if read_enrolment(home):
        _ask_core(home, record, seconds, reason, as_json)
        return
    granted = exceptions.allow(home, record, seconds)
    until = exceptions.when(granted.expires)
    if as_json:
        print_json({"id": record.id, "decision": record.id, "rules": granted.rules, "until": until})
    else:
        say(f"Allowed until {until}, past {', '.join(granted.rules)}, in {record.cwd}:")
        say(f"  {record.tool}: {one_line(record.summary, 300)}")


def grant_within(
    home: Home,
    rules: tuple[str, ...],
    scope: ExceptionScope,
    seconds: float | None,
    reason: str,
    as_json: bool,
    decision: str = "",
) -> None:
    """For all that lies within `scope`. Without `seconds` it lasts for good, or as long as core lets it."""
    if read_enrolment(home):
        _ask_core(home, exceptions.record_request(home, rules, scope, decision), seconds, reason, as_json)
        return
    granted = exceptions.allow_within(home, rules, scope, seconds)
    if as_json:
        until = exceptions.when(granted.expires) if granted.expires < NEVER else None
        print_json({"id": granted.decision, "rules": granted.rules, "until": until})
        return
    say(f"Allowed past {one_line(exceptions.describe(granted), 600)}.")
    if scope.pins:
        say(f"It lapses if one of these changes: {', '.join(path for path, _ in scope.pins)}.")
    say(f"`modgate exceptions remove {granted.decision}` ends it.")


def _ask_core(home: Home, record: Record, seconds: float | None, reason: str, as_json: bool) -> None:
    from modgate_adapter.sync import membership
    from modgate_adapter.sync.client import SyncError
    from modgate_core.protocol import MAX_EXCEPTION_SECONDS

    try:
        answer = membership.ask_for_exception(home, record, min(seconds or NEVER, MAX_EXCEPTION_SECONDS), reason)
    except SyncError as error:
        raise ModgateError(f"Only an admin can allow this, and the request was not made. {error}") from None
    until, rules = answer.expires and exceptions.when(answer.expires.timestamp()), ", ".join(answer.rules)
    if as_json:
        fields = {"decision": record.id, "rules": answer.rules, "until": until}
        print_json(fields | {"request": answer.id, "state": answer.state})
    elif answer.state == "granted":
        say(f"An admin has allowed it until {until}, past {rules}.")
    else:
        say(f"Asked core to allow it past {rules}: request {answer.id} waits for an admin.")
        say("The call stays stopped until then. `modgate exceptions list` shows the exception once it is granted.")

"""Which losses a person means."""

from dataclasses import replace
from itertools import islice

from modgate_adapter.undo.losses import UNSEEN, Loss, losses
from modgate_adapter.undo.store import Entry, Store
from modgate_engine.errors import InputError
from modgate_engine.stakes import above

LATEST = "latest"
"""In place of a session's id: the session of the last loss in the project."""
MOST_LISTED = 200


def listed(store: Store, project: str, decision_id: str | None, session: str | None) -> list[Loss]:
    return list(islice(losses(store, _entries(store, project, decision_id, session)), MOST_LISTED))


def chosen(store: Store, project: str, decision_id: str | None, session: str | None, force: bool) -> list[Loss]:
    """Newest first. Raises InputError."""
    entries = _entries(store, project, decision_id, session)
    if decision_id and force:
        # Also what was undone before, and what the call was not seen to change.
        return [Loss(entry, [replace(copy, after=UNSEEN) for copy in store.copies(entry)]) for entry in entries]
    if decision_id:
        return list(losses(store, entries))
    if session:
        return list(losses(store, entries, even_if_back=True))
    return list(islice(losses(store, [entry for entry in entries if entry.origin != "undo"]), 1))


def _entries(store: Store, project: str, decision_id: str | None, session: str | None) -> list[Entry]:
    entries = store.entries()
    if decision_id and session:
        raise InputError("Give a decision's ID or --session, not both.")
    if decision_id:
        if found := [entry for entry in entries if entry.id == decision_id.strip().rstrip(".").lower()]:
            return found
        raise InputError(
            f"No copy is kept for {decision_id}: it lost only what git holds, or its copies have expired. "
            "`modgate undo --list` shows what can be put back."
        )
    here = [entry for entry in entries if entry.project in above(project) or entry.project == project]
    if not session:
        return here
    if session == LATEST:
        latest = next(losses(store, [entry for entry in here if entry.origin != "undo"]), None)
        return [entry for entry in here if latest and entry.session == latest.entry.session and entry.origin != "undo"]
    names = {entry.session for entry in entries if entry.session.startswith(session)}
    if len(names) > 1 and session not in names:
        raise InputError(f"Several sessions start with {session}: {', '.join(sorted(names))}. Give more of the id.")
    return [entry for entry in entries if entry.session == (session if len(names) != 1 else min(names))]

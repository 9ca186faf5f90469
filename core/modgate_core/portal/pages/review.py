"""A draft's changes and what they would have done to past decisions; then publishing, staging or discarding it."""

import itertools
import time

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict
from modgate_core.portal import diffs
from modgate_core.portal.drafting import Working, faults_in, rebased, source_at
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.decisions import Query
from modgate_core.services.policies import Draft
from modgate_engine.errors import ModgateError
from modgate_engine.replay import Replay, replay

REPLAY_SIZES = (500, 5000, 50_000)
REPLAY_SECONDS = 25
"""Below the time-out of a usual proxy."""
LISTED = 25

router = APIRouter()


@router.get("/policy/{group}/review")
def review(visit: Viewer, group: str) -> Response:
    return _page(visit, group)


@router.post("/policy/{group}/publish")
def publish(visit: Admin, group: str) -> Response:
    policies, message = visit.core.policies, visit.text("message")
    try:
        draft = _reviewed(visit, Working.of(visit, group))
        revision = policies.publish(visit.actor, group, draft.source, message, based_on=draft.based_on)
    except ModgateError as error:
        return _page(visit, group, error)
    return visit.done(f"Published revision {revision.number}.", link(f"/policy/{group}/history"))


@router.post("/policy/{group}/stage")
def stage(visit: Admin, group: str) -> Response:
    policies, message = visit.core.policies, visit.text("message")
    try:
        draft = _reviewed(visit, Working.of(visit, group))
        policies.save_draft(
            visit.actor, group, draft.source, message, based_on=draft.based_on, staged=True, replaces=draft.version
        )
    except ModgateError as error:
        return _page(visit, group, error)
    return visit.done("The draft is staged. Devices get it once it is signed.", link(f"/policy/{group}/review"))


@router.post("/policy/{group}/rebase")
def rebase(visit: Admin, group: str) -> Response:
    working = Working.of(visit, group)
    try:
        draft = _reviewed(visit, working)
        if visit.number("current") != working.group.revision:
            raise Conflict(f"Revision {working.group.revision} was published after this page was loaded.")
        source = working.published.model_copy(update={"files": _rebased(visit, working)[0]})
        visit.core.policies.save_draft(
            visit.actor, group, source, draft.message, based_on=working.group.revision, replaces=draft.version
        )
    except ModgateError as error:
        return _page(visit, group, error)
    return visit.done(f"The draft now builds on revision {working.group.revision}.", link(f"/policy/{group}/review"))


@router.post("/policy/{group}/discard")
def discard(visit: Admin, group: str) -> Response:
    try:
        draft = _reviewed(visit, Working.of(visit, group))
        visit.core.policies.discard_draft(visit.actor, group, replaces=draft.version)
    except ModgateError as error:
        return _page(visit, group, error)
    return visit.done("The draft is discarded.", link(f"/policy/{group}"))


def _reviewed(visit: Visit, working: Working) -> Draft:
    """The draft, if it is still the one that this admin was shown."""
    if not working.draft:
        raise Conflict("The draft has been published or discarded since this page was loaded.")
    if working.version != visit.text("version"):
        raise Conflict(f"{working.draft.author} changed the draft after this page was loaded. Review it again.")
    return working.draft


def _rebased(visit: Visit, working: Working) -> tuple[dict[str, str], list[str]]:
    base = source_at(visit, working.group.name, working.based_on)
    return rebased(base.files, working.source.files, working.published.files)


def _replay(visit: Visit, working: Working, size: int) -> Replay:
    give_up = time.monotonic() + REPLAY_SECONDS
    newest = itertools.islice(visit.core.decisions.records(Query(group=working.group.name)), size)
    in_time = itertools.takewhile(lambda _: time.monotonic() < give_up, newest)
    return replay(in_time, working.source.pack(), find_pack=visit.core.policies.pack, keep=LISTED)


def _page(visit: Visit, group: str, error: ModgateError | None = None) -> Response:
    working = Working.of(visit, group)
    size = min(visit.number("replay") or REPLAY_SIZES[0], REPLAY_SIZES[-1])
    faults = faults_in(working.source) if working.draft else []
    is_ready = working.draft and not faults and not working.is_stale
    base = source_at(visit, group, working.based_on) if working.is_stale else working.published
    return visit.page(
        "policy/review.html",
        error=error,
        working=working,
        faults=faults,
        base=base,
        changes=diffs.compare(base.files, working.source.files),
        clashes=_rebased(visit, working)[1] if working.is_stale else [],
        replayed=_replay(visit, working, size) if is_ready else None,
        size=size,
        sizes=REPLAY_SIZES,
        seconds=REPLAY_SECONDS,
        can_sign=visit.core.policies.can_sign,
    )

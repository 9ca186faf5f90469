"""A draft's changes and what they would have done to past decisions; then publishing, staging or discarding it."""

import itertools
import math
import time
from collections.abc import Iterable, Mapping

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict
from modgate_core.portal import diffs
from modgate_core.portal.drafting import Working, faults_of, source_at, what_staging_awaits
from modgate_core.portal.merging import Clash, merge
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.decisions import Query
from modgate_core.services.policies import Draft
from modgate_engine.bundles.inheritance import Joined
from modgate_engine.errors import ModgateError, PolicyError
from modgate_engine.evidence.records import Record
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
    return visit.done(f"The draft is staged. {what_staging_awaits(visit)}", link(f"/policy/{group}/review"))


@router.post("/policy/{group}/rebase")
def rebase(visit: Admin, group: str) -> Response:
    """Where the draft and the newer revision changed the same thing, `keep` says which of them holds."""
    working = Working.of(visit, group)
    try:
        draft = _reviewed(visit, working)
        if visit.number("current") != working.group.revision:
            raise Conflict(f"Revision {working.group.revision} was published after this page was loaded.")
        kept: dict[str, object] = {"files": _rebased(visit, working, visit.text("keep"))[0]}
        if draft.source.include_default != source_at(visit, group, draft.based_on).include_default:
            kept["include_default"] = draft.source.include_default
        source = working.published.model_copy(update=kept)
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


def _rebased(visit: Visit, working: Working, keep: str) -> tuple[dict[str, str], list[Clash]]:
    base = source_at(visit, working.group.name, working.based_on)
    sides = [working.source.files, working.published.files]
    return merge(base.files, *(reversed(sides) if keep == "published" else sides))


def _served(visit: Visit, working: Working) -> dict[str, Joined]:
    """What each group that the draft reaches would serve. Raises PolicyError."""
    if not working.is_organisation:
        return {working.group.name: working.joined()}
    return {group.name: joined for group, joined in visit.core.policies.joined(working.source.content())}


def _replay(visit: Visit, served: Mapping[str, Joined], size: int) -> Replay:
    """Each group's calls are decided by what that group would serve. The groups share the size and the time."""
    report, core = Replay(), visit.core
    active = [group for group in served if core.decisions.search(Query(group=group), limit=1).rows]
    for group in active:
        newest = itertools.islice(core.decisions.records(Query(group=group)), math.ceil(size / len(active)))
        in_time = _until(time.monotonic() + REPLAY_SECONDS / len(active), newest)
        replay(in_time, served[group].content.pack, find_pack=core.policies.pack, keep=LISTED, into=report)
    return report


def _until(give_up: float, records: Iterable[Record]) -> Iterable[Record]:
    return itertools.takewhile(lambda _: time.monotonic() < give_up, records)


def _page(visit: Visit, group: str, error: ModgateError | None = None) -> Response:
    working = Working.of(visit, group)
    size = min(visit.number("replay") or REPLAY_SIZES[0], REPLAY_SIZES[-1])
    faults, served = working.faults() if working.draft else [], {}
    try:
        served = _served(visit, working) if working.draft and not faults else {}
    except PolicyError as collision:
        faults = faults_of(collision)
    is_ready = working.draft and not faults and not working.is_stale
    base = source_at(visit, group, working.based_on) if working.is_stale else working.published
    kept_draft, clashes = _rebased(visit, working, "draft") if working.is_stale else ({}, [])
    return visit.page(
        "policy/review.html",
        error=error,
        working=working,
        faults=faults,
        base=base,
        changes=diffs.compare(base.files, working.source.files),
        clashes=clashes,
        undone=diffs.compare(_rebased(visit, working, "published")[0], kept_draft) if clashes else [],
        replayed=_replay(visit, served, size) if is_ready else None,
        overruled={group: joined.overruled for group, joined in served.items() if joined.overruled},
        size=size,
        sizes=REPLAY_SIZES,
        seconds=REPLAY_SECONDS,
        can_sign=visit.core.policies.can_sign,
        needs_second=working.draft and not visit.core.policies.may_publish(visit.actor, working.draft),
    )

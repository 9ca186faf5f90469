"""A group's revisions, and going back to one."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict
from modgate_core.portal import diffs
from modgate_core.portal.drafting import Working, source_at, what_staging_awaits
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer

PAGE = 50

router = APIRouter()


@router.get("/policy/{group}/history")
def history(visit: Viewer, group: str) -> Response:
    working = Working.of(visit, group)
    revisions = visit.core.policies.history(group, before=visit.number("before"), limit=PAGE + 1)
    return visit.page("policy/history.html", working=working, revisions=revisions, size=PAGE)


@router.get("/policy/{group}/history/{number}")
def revision(visit: Viewer, group: str, number: int) -> Response:
    """With `back`, the changes are those that rolling back to it would make."""
    policies, working = visit.core.policies, Working.of(visit, group)
    found, source = policies.revision(group, number), policies.source(group, number)
    going_back = bool(visit.text("back")) and number != working.group.revision
    before = working.published if going_back else source_at(visit, group, number - 1)
    return visit.page(
        "policy/revision.html",
        working=working,
        revision=found,
        going_back=going_back,
        before=before,
        source=source,
        changes=diffs.compare(before.files, source.files),
        can_sign=policies.can_sign,
    )


@router.post("/policy/{group}/history/{number}/roll-back")
def roll_back(visit: Admin, group: str, number: int) -> Response:
    """With the bundle key offline, or where a second person is needed, the old revision is staged instead."""
    policies, current = visit.core.policies, visit.number("current") or 0
    if policies.can_sign and not policies.needs_second_person:
        made = policies.roll_back(visit.actor, group, number, based_on=current)
        notice = f"Rolled back: revision {made.number} is a copy of revision {number}."
        return visit.done(notice, link(f"/policy/{group}/history"))
    if policies.draft(group):
        raise Conflict("Staging this would replace the group's draft. Publish or discard that first.")
    source, message = policies.source(group, number), f"Back to revision {number}"
    policies.save_draft(visit.actor, group, source, message, based_on=current, staged=True, replaces="")
    return visit.done(f"The rollback is staged. {what_staging_awaits(visit)}", link(f"/policy/{group}/review"))

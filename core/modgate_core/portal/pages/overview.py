"""The fleet at a glance."""

from datetime import UTC, datetime, time

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.portal.pages.devices import count_labels
from modgate_core.portal.visits import Viewer
from modgate_core.protocol import ORGANISATION
from modgate_core.services.decisions import Query

PERIODS = (7, 14, 30, 90)
STOPS = ("deny", "ask", "let-through", "warn")

router = APIRouter()


@router.get("/")
def overview(visit: Viewer) -> Response:
    core = visit.core
    days = min(visit.number("days") or 14, max(PERIODS))
    counts = core.decisions.overview(days).results
    since = min(counts.days)
    drafts = map(core.policies.draft, [ORGANISATION, *(group.name for group in core.policies.groups())])
    return visit.page(
        "overview.html",
        days=days,
        periods=PERIODS,
        counts=counts,
        since=since,
        totals=[day.total() for day in counts.days.values()],
        stops={when: {effect: day[effect] for effect in STOPS} for when, day in counts.days.items()},
        states=count_labels(core.devices.all()),
        staged=[draft for draft in drafts if draft and draft.staged],
        denied=core.decisions.search(Query(result="deny", since=datetime.combine(since, time.min, UTC)), limit=6).rows,
    )

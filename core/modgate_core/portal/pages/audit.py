"""Who did what on core."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.portal.visits import Viewer

PAGE = 100

router = APIRouter()


@router.get("/audit")
def audit(visit: Viewer) -> Response:
    entries = visit.core.audit.entries(before=visit.number("before"), limit=PAGE + 1)
    return visit.page("audit.html", entries=entries, size=PAGE)

"""Evidence to take away. An export goes in the audit trail, so it is a POST."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.portal import rendering
from modgate_core.portal.pages.decisions import query_of
from modgate_core.portal.visits import Viewer

router = APIRouter()


@router.get("/exports")
def exports(visit: Viewer) -> Response:
    return visit.page("exports.html", devices=visit.core.devices.all(), organisation=visit.core.keys.organisation)


@router.post("/exports/jsonl")
def evidence(visit: Viewer) -> Response:
    since, until = visit.period()
    lines = visit.core.exports.jsonl(visit.actor, device=visit.text("device"), since=since, until=until)
    return rendering.download("evidence.jsonl", "application/jsonl", lines)


@router.post("/exports/csv")
def spreadsheet(visit: Viewer) -> Response:
    return rendering.download("decisions.csv", "text/csv", visit.core.exports.csv(visit.actor, query_of(visit)))


@router.get("/exports/root.pem")
def root_key(visit: Viewer) -> Response:
    return rendering.download("root.pem", "application/x-pem-file", [visit.core.keys.trust.root])

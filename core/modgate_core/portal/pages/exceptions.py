"""Developers' requests to get one call past the rules, and which rules draw the most."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Approver, Viewer
from modgate_core.store.describing import MAX_SUMMARY

PAGE = 50
RANKED_DAYS = 30
DURATIONS = (900, 3600, 8 * 3600, 86400, 7 * 86400, 30 * 86400)

router = APIRouter()


@router.get("/exceptions")
def waiting(visit: Viewer) -> Response:
    exceptions = visit.core.exceptions
    return visit.page(
        "exceptions.html",
        requests=exceptions.requests(state="pending", before=visit.number("before"), limit=PAGE + 1),
        ranking=exceptions.ranking(RANKED_DAYS),
        days=RANKED_DAYS,
        durations=DURATIONS,
        longest=MAX_SUMMARY,
        size=PAGE,
    )


@router.get("/exceptions/all")
def every(visit: Viewer) -> Response:
    granted, before = visit.text("granted"), visit.number("before")
    requests = visit.core.exceptions.requests(state="granted" if granted else None, before=before, limit=PAGE + 1)
    return visit.page("exceptions_all.html", requests=requests, granted=granted, size=PAGE)


@router.post("/exceptions/{request}/grant")
def grant(visit: Approver, request: int) -> Response:
    granted = visit.core.exceptions.grant(
        visit.actor, request, seconds=visit.number("seconds"), note=visit.text("note")
    )
    if not granted.expires:
        return visit.done("You have agreed. It takes effect once a second person grants it too.", link("/exceptions"))
    once = " for one call," if granted.kind == "approval" else ""
    notice = f"Granted to {granted.device_name}{once} until {granted.expires:%Y-%m-%d %H:%M} UTC."
    return visit.done(notice, link("/exceptions"))


@router.post("/exceptions/{request}/refuse")
def refuse(visit: Approver, request: int) -> Response:
    refused = visit.core.exceptions.refuse(visit.actor, request, note=visit.text("note"))
    return visit.done(f"Refused the request from {refused.device_name}.", link("/exceptions"))


@router.post("/exceptions/{request}/revoke")
def revoke(visit: Approver, request: int) -> Response:
    revoked = visit.core.exceptions.revoke(visit.actor, request)
    return visit.done(f"Revoked. {revoked.device_name} drops it when next it is online.", link("/exceptions/all"))

"""Where core sends stops, alerts and requests, and whether they arrive."""

from typing import cast, get_args

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.delivery.messages import EventType, Kind
from modgate_core.errors import CoreError
from modgate_core.portal.rendering import ROOT, link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.destinations import Destination
from modgate_core.services.dispatch import KEPT

USUAL_EVENTS = ("decision.deny", "alert", "request")

router = APIRouter()


@router.get("/destinations")
def destinations(visit: Viewer) -> Response:
    return _page(visit)


@router.post("/destinations")
def create(visit: Admin) -> Response:
    """The answer is the page itself, so that the secret is in no address and no cookie."""
    try:
        made = visit.core.destinations.create(
            visit.actor,
            cast(Kind, visit.text("kind")),
            visit.text("url"),
            _ticked(visit),
            name=visit.text("name"),
            headers=_header(visit.text("header")),
            portal=visit.address + ROOT,
            destination_id=visit.made_id,
        )
    except CoreError as error:
        return _page(visit, error=error)
    return _page(visit, made)


@router.post("/destinations/{destination}/test")
def send_test(visit: Admin, destination: str) -> Response:
    visit.core.destinations.test(visit.actor, destination)
    return visit.done("A test message is queued. Reload this page to see whether it arrived.", link("/destinations"))


@router.post("/destinations/{destination}/retry")
def retry(visit: Admin, destination: str) -> Response:
    visit.core.destinations.retry(visit.actor, destination)
    return visit.done("Core is trying the waiting messages again.", link("/destinations"))


@router.post("/destinations/{destination}/remove")
def remove(visit: Admin, destination: str) -> Response:
    visit.core.destinations.remove(visit.actor, destination)
    return visit.done("The destination is removed.", link("/destinations"))


def _ticked(visit: Visit) -> list[EventType]:
    return [event for event in get_args(EventType) if visit.text(event)]


def _header(line: str) -> dict[str, str]:
    name, colon, value = line.partition(":")
    if line and not colon:
        raise CoreError("Write the header as `Name: value`.")
    return {name.strip(): value.strip()} if line else {}


def _page(visit: Visit, made: tuple[Destination, str] | None = None, error: CoreError | None = None) -> Response:
    return visit.page(
        "destinations.html",
        error=error,
        made=made,
        destinations=visit.core.destinations.all(),
        ticked=_ticked(visit) if error else USUAL_EVENTS,
        kept_days=KEPT.days,
    )

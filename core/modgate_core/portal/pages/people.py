"""Who has signed in through the provider."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer

PAGE = 100

router = APIRouter()


@router.get("/people")
def people(visit: Viewer) -> Response:
    text, start = visit.text("text").casefold(), visit.number("start") or 0
    found = [person for person in visit.core.people.all() if text in person.name.casefold()]
    next_start = start + PAGE if len(found) > start + PAGE else None
    return visit.page("people.html", people=found[start : start + PAGE], next_start=next_start)


@router.post("/people/{person}/sign-out")
def sign_out(visit: Admin, person: str) -> Response:
    visit.core.people.sign_out(visit.actor, person)
    return visit.done(
        "Their sessions have ended. The provider decides whether they can sign in again.", link("/people")
    )

"""Where a person confirms the code that `modgate enroll` shows them."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import CoreError
from modgate_core.portal import rendering
from modgate_core.portal.visits import SignedIn, Visit
from modgate_core.protocol import CodeState
from modgate_core.services.enrolment_codes import Asking

router = APIRouter()


@router.get("/enroll")
def show(visit: SignedIn) -> Response:
    if not (visit.text("code") and visit.actor.person):
        return _page(visit)
    try:
        return _page(visit, visit.core.enrolment_codes.find(visit.actor, visit.text("code")))
    except CoreError as error:
        return _page(visit, error=error)


@router.post("/enroll")
def answer(visit: SignedIn) -> Response:
    state: CodeState = "confirmed" if visit.text("answer") == "confirm" else "refused"
    try:
        return _page(visit, visit.core.enrolment_codes.answer(visit.actor, visit.text("code"), state), state)
    except CoreError as error:
        return _page(visit, error=error)


def _page(
    visit: Visit, asking: Asking | None = None, state: CodeState = "waiting", error: CoreError | None = None
) -> Response:
    """It stands outside the portal's frame, because a developer may see nothing else there."""
    status = error.status if error else 200
    return rendering.page("enroll.html", status, visit=visit, asking=asking, state=state, error=error)

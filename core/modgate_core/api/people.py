"""The routes for people, and for a device that enrols by its user's sign-in."""

from fastapi import Request

from modgate_core.api.routing import TheActor, TheCore, bearer, router
from modgate_core.errors import Forbidden
from modgate_core.protocol import Enrolment, EnrolmentCode
from modgate_core.services.people import Person

newcomer = router("newcomer")
viewer = router("viewer")
admin = router("admin")


@newcomer.post("/v1/enroll/sign-in")
def enroll_by_sign_in(core: TheCore, request: Request, enrolment: Enrolment) -> EnrolmentCode:
    """The bearer token is a secret that the device chose. Repeat the request until a person has answered its code."""
    if not core.settings.provider:
        raise Forbidden("This core has no sign-in provider, so enrolling needs --token. Ask an admin for one.")
    return core.enrolment_codes.ask(bearer(request), enrolment, request.client.host if request.client else "")


@viewer.get("/v1/people")
def list_people(core: TheCore) -> list[Person]:
    return core.people.all()


@admin.post("/v1/people/{person}/sign-out", status_code=204)
def sign_person_out(core: TheCore, actor: TheActor, person: str) -> None:
    core.people.sign_out(actor, person)


ROUTERS = (newcomer, viewer, admin)

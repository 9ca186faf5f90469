"""Trading a token for a session, and ending it."""

import secrets

from fastapi import APIRouter, Request
from fastapi.responses import Response

from modgate_core.core import Core
from modgate_core.errors import CoreError, Forbidden
from modgate_core.portal import rendering
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import SESSION_COOKIE, Fields, Viewer, set_cookie
from modgate_core.services.access import secret_digest

FORM_COOKIE = "modgate_sign_in"
"""There is no session yet to hold this form's CSRF token, so a cookie does."""

router = APIRouter()


@router.get("/sign-in")
def form(request: Request, fields: Fields) -> Response:
    return _form(request, fields.get("then", ""))


@router.post("/sign-in")
def sign_in(request: Request, fields: Fields) -> Response:
    core: Core = request.app.state.core
    then, expected = fields.get("then", ""), request.cookies.get(FORM_COOKIE)
    try:
        if not expected or secret_digest(expected) != secret_digest(fields.get("csrf", "")):
            raise Forbidden("The form had expired, or this browser refuses cookies. Try again.")
        cookie = core.access.sign_in(fields.get("token", ""), request.client.host if request.client else "")
    except CoreError as error:
        return _form(request, then, error)
    response = rendering.redirect(then if then.startswith(link("/")) else link("/"))
    set_cookie(request, response, SESSION_COOKIE, cookie)
    return response


@router.post("/sign-out")
def sign_out(visit: Viewer) -> Response:
    visit.core.access.sign_out(visit.request.cookies[SESSION_COOKIE])
    response = rendering.redirect(link("/sign-in"))
    set_cookie(visit.request, response, SESSION_COOKIE, "", seconds=0)
    return response


def _form(request: Request, then: str, error: CoreError | None = None) -> Response:
    csrf = request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe(32)
    response = rendering.page("sign_in.html", error.status if error else 200, csrf=csrf, then=then, error=error)
    set_cookie(request, response, FORM_COOKIE, csrf)
    return response

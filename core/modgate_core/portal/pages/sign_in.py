"""Starting a session, with a token or through the provider, and ending it."""

import functools
import secrets
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request
from fastapi.responses import Response

from modgate_core.core import Core
from modgate_core.errors import CoreError, Forbidden, NotFound
from modgate_core.portal import rendering
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import SESSION_COOKIE, Fields, SignedIn, set_cookie
from modgate_core.services.access import secret_digest
from modgate_core.settings import Provider

if TYPE_CHECKING:
    from modgate_core.oidc import OpenIdClient

FORM_COOKIE = "modgate_sign_in"
"""There is no session yet to hold this form's CSRF token, so a cookie does."""
FLOW_COOKIE = "modgate_flow_"
"""Holds a sign-in's secret and the page that was wanted. Its name ends with part of `state`, so tabs do not clash."""
FLOW_SECONDS = 900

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
        cookie = core.access.sign_in(fields.get("token", ""), _caller(request))
    except CoreError as error:
        return _form(request, then, error)
    return _signed_in(request, cookie, then)


@router.get("/sign-in/provider")
def go_to_provider(request: Request, fields: Fields) -> Response:
    client, secret, then = _client(request), secrets.token_urlsafe(32), fields.get("then", "")
    try:
        response = rendering.redirect(client.authorization_url(secret, _callback(request)))
    except CoreError as error:
        return _form(request, then, error)
    flow = f"{secret}.{quote(then[:1000], safe='', errors='replace')}"
    set_cookie(request, response, FLOW_COOKIE + client.state_of(secret)[:8], flow, seconds=FLOW_SECONDS)
    return response


@router.get("/sign-in/callback")
def come_back(request: Request, fields: Fields) -> Response:
    core: Core = request.app.state.core
    client, name = _client(request), FLOW_COOKIE + fields.get("state", "")[:8]
    secret, _, then = request.cookies.get(name, "").partition(".")
    try:
        cookie = core.people.sign_in(lambda: client.identify(secret, _callback(request), fields), _caller(request))
        response = _signed_in(request, cookie, unquote(then))
    except CoreError as error:
        response = _form(request, unquote(then), error)
    if secret and name == FLOW_COOKIE + client.state_of(secret)[:8]:
        set_cookie(request, response, name, "", seconds=0)
    return response


@router.post("/sign-out")
def sign_out(visit: SignedIn) -> Response:
    visit.core.access.sign_out(visit.request.cookies[SESSION_COOKIE])
    response = rendering.redirect(link("/sign-in"))
    set_cookie(visit.request, response, SESSION_COOKIE, "", seconds=0)
    return response


def _signed_in(request: Request, cookie: str, then: str) -> Response:
    response = rendering.redirect(then if then.startswith(link("/")) else link("/"))
    set_cookie(request, response, SESSION_COOKIE, cookie)
    return response


def _caller(request: Request) -> str:
    return request.client.host if request.client else ""


def _callback(request: Request) -> str:
    core: Core = request.app.state.core
    return core.settings.address(str(request.base_url)) + link("/sign-in/callback")


def _client(request: Request) -> "OpenIdClient":
    if not (provider := request.app.state.core.settings.provider):
        raise NotFound("Single sign-on is not set up on this core. Sign in with a token.")
    return _client_of(provider)


@functools.lru_cache(maxsize=1)
def _client_of(provider: Provider) -> "OpenIdClient":
    from modgate_core.oidc import OpenIdClient  # A core with no provider does not load the library.

    return OpenIdClient(provider)


def _form(request: Request, then: str, error: CoreError | None = None) -> Response:
    csrf = request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe(32)
    status, settings = error.status if error else 200, request.app.state.core.settings
    response = rendering.page("sign_in.html", status, csrf=csrf, then=then, error=error, settings=settings)
    set_cookie(request, response, FORM_COOKIE, csrf)
    return response

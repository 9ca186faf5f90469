"""The portal's routes, and what it shows when one fails."""

from urllib.parse import urlsplit

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from modgate_core.core import Core
from modgate_core.portal import rendering
from modgate_core.portal.pages import (
    alerts,
    audit,
    controls,
    decisions,
    destinations,
    devices,
    editor,
    enrolment,
    exceptions,
    exports,
    history,
    overview,
    people,
    review,
    rules,
    sign_in,
    tokens,
)
from modgate_core.portal.rendering import ROOT, link
from modgate_core.portal.visits import OnlyEnrols, SignedOut, status_of
from modgate_engine.errors import ModgateError

PAGES = (
    *(sign_in, overview, decisions, devices, rules, controls, editor, review, history),
    *(exceptions, alerts, destinations, people, enrolment, tokens, audit, exports),
)
SECTIONS = ("decisions", "devices", "policy", "exceptions", "alerts", "destinations", "exports")
WRITTEN_FIELDS = ("text", "message", "note")
"""What a person may have spent time on. An error page hands it back."""


def create_portal(core: Core) -> FastAPI:
    """Mount this at `/`, after every other route."""
    portal = FastAPI(openapi_url=None)
    portal.state.core = core
    portal.add_api_route("/", lambda: rendering.redirect(link("/")))
    portal.add_api_route(f"{ROOT}/static/{{name}}", rendering.static_file)
    for page in PAGES:
        portal.include_router(page.router, prefix=ROOT)
    for kind in (ModgateError, HTTPException, RequestValidationError, Exception):
        portal.add_exception_handler(kind, _explain)
    return portal


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, SignedOut) and request.method == "GET":
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return rendering.redirect(link("/sign-in", then=wanted if wanted != link("/") else ""))
    if isinstance(error, OnlyEnrols) and request.url.path == link("/"):
        return rendering.redirect(link("/enroll"))
    if isinstance(error, ModgateError):
        status, message = status_of(error), str(error)
    elif isinstance(error, HTTPException | RequestValidationError):
        status, message = getattr(error, "status_code", 404), f"There is no page at `{request.url.path[:200]}`."
    else:
        status, message = 500, "Core met a fault of its own. Its log has the details."
    if not request.url.path.startswith(ROOT) and "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": "There is no such route. /openapi.json lists them."}, status)
    fields = getattr(request.state, "fields", {})
    return rendering.page(
        "error.html",
        status,
        heading=_heading(request, status),
        back=_way_back(request),
        message=message,
        is_signed_out=isinstance(error, SignedOut),
        unsaved=[fields[name] for name in WRITTEN_FIELDS if fields.get(name)],
    )


def _heading(request: Request, status: int) -> str:
    if status >= 500:
        return "Core could not answer"
    if request.method == "POST":
        return "Nothing was changed"
    return {403: "Your role cannot open this page", 404: "That page does not exist"}.get(status, "That did not work")


def _way_back(request: Request) -> str:
    """The portal's page that the visitor came from, or else the section that holds the page which they asked for."""
    came_from = request.headers.get("referer", "")
    if came_from.partition("://")[2].startswith(f"{request.url.netloc}{ROOT}/") and came_from != str(request.url):
        return urlsplit(came_from)._replace(scheme="", netloc="").geturl()
    section, _, rest = request.url.path.removeprefix(f"{ROOT}/").partition("/")
    return link(f"/{section}") if rest and section in SECTIONS else ""

"""Who is asking, and what they sent. A route reaches core only through one of these, so none can skip the checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from urllib.parse import parse_qsl, quote, unquote

from fastapi import Depends, Request
from fastapi.responses import Response

from modgate_core.core import Core
from modgate_core.errors import CoreError, Forbidden, TooLarge, Unauthenticated
from modgate_core.portal import rendering
from modgate_core.portal.formats import MAX_COUNTED
from modgate_core.services.access import Session, secret_digest
from modgate_core.services.audit import Actor
from modgate_engine.errors import ModgateError

SESSION_COOKIE = "modgate_session"
NOTICE_COOKIE = "modgate_notice"
MAX_FORM_BYTES = 8 * 2**20
MAX_FIELDS = 5000


class SignedOut(Unauthenticated):
    """The browser has no session, or it has ended."""


class OnlyEnrols(Forbidden):
    """A developer is signed in, and has no role beyond enrolling their own machines."""


@dataclass(frozen=True)
class Visit:
    request: Request
    core: Core
    session: Session
    fields: Mapping[str, str]
    """The form of a POST, or the query of a GET."""

    @property
    def actor(self) -> Actor:
        return self.session.actor

    @property
    def is_admin(self) -> bool:
        return self.actor.role == "admin"

    @property
    def address(self) -> str:
        """Where people and devices reach core."""
        return self.core.settings.address(str(self.request.base_url))

    @property
    def made_id(self) -> str:
        """The id for what this form makes. It is the same when a reload sends the form again."""
        return secret_digest(f"{self.session.csrf} {self.text('once')}")[:12] if self.text("once") else ""

    def text(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def number(self, name: str) -> int | None:
        if not (text := self.text(name)):
            return None
        if not text.isdecimal() or len(text) > 9:
            raise CoreError(f"`{name}` must be a whole number of up to nine digits.")
        return int(text)

    def period(self) -> tuple[datetime | None, datetime | None]:
        """From the start of the day `since` to the end of the day `until`, in UTC."""
        since, until = self._day("since"), self._day("until")
        if since and until and until < since:
            raise CoreError("The period ends before it starts.")
        return since, until and until + timedelta(days=1)

    def page(self, template: str, *, error: ModgateError | None = None, **values: object) -> Response:
        waiting = {
            "exceptions": len(self.core.exceptions.requests(state="pending", limit=MAX_COUNTED)),
            "alerts": len(self.core.devices.alerts(limit=MAX_COUNTED)),
            "destinations": len(self.core.destinations.failing()),
        }
        notice = unquote(self.request.cookies.get(NOTICE_COOKIE, ""))
        status = status_of(error) if error else 200
        response = rendering.page(template, status, visit=self, waiting=waiting, notice=notice, error=error, **values)
        if notice:
            set_cookie(self.request, response, NOTICE_COOKIE, "", seconds=0)
        return response

    def done(self, notice: str, url: str) -> Response:
        """Go on to `url`, which shows `notice` once."""
        response = rendering.redirect(url)
        set_cookie(self.request, response, NOTICE_COOKIE, quote(notice[:300]), seconds=60)
        return response

    def _day(self, name: str) -> datetime | None:
        if not (text := self.text(name)):
            return None
        try:
            day = date.fromisoformat(text)
        except ValueError:
            raise CoreError(f"`{name}` must be a date such as 2026-01-31.") from None
        return datetime.combine(min(max(day, date(1970, 1, 1)), date(9000, 1, 1)), time.min, UTC)


async def _fields(request: Request) -> Mapping[str, str]:
    if request.method != "POST":
        return request.query_params
    # The form's token is the defence. This also stops a neighbouring site that can plant cookies.
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Forbidden("This form was sent from another site.")
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_FORM_BYTES:
            raise TooLarge(f"A form holds at most {MAX_FORM_BYTES >> 20} MiB. Use `modgate policy publish` for more.")
    try:
        fields = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=MAX_FIELDS))
    except ValueError:
        raise TooLarge(f"A form holds at most {MAX_FIELDS} fields.") from None
    request.state.fields = fields
    return fields


Fields = Annotated[Mapping[str, str], Depends(_fields)]


def _signed_in(request: Request, fields: Fields) -> Visit:
    core: Core = request.app.state.core
    if not (session := core.access.session(request.cookies.get(SESSION_COOKIE, ""))):
        raise SignedOut("Your session has ended, so nothing was changed.")
    if request.method == "POST" and not session.accepts(fields.get("csrf", "")):
        raise Forbidden("This form is not from your present session, so nothing was changed. Load the page again.")
    return Visit(request, core, session, fields)


SignedIn = Annotated[Visit, Depends(_signed_in)]


def _viewer(visit: SignedIn) -> Visit:
    if not visit.actor.has("viewer"):
        raise OnlyEnrols("Your groups let you enrol your own machines, but not read the portal. Ask an admin.")
    return visit


Viewer = Annotated[Visit, Depends(_viewer)]


def _approver(visit: Viewer) -> Visit:
    visit.actor.require("approver")
    return visit


Approver = Annotated[Visit, Depends(_approver)]


def _admin(visit: Viewer) -> Visit:
    visit.actor.require("admin")
    return visit


Admin = Annotated[Visit, Depends(_admin)]


def set_cookie(request: Request, response: Response, name: str, value: str, *, seconds: int | None = None) -> None:
    """Lax, so that a link to a decision works from a chat or a ticket. No GET changes anything."""
    addresses = str(request.url), request.headers.get("origin", ""), request.app.state.core.settings.url
    secure = any(address.startswith("https:") for address in addresses)
    response.set_cookie(name, value, seconds, path=rendering.ROOT, secure=secure, httponly=True, samesite="lax")


def status_of(error: ModgateError) -> int:
    return error.status if isinstance(error, CoreError) else 400

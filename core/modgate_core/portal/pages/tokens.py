"""Making and revoking tokens. Only admins see these pages."""

from datetime import timedelta
from typing import cast

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import CoreError
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Visit
from modgate_core.services.access import TOKEN_LIFETIME, Token
from modgate_core.services.audit import Role

LIFETIME_DAYS = (1, 7, 30, 90, 365)

router = APIRouter()


@router.get("/tokens")
def tokens(visit: Admin) -> Response:
    return _page(visit)


@router.post("/tokens")
def create(visit: Admin) -> Response:
    """The answer is the page itself, so that the secret is in no address and no cookie."""
    role, days = cast(Role, visit.text("role")), visit.number("days")
    try:
        made = visit.core.access.create_token(
            visit.actor,
            role,
            name=visit.text("name"),
            lifetime=TOKEN_LIFETIME if days is None else timedelta(days=days),
            group=visit.text("group") if role == "enroll" else None,
            token_id=visit.made_id,
        )
    except CoreError as error:
        return _page(visit, error=error)
    return _page(visit, made)


@router.post("/tokens/{token}/revoke")
def revoke(visit: Admin, token: str) -> Response:
    visit.core.access.revoke_token(visit.actor, token)
    return visit.done("The token is revoked.", link("/tokens"))


def _page(visit: Visit, made: tuple[Token, str] | None = None, error: CoreError | None = None) -> Response:
    return visit.page(
        "tokens.html",
        error=error,
        made=made,
        tokens=sorted(visit.core.access.tokens(), key=lambda token: token.state != "active"),
        groups=visit.core.policies.groups(),
        lifetimes=LIFETIME_DAYS,
    )

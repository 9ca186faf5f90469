"""Tokens and browser sessions. Only digests of their secrets are stored."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Literal, get_args

import sqlalchemy as sa

from modgate_core.errors import CoreError, NotFound, RateLimited, Unauthenticated
from modgate_core.protocol import DEFAULT_GROUP
from modgate_core.services.audit import Actor, Audit, Role, now
from modgate_core.store.database import Database
from modgate_core.store.tables import failed_sign_ins, groups, sessions, tokens

TOKEN_LIFETIME = timedelta(days=30)
MAX_TOKEN_LIFETIME = timedelta(days=3650)
SESSION_LIFETIME = timedelta(hours=12)
MAX_FAILED_SIGN_INS = 10
SIGN_IN_WINDOW = timedelta(minutes=5)


@dataclass(frozen=True)
class Token:
    id: str
    name: str
    role: Role
    group_name: str | None
    created: datetime
    created_by: str
    expires: datetime
    revoked: datetime | None

    @property
    def state(self) -> Literal["active", "expired", "revoked"]:
        return "revoked" if self.revoked else "expired" if self.expires <= now() else "active"


@dataclass(frozen=True)
class Session:
    actor: Actor
    csrf: str
    expires: datetime

    def accepts(self, csrf: str) -> bool:
        """Whether a form's hidden field is this session's."""
        return secrets.compare_digest(secret_digest(csrf), secret_digest(self.csrf))


_TOKENS = sa.select(*(tokens.c[field.name] for field in fields(Token)))


class Access:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    def create_token(
        self,
        actor: Actor,
        role: Role,
        *,
        name: str = "",
        lifetime: timedelta = TOKEN_LIFETIME,
        group: str | None = None,
    ) -> tuple[Token, str]:
        """The token and its secret, which cannot be had again. `group` is for an enrolment token."""
        if role not in get_args(Role):
            raise CoreError("A token's role is admin, viewer or enroll.")
        if not timedelta(0) < lifetime <= MAX_TOKEN_LIFETIME:
            raise CoreError(f"A token must expire within {MAX_TOKEN_LIFETIME.days} days.")
        if group and role != "enroll":
            raise CoreError("Only an enrolment token has a group.")
        name = check_name(name.strip() or role)
        group = (group or DEFAULT_GROUP) if role == "enroll" else None
        token = Token(secrets.token_hex(6), name, role, group, now(), str(actor), now() + lifetime, None)
        secret = f"mgt_{secrets.token_urlsafe(32)}"
        with self._audit.change(actor) as change:
            if group and not change.connection.execute(groups.select().filter_by(name=group)).first():
                raise NotFound(f"There is no group {group!r}.")
            change.connection.execute(tokens.insert(), {**vars(token), "hash": secret_digest(secret)})
            change.record("token.create", token.id, f"{name}: {role}, until {token.expires:%Y-%m-%d %H:%M} UTC")
        return token, secret

    def tokens(self) -> list[Token]:
        return [Token(*row) for row in self._database.rows(_TOKENS.order_by(tokens.c.created.desc()))]

    def revoke_token(self, actor: Actor, token: str) -> None:
        """Its sessions end with it. Devices that it enrolled stay."""
        with self._audit.change(actor) as change:
            revoke = tokens.update().filter_by(id=token, revoked=None).values(revoked=now())
            if not change.connection.execute(revoke).rowcount:
                raise NotFound(f"There is no token {token!r} to revoke.")
            change.record("token.revoke", token)

    def authenticate(self, secret: str) -> Actor:
        if actor := self._actor(tokens.c.hash == secret_digest(secret.strip())):
            return actor
        raise Unauthenticated("The token is unknown, expired or revoked. `modgate core token` makes a new one.")

    def sign_in(self, secret: str, address: str) -> str:
        """Trade an admin's or a viewer's token for a session cookie. Raises Unauthenticated, Forbidden, RateLimited."""
        attempt = self._count_attempt(address)
        actor = self.authenticate(secret)
        cookie = secrets.token_urlsafe(32)
        session = {"hash": secret_digest(cookie), "token": actor.token, "csrf": secrets.token_urlsafe(32)}
        with self._audit.change(actor, "viewer") as change:
            change.connection.execute(failed_sign_ins.delete().filter_by(id=attempt))
            change.connection.execute(sessions.delete().where(sessions.c.expires <= now()))
            change.connection.execute(sessions.insert(), {**session, "expires": now() + SESSION_LIFETIME})
            change.record("sign-in", actor.token, f"from {address}")
        return cookie

    def session(self, cookie: str) -> Session | None:
        found = self._database.row(sessions.select().filter_by(hash=secret_digest(cookie)))
        if found and found.expires > now() and (actor := self._actor(tokens.c.id == found.token)):
            return Session(actor, found.csrf, found.expires)
        return None

    def sign_out(self, cookie: str) -> None:
        with self._database.write() as connection:
            connection.execute(sessions.delete().filter_by(hash=secret_digest(cookie)))

    def _actor(self, test: sa.ColumnElement[bool]) -> Actor | None:
        row = self._database.row(_TOKENS.where(test))
        if row and (token := Token(*row)).state == "active":
            return Actor(token.name, token.role, token.id, token.group_name)
        return None

    def _count_attempt(self, address: str) -> int:
        """An attempt counts as failed until it succeeds, so that many at once gain nothing."""
        with self._database.write() as connection:
            recent = failed_sign_ins.c.time.between(now() - SIGN_IN_WINDOW, now() + SIGN_IN_WINDOW)
            connection.execute(failed_sign_ins.delete().where(~recent))
            failures = sa.select(sa.func.count()).where(failed_sign_ins.c.address == address)
            if connection.execute(failures).scalar_one() >= MAX_FAILED_SIGN_INS:
                raise RateLimited(f"Too many failed sign-ins. Try again in {SIGN_IN_WINDOW.seconds // 60} minutes.")
            attempt = failed_sign_ins.insert().values(address=address, time=now()).returning(failed_sign_ins.c.id)
            return int(connection.execute(attempt).scalar_one())


def check_name(name: str) -> str:
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise CoreError("A name has 1 to 100 printable characters.")
    return name


def secret_digest(secret: str) -> str:
    """Secrets are 256 random bits, so a plain hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

"""Tokens and browser sessions. Only digests of their secrets are stored."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Literal, get_args

import sqlalchemy as sa

from modgate_core.errors import Conflict, CoreError, NotFound, Unauthenticated
from modgate_core.protocol import DEFAULT_GROUP, ORGANISATION
from modgate_core.services.attempts import Attempts, Refusal
from modgate_core.services.audit import Actor, Audit, Change, Role, now
from modgate_core.store.database import Database
from modgate_core.store.people_tables import people
from modgate_core.store.tables import groups, sessions, tokens

TOKEN_LIFETIME = timedelta(days=30)
MAX_TOKEN_LIFETIME = timedelta(days=3650)
SESSION_LIFETIME = timedelta(hours=12)
MAX_FAILED_SIGN_INS = 10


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
    owner: str | None = None
    """The person, or the token from the console, that it was made by, directly or through other tokens."""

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
    def __init__(self, database: Database, audit: Audit, attempts: Attempts) -> None:
        self._database = database
        self._audit = audit
        self._attempts = attempts

    def create_token(
        self,
        actor: Actor,
        role: Role,
        *,
        name: str = "",
        lifetime: timedelta = TOKEN_LIFETIME,
        group: str | None = None,
        token_id: str = "",
    ) -> tuple[Token, str]:
        """The token and its secret, which cannot be had again. `group` is for an enrolment token."""
        if role not in get_args(Role):
            raise CoreError("A token's role is admin, approver, viewer or enroll.")
        if not timedelta(0) < lifetime <= MAX_TOKEN_LIFETIME:
            raise CoreError(f"A token must expire within {MAX_TOKEN_LIFETIME.days} days.")
        if group and role != "enroll":
            raise CoreError("Only an enrolment token has a group.")
        name = check_name(name.strip() or role)
        group = (group or DEFAULT_GROUP) if role == "enroll" else None
        expires, owner = now() + lifetime, actor.id or None
        token = Token(token_id or secrets.token_hex(6), name, role, group, now(), str(actor), expires, None, owner)
        secret = f"mgt_{secrets.token_urlsafe(32)}"
        with self._audit.change(actor) as change:
            named = groups.select().where(groups.c.name == group, groups.c.name != ORGANISATION)
            if group and not change.connection.execute(named).first():
                raise NotFound(f"There is no group {group!r}.")
            if change.connection.execute(tokens.select().filter_by(id=token.id)).first():
                raise Conflict(f"This form has already made the token {token.id}. Its secret cannot be shown again.")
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
        """Trade a token for a session cookie. Raises Unauthenticated, Refusal and RateLimited."""
        with self._attempts.counted("token", address, MAX_FAILED_SIGN_INS):
            if not (actor := self.authenticate(secret)).has("viewer"):
                raise Refusal(actor, "An enrolment token only lets machines join. It cannot sign in.")
        with self._audit.change(actor, "viewer") as change:
            return open_session(change, address)

    def session(self, cookie: str) -> Session | None:
        found = self._database.row(sessions.select().filter_by(hash=secret_digest(cookie)))
        if not found or found.expires <= now():
            return None
        actor = self._person(found.person) if found.person else self._actor(tokens.c.id == found.token)
        return Session(actor, found.csrf, found.expires) if actor else None

    def sign_out(self, cookie: str) -> None:
        with self._database.write() as connection:
            connection.execute(sessions.delete().filter_by(hash=secret_digest(cookie)))

    def _actor(self, test: sa.ColumnElement[bool]) -> Actor | None:
        row = self._database.row(_TOKENS.where(test))
        if row and (token := Token(*row)).state == "active":
            return Actor(token.name, token.role, token.id, token.group_name, owner=token.owner or "")
        return None

    def _person(self, person: str) -> Actor | None:
        row = self._database.row(people.select().filter_by(id=person))
        return Actor(row.name, row.role, person=person) if row and row.role else None


def open_session(change: Change, address: str) -> str:
    """Sign the change's actor in. Returns the session's cookie."""
    actor, cookie = change.actor, secrets.token_urlsafe(32)
    session = {"hash": secret_digest(cookie), "token": actor.token or None, "person": actor.person or None}
    change.connection.execute(sessions.delete().where(sessions.c.expires <= now()))
    change.connection.execute(
        sessions.insert().values(**session, csrf=secrets.token_urlsafe(32), expires=now() + SESSION_LIFETIME)
    )
    change.record("sign-in", actor.token or actor.person, f"as {actor.role}, from {address}")
    return cookie


def check_name(name: str) -> str:
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise CoreError("A name has 1 to 100 printable characters.")
    return name


def secret_digest(secret: str) -> str:
    """Secrets are 256 random bits, so a plain hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

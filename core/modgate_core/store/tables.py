"""The schema. A change here needs a migration; a test compares the two."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def from_milliseconds(count: int) -> datetime:
    return _EPOCH + count * _MILLISECOND


class Moment(sa.TypeDecorator[datetime]):
    """Milliseconds since 1970, which both databases compare alike."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else milliseconds(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else from_milliseconds(value)


class Words(sa.TypeDecorator[str]):
    """Text from outside. PostgreSQL refuses NUL, and both databases refuse half a surrogate pair."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Json(sa.TypeDecorator[Any]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # Only INTEGER is SQLite's own row id.
metadata = sa.MetaData()


def _column(name: str, kind: Any, *more: Any, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=nullable, **options)


organisation = sa.Table(
    "organisation",
    metadata,
    _column("id", sa.Integer, primary_key=True, autoincrement=False),
    _column("root", sa.Text),
    _column("keyring", sa.Text),
    # Counts admin actions. Raising it is the lock that puts them in one order, and tells replicas to look.
    _column("changes", sa.BigInteger),
)
tokens = sa.Table(
    "tokens",
    metadata,
    _column("id", Words, primary_key=True),
    _column("hash", sa.Text, unique=True),
    _column("name", Words),
    _column("role", Words),
    _column("group_name", Words, nullable=True),
    _column("created", Moment),
    _column("created_by", Words),
    _column("expires", Moment),
    _column("revoked", Moment, nullable=True),
)
sessions = sa.Table(
    "sessions",
    metadata,
    _column("hash", sa.Text, primary_key=True),
    _column("token", Words, sa.ForeignKey("tokens.id")),
    _column("csrf", sa.Text),
    _column("expires", Moment),
)
failed_sign_ins = sa.Table(
    "failed_sign_ins",
    metadata,
    _column("id", Key, primary_key=True),
    _column("address", Words, index=True),
    _column("time", Moment),
)
audit = sa.Table(
    "audit",
    metadata,
    _column("id", Key, primary_key=True),
    _column("time", Moment),
    _column("actor", Words),
    _column("action", Words),
    _column("subject", Words),
    _column("detail", Words),
)
groups = sa.Table(
    "groups",
    metadata,
    _column("name", Words, primary_key=True),
    _column("epoch", sa.Integer),  # Of the next bundle.
    _column("revision", sa.Integer),  # Of the current bundle; 0 while there is none.
    _column("changed", sa.BigInteger),
)
revisions = sa.Table(
    "revisions",
    metadata,
    _column("group_name", Words, sa.ForeignKey("groups.name"), primary_key=True),
    _column("number", Key, primary_key=True, autoincrement=False),
    _column("epoch", sa.Integer),
    _column("kind", Words),
    _column("message", Words),
    _column("author", Words),
    _column("created", Moment),
    _column("pack", Words, index=True),
    _column("digest", Words),
    _column("include_default", sa.Boolean),
    _column("mods", Json),
    _column("files", Json),
    _column("bundle", sa.LargeBinary),
)
drafts = sa.Table(
    "drafts",
    metadata,
    _column("group_name", Words, sa.ForeignKey("groups.name"), primary_key=True),
    _column("based_on", sa.Integer),
    _column("message", Words),
    _column("author", Words),
    _column("saved", Moment),
    _column("staged", sa.Boolean),
    _column("source", sa.Text),
)
packs = sa.Table(
    "packs",
    metadata,
    _column("digest", Words, primary_key=True),
    _column("device", Words, nullable=True, index=True),
    _column("content", sa.Text),
)
devices = sa.Table(
    "devices",
    metadata,
    _column("id", Words, primary_key=True),
    _column("public_key", sa.Text),
    _column("name", Words),
    _column("group_name", Words, sa.ForeignKey("groups.name")),
    _column("enrolled", Moment),
    _column("revoked", Moment, nullable=True),
    _column("left", Moment, nullable=True),
    _column("last_contact", Moment, nullable=True),
    _column("release", Words),
    _column("epoch", sa.Integer),
    _column("revision", sa.Integer),
    _column("bundle", Words),
    _column("problem", Words),
    _column("history", Json, nullable=True),  # Each chain's length when the device enrolled.
    _column("changed", sa.BigInteger, index=True),
)
# A run is an unbroken stretch of one chain. A gap or a fork starts another.
runs = sa.Table(
    "runs",
    metadata,
    _column("id", sa.Integer, primary_key=True),
    _column("device", Words, sa.ForeignKey("devices.id"), index=True),
    _column("chain", Words),
    _column("prefix", Words, index=True),
    _column("flaw", Words),
    _column("start_sequence", sa.BigInteger),
    _column("start_digest", Words, nullable=True),
    _column("pruned", sa.BigInteger),
    _column("replayed", sa.BigInteger),
    _column("sequence", sa.BigInteger),
    _column("digest", Words, nullable=True),
    _column("receipt", sa.Text),
)
# The envelope is the record. `decisions` and `decision_rules` only find it, and are kept narrow to be quick to scan.
envelopes = sa.Table(
    "envelopes",
    metadata,
    _column("key", Key, primary_key=True, autoincrement=False),
    _column("received", Moment),
    _column("digest", sa.Text),
    _column("packs", sa.Text),
    _column("envelope", sa.Text),
)
decisions = sa.Table(
    "decisions",
    metadata,
    _column("key", Key, primary_key=True, autoincrement=False),
    _column("time", Moment),
    *(_column(name, Words) for name in ("id", "device", "host", "session", "tool", "effect", "delivered")),
    _column("rules", Json),
    _column("summary", Words),
    _column("flag", Words, nullable=True),
    sa.Index("decisions_by_time", "time", "key"),
    *(
        sa.Index(f"decisions_by_{name}", name, "time", "key")
        for name in ("device", "host", "session", "tool", "effect")
    ),
    sa.Index(
        "decisions_flagged",
        "time",
        "key",
        sqlite_where=sa.text("flag IS NOT NULL"),
        postgresql_where=sa.text("flag IS NOT NULL"),
    ),
)
decision_rules = sa.Table(
    "decision_rules",
    metadata,
    _column("key", sa.BigInteger, primary_key=True, autoincrement=False),
    _column("rule", Words, primary_key=True),
    _column("time", Moment),
    sa.Index("decision_rules_by_rule", "rule", "time", "key"),
)
tallies = sa.Table(
    "tallies",
    metadata,
    _column("day", sa.Integer, primary_key=True, autoincrement=False),
    *(_column(name, Words, primary_key=True) for name in ("dimension", "name", "effect")),
    _column("total", sa.BigInteger),
)
alerts = sa.Table(
    "alerts",
    metadata,
    _column("id", Key, primary_key=True),
    _column("time", Moment),
    _column("device", Words, sa.ForeignKey("devices.id")),
    _column("kind", Words),
    _column("about", Words),
    _column("detail", Words),
    _column("decision", sa.BigInteger, nullable=True),
    _column("dismissed", Moment, nullable=True),
    sa.UniqueConstraint("device", "kind", "about", name="alerts_once"),
)
exceptions = sa.Table(
    "exceptions",
    metadata,
    _column("id", Key, primary_key=True),
    _column("device", Words, sa.ForeignKey("devices.id"), index=True),
    _column("decision", Words),
    _column("decision_key", sa.BigInteger),
    _column("summary", Words),
    _column("rules", Json),
    _column("fingerprint", Words),
    _column("reason", Words),
    _column("seconds", sa.Integer),
    _column("requested", Moment),
    _column("state", Words),
    _column("answered_by", Words),
    _column("note", Words),
    _column("expires", Moment, nullable=True),
)

SEQUENCE_BITS = 36
MAX_SEQUENCE = 2**SEQUENCE_BITS - 1


def record_key(run: int, sequence: int) -> int:
    """A record's primary key. It is the same on every upload, and a run's records lie together in order."""
    return run << SEQUENCE_BITS | sequence


def split_key(key: int) -> tuple[int, int]:
    return key >> SEQUENCE_BITS, key & MAX_SEQUENCE

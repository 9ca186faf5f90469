"""The main tables. A change to any table needs a migration, and a test compares the two."""

import sqlalchemy as sa

from modgate_core.store.columns import Json, Key, Moment, Words, column, metadata

organisation = sa.Table(
    "organisation",
    metadata,
    column("id", sa.Integer, primary_key=True, autoincrement=False),
    column("root", sa.Text),
    column("keyring", sa.Text),
    # Counts admin actions. Raising it is the lock that puts them in one order, and tells replicas to look.
    column("changes", sa.BigInteger),
    column("keep_days", sa.Integer, nullable=True),
    column("silent_hours", sa.Integer, nullable=True),
)
tokens = sa.Table(
    "tokens",
    metadata,
    column("id", Words, primary_key=True),
    column("hash", sa.Text, unique=True),
    column("name", Words),
    column("role", Words),
    column("group_name", Words, nullable=True),
    column("created", Moment),
    column("created_by", Words),
    column("expires", Moment),
    column("revoked", Moment, nullable=True),
    column("owner", Words, nullable=True),  # The `Actor.id` of its maker. Null if it was made at the console.
)
sessions = sa.Table(
    "sessions",
    metadata,
    column("hash", sa.Text, primary_key=True),
    column("token", Words, sa.ForeignKey("tokens.id"), nullable=True),
    column("person", Words, nullable=True),  # A session has either a token or a person.
    column("csrf", sa.Text),
    column("expires", Moment),
)
failed_sign_ins = sa.Table(
    "failed_sign_ins",
    metadata,
    column("id", Key, primary_key=True),
    column("address", Words, index=True),
    column("time", Moment),
)
audit = sa.Table(
    "audit",
    metadata,
    column("id", Key, primary_key=True),
    column("time", Moment),
    column("actor", Words),
    column("action", Words),
    column("subject", Words),
    column("detail", Words),
)
groups = sa.Table(
    "groups",
    metadata,
    column("name", Words, primary_key=True),
    column("epoch", sa.Integer),  # Of the next bundle.
    column("revision", sa.Integer),  # Of the current bundle; 0 while there is none.
    column("changed", sa.BigInteger),
)
revisions = sa.Table(
    "revisions",
    metadata,
    column("group_name", Words, sa.ForeignKey("groups.name"), primary_key=True),
    column("number", Key, primary_key=True, autoincrement=False),
    column("epoch", sa.Integer),
    column("kind", Words),
    column("message", Words),
    column("author", Words),
    column("created", Moment),
    column("pack", Words, index=True),
    column("digest", Words),
    column("include_default", sa.Boolean),
    column("mods", Json),
    column("files", Json),
    column("bundle", sa.LargeBinary),
    # Where the organisation's policy is joined in: its revision, and the digest of the group's pack before that.
    column("inherits", sa.Integer, nullable=True),
    column("own_pack", Words, nullable=True),
)
drafts = sa.Table(
    "drafts",
    metadata,
    column("group_name", Words, sa.ForeignKey("groups.name"), primary_key=True),
    column("based_on", sa.Integer),
    column("message", Words),
    column("author", Words),
    column("author_id", Words, nullable=True),
    column("saved", Moment),
    column("staged", sa.Boolean),
    column("source", sa.Text),
)
packs = sa.Table(
    "packs",
    metadata,
    column("digest", Words, primary_key=True),
    column("device", Words, nullable=True, index=True),
    column("content", sa.Text),
)
devices = sa.Table(
    "devices",
    metadata,
    column("id", Words, primary_key=True),
    column("public_key", sa.Text),
    column("name", Words),
    column("group_name", Words, sa.ForeignKey("groups.name")),
    column("enrolled", Moment),
    column("revoked", Moment, nullable=True),
    column("left", Moment, nullable=True),
    column("last_contact", Moment, nullable=True),
    column("release", Words),
    column("epoch", sa.Integer),
    column("revision", sa.Integer),
    column("bundle", Words),
    column("problem", Words),
    column("history", Json, nullable=True),  # Each chain's length when the device enrolled.
    column("forgotten", Moment, nullable=True),  # When it last proved that core had lost a bundle or grant of its.
    column("changed", sa.BigInteger, index=True),
    column("person", Words, nullable=True),
    column("person_id", Words, nullable=True, index=True),
    column("facts_version", sa.Integer, nullable=True),
    column("guard", Json, nullable=True),  # Its last `GuardState`.
    column("guard_digest", Words, nullable=True),
    column("seat", Words, nullable=True, index=True),
    column("short_lived", sa.Boolean, nullable=True),
    column("retired", Moment, nullable=True),
)
# The groups that each device has been in, oldest first.
placements = sa.Table(
    "placements",
    metadata,
    column("id", Key, primary_key=True),
    column("device", Words, sa.ForeignKey("devices.id"), index=True),
    column("group_name", Words),
    column("since", Moment),
)
# A run is an unbroken stretch of one chain. A gap or a fork starts another.
runs = sa.Table(
    "runs",
    metadata,
    column("id", sa.Integer, primary_key=True),
    column("device", Words, sa.ForeignKey("devices.id"), index=True),
    column("chain", Words),
    column("prefix", Words, index=True),
    column("flaw", Words),
    column("start_sequence", sa.BigInteger),
    column("start_digest", Words, nullable=True),
    column("pruned", sa.BigInteger),
    column("replayed", sa.BigInteger),
    column("sequence", sa.BigInteger),
    column("digest", Words, nullable=True),
    column("receipt", sa.Text),
    column("held_until", Moment, nullable=True),  # Until then, one replica is deciding its records again.
)
# The envelope is the record. The three tables after it only find it, and are kept narrow to be quick to scan.
envelopes = sa.Table(
    "envelopes",
    metadata,
    column("key", Key, primary_key=True, autoincrement=False),
    column("received", Moment),
    column("digest", sa.Text),
    column("packs", sa.Text),
    column("envelope", sa.Text),
)
decisions = sa.Table(
    "decisions",
    metadata,
    column("key", Key, primary_key=True, autoincrement=False),
    column("time", Moment),
    *(column(name, Words) for name in ("id", "device", "host", "session", "tool", "effect", "delivered")),
    column("rules", Json),
    column("summary", Words),
    column("flag", Words, nullable=True),
    *(column(name, Words, nullable=True) for name in ("person", "user", "repository")),
    *(
        sa.Index(f"decisions_by_{name}", name, "time", "key", sqlite_where=is_known, postgresql_where=is_known)
        for name in ("person", "repository")
        for is_known in [sa.text(f"{name} IS NOT NULL")]
    ),
    column("unchecked", Words, nullable=True),
    column("result", Words, server_default=""),
    column("fates", Json, server_default="{}"),
    column("shadow", sa.Boolean, server_default=sa.false()),
    column("is_cut", sa.Boolean, server_default=sa.false()),
    column("group_name", Words, server_default=""),
    column("revision", sa.Integer, nullable=True),
    sa.Index("decisions_by_time", "time", "key"),
    sa.Index("decisions_by_session_in_chain", "session", "key"),
    sa.Index("decisions_by_result", "result", "time", "key"),
    sa.Index("decisions_by_group", "group_name", "time", "key"),
    sa.Index("decisions_by_shadow", "shadow", "time", "key"),
    *(sa.Index(f"decisions_by_{name}", name, "time", "key") for name in ("device", "host", "tool", "effect")),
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
    column("key", sa.BigInteger, primary_key=True, autoincrement=False),
    column("rule", Words, primary_key=True),
    column("time", Moment),
    column("shadow", sa.Boolean, server_default=sa.false()),
    sa.Index("decision_rules_by_rule", "rule", "time", "key"),
)
decision_texts = sa.Table(
    "decision_texts",
    metadata,
    column("key", Key, primary_key=True, autoincrement=False),
    column("text", Words),
)
RECORD_TABLES = (decision_texts, decision_rules, decisions, envelopes)
"""All that hold rows under a record's key."""
tallies = sa.Table(
    "tallies",
    metadata,
    column("day", sa.Integer, primary_key=True, autoincrement=False),
    *(column(name, Words, primary_key=True) for name in ("dimension", "name", "effect")),
    column("total", sa.BigInteger),
)
# What calls have reached, by the list of the controls that could name it, such as `network.allow`.
targets = sa.Table(
    "targets",
    metadata,
    column("list", Words, primary_key=True),
    column("day", sa.Integer, primary_key=True, autoincrement=False),
    *(column(name, Words, primary_key=True) for name in ("group_name", "name")),
    *(column(name, sa.BigInteger) for name in ("calls", "denied")),
)
alerts = sa.Table(
    "alerts",
    metadata,
    column("id", Key, primary_key=True),
    column("time", Moment),
    column("device", Words, sa.ForeignKey("devices.id")),
    column("kind", Words),
    column("about", Words),
    column("detail", Words),
    column("decision", sa.BigInteger, nullable=True),
    column("dismissed", Moment, nullable=True),
    sa.UniqueConstraint("device", "kind", "about", name="alerts_once"),
)
exceptions = sa.Table(
    "exceptions",
    metadata,
    column("id", Key, primary_key=True),
    column("device", Words, sa.ForeignKey("devices.id"), index=True),
    column("decision", Words),
    column("decision_key", sa.BigInteger),
    column("summary", Words),
    column("rules", Json),
    column("fingerprint", Words),
    column("reason", Words),
    column("seconds", sa.Integer),
    column("requested", Moment),
    column("state", Words),
    column("answered_by", Words),
    column("note", Words),
    column("expires", Moment, nullable=True),
    column("scope", Json, nullable=True),
    column("kind", Words, server_default="exception"),
    column("cwd", Words, server_default=""),
    *(column(name, Words, nullable=True) for name in ("person", "person_id", "first_granted_by", "first_granted_id")),
    column("taken_by", Words, nullable=True),  # For an approval: the waiting decision that core handed it to,
    column("spent_on", Words, nullable=True),  # and the one call that may then have used it.
)

SEQUENCE_BITS = 36
MAX_SEQUENCE = 2**SEQUENCE_BITS - 1


def record_key(run: int, sequence: int) -> int:
    """A record's primary key. It is the same on every upload, and a run's records lie together in order."""
    return run << SEQUENCE_BITS | sequence


def split_key(key: int) -> tuple[int, int]:
    return key >> SEQUENCE_BITS, key & MAX_SEQUENCE

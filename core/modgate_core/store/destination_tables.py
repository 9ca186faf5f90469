"""The tables for destinations, and for the messages that wait to be sent to them."""

import sqlalchemy as sa

from modgate_core.store.columns import Json, Key, Moment, Words, column, metadata

destinations = sa.Table(
    "destinations",
    metadata,
    column("id", Words, primary_key=True),
    column("name", Words),
    column("kind", Words),
    column("events", Json),
    column("url", Words),
    column("headers", Json),
    column("secret", sa.Text),
    column("portal", Words),  # The address that links in chat messages start with.
    column("created", Moment),
    column("created_by", Words),
    column("delivered", sa.BigInteger),
    column("dropped", sa.BigInteger),
    column("last_delivery", Moment, nullable=True),
    column("failures", sa.Integer),  # Since the last delivery.
    column("problem", Words),
    column("next_try", Moment, nullable=True),  # Null once the receiver has said that it is gone for good.
    column("held_by", sa.Text),  # The replica that is sending to it.
    column("held_until", Moment),
)
# There is no foreign key, so that an upload never waits for, or fails on, a destination that is being removed.
outbox = sa.Table(
    "outbox",
    metadata,
    column("number", Key, primary_key=True),
    column("destination", Words),
    column("id", sa.Text),
    column("type", sa.Text),
    column("time", Moment),
    column("data", Json),
    column("queued", Moment, index=True),
    column("attempts", sa.Integer),
    column("due", Moment, nullable=True),  # Null if the receiver refused it, until an admin sends it again.
    sa.Index("outbox_in_order", "destination", "number"),
    sa.Index("outbox_by_due", "destination", "due"),
)

"""The tables for people who have signed in, and for what they have begun and not finished."""

import sqlalchemy as sa

from modgate_core.store.columns import Moment, Words, column, metadata

people = sa.Table(
    "people",
    metadata,
    column("id", Words, primary_key=True),
    column("name", Words, unique=True),
    column("issuer", Words),
    column("subject", Words),
    column("role", Words, nullable=True),
    column("last_sign_in", Moment),
)
enrolment_codes = sa.Table(
    "enrolment_codes",
    metadata,
    column("code", Words, primary_key=True),
    column("hash", sa.Text, unique=True),  # Of the secret that the device chose.
    column("device", sa.Text),
    column("name", Words),
    column("address", Words),
    column("expires", Moment),
    column("state", sa.Text),
    column("person", Words, nullable=True),
)

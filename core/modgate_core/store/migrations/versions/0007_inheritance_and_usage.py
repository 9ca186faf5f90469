"""What a revision inherits from the organisation, and what the fleet's calls have reached of late."""

import time
from collections import Counter

import sqlalchemy as sa
from alembic import op

from modgate_core.store.columns import from_milliseconds
from modgate_core.store.describing import targets_of
from modgate_engine.evidence.records import Record

revision = "0007"
down_revision = "0006"

DAYS = 30

_RECENT = """
SELECT decisions.key, decisions.time, group_name, result, envelope
FROM decisions JOIN envelopes ON envelopes.key = decisions.key
WHERE decisions.key > :after AND decisions.time >= :since AND effect != 'action' ORDER BY decisions.key LIMIT 1000
"""


def upgrade() -> None:
    op.add_column("revisions", sa.Column("inherits", sa.Integer()))
    op.add_column("revisions", sa.Column("own_pack", sa.Text()))
    targets = op.create_table(
        "targets",
        sa.Column("list", sa.Text(), primary_key=True),
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("group_name", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("denied", sa.BigInteger(), nullable=False),
    )
    calls, denied = Counter[tuple[str, int, str, str]](), Counter[tuple[str, int, str, str]]()
    page = {"after": 0, "since": int(time.time() - DAYS * 86400) * 1000}
    while rows := op.get_bind().execute(sa.text(_RECENT), page).all():
        page["after"] = rows[-1].key
        for row in rows:
            for listed_in, name in targets_of(Record.from_unverified(row.envelope)):
                key = listed_in, from_milliseconds(row.time).toordinal(), row.group_name, name
                calls[key] += 1
                denied[key] += row.result == "deny"
    op.bulk_insert(
        targets, [dict(zip(targets.c.keys(), (*key, calls[key], denied[key]), strict=True)) for key in calls]
    )

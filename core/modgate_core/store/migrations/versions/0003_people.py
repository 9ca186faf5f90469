"""People, who is behind each device and record, second persons, and approvals."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_NEW_TEXTS = {
    "tokens": ("owner",),
    "drafts": ("author_id",),
    "devices": ("person", "person_id"),
    "decisions": ("person", "user", "repository"),
    "exceptions": ("person", "person_id", "first_granted_by", "first_granted_id", "taken_by", "spent_on"),
}


def upgrade() -> None:
    op.create_table(
        "people",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("last_sign_in", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "enrolment_codes",
        sa.Column("code", sa.Text(), primary_key=True),
        sa.Column("hash", sa.Text(), nullable=False, unique=True),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("expires", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=True),
    )
    with op.batch_alter_table("sessions") as sessions:
        sessions.alter_column("token", existing_type=sa.Text(), nullable=True)
        sessions.add_column(sa.Column("person", sa.Text(), nullable=True))
    for table, names in _NEW_TEXTS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text(), nullable=True))
    op.add_column("exceptions", sa.Column("kind", sa.Text(), nullable=False, server_default="exception"))
    op.add_column("exceptions", sa.Column("cwd", sa.Text(), nullable=False, server_default=""))
    op.create_index("ix_devices_person_id", "devices", ["person_id"])
    for name in ("person", "repository"):
        is_known = sa.text(f"{name} IS NOT NULL")
        columns = [name, "time", "key"]
        op.create_index(f"decisions_by_{name}", "decisions", columns, sqlite_where=is_known, postgresql_where=is_known)

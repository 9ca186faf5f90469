"""Exceptions that cover a scope, and not one call."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("exceptions", sa.Column("scope", sa.Text(), nullable=True))

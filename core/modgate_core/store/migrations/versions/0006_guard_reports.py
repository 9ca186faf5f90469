"""What each device says of its guard, devices that retire, and the settings that admins choose."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("devices", sa.Column("facts_version", sa.Integer(), nullable=True))
    op.add_column("devices", sa.Column("guard", sa.Text(), nullable=True))
    op.add_column("devices", sa.Column("guard_digest", sa.Text(), nullable=True))
    op.add_column("devices", sa.Column("seat", sa.Text(), nullable=True))
    op.add_column("devices", sa.Column("short_lived", sa.Boolean(), nullable=True))
    op.add_column("devices", sa.Column("retired", sa.BigInteger(), nullable=True))
    op.create_index("ix_devices_seat", "devices", ["seat"], unique=False)
    op.add_column("organisation", sa.Column("keep_days", sa.Integer(), nullable=True))
    op.add_column("organisation", sa.Column("silent_hours", sa.Integer(), nullable=True))

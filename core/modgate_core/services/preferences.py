"""The settings that admins choose. They are in the database, so every replica follows them."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from modgate_core.services.audit import Actor, Audit
from modgate_core.store.database import Database
from modgate_core.store.tables import organisation


class Chosen(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    keep_days: Annotated[int, Field(strict=True, ge=1, le=36_500)] | None = None
    """How long a record is kept after it arrived. None keeps it for ever."""
    silent_hours: Annotated[int, Field(strict=True, ge=1, le=8760)] = 24
    """How long a device may go without reporting before it counts as silent."""


class Preferences:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    def get(self) -> Chosen:
        [row] = self._database.rows(sa.select(*(organisation.c[name] for name in Chosen.model_fields)))
        return Chosen(**{name: value for name, value in row._asdict().items() if value is not None})

    def change(self, actor: Actor, wanted: Chosen) -> None:
        """Only the fields that `wanted` was given change."""
        with self._audit.change(actor) as change:
            for name, value in wanted.model_dump(exclude_unset=True).items():
                differs = organisation.c[name].is_distinct_from(value)
                if change.connection.execute(organisation.update().where(differs).values({name: value})).rowcount:
                    change.record("settings.change", name, "for ever" if value is None else str(value))

"""What the fleet's calls have been reaching: hosts, MCP tools, remotes, packages and the like."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from modgate_core.services.audit import now
from modgate_core.services.indexing import Indexed
from modgate_core.store.database import Database
from modgate_core.store.tables import targets

DAYS = 30
MOST = 200


@dataclass(frozen=True)
class Used:
    name: str
    """Spelled as an entry of its list in `controls.toml`."""
    calls: int
    denied: int
    """How many of those calls were denied."""


class Usage:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, listed_in: str, group: str | None = None) -> list[Used]:
        """What a list such as `network.allow` could name, over the last DAYS days: the MOST most used."""
        calls, denied = sa.func.sum(targets.c.calls), sa.func.sum(targets.c.denied)
        query = sa.select(targets.c.name, calls, denied).where(
            targets.c.list == listed_in, targets.c.day >= _first_day()
        )
        if group:
            query = query.where(targets.c.group_name == group)
        rows = self._database.rows(query.group_by(targets.c.name).order_by(calls.desc(), targets.c.name).limit(MOST))
        return [Used(name, int(total), int(stopped)) for name, total, stopped in rows]

    def forget_old(self) -> None:
        with self._database.write() as connection:
            connection.execute(targets.delete().where(targets.c.day < _first_day()))


def count_targets(database: Database, connection: sa.Connection, records: Sequence[Indexed]) -> None:
    """For records that this transaction stores, and that have their group."""
    calls, denied = Counter[tuple[str, int, str, str]](), Counter[tuple[str, int, str, str]]()
    for record in records:
        for listed_in, name in record.targets:
            key = listed_in, record.day, record.row["group_name"], name
            calls[key] += 1
            denied[key] += record.row["result"] == "deny"
    if calls:
        insert = database.upsert(targets)
        totals = {name: targets.c[name] + insert.excluded[name] for name in ("calls", "denied")}
        # In one order, or two uploads could each wait for a row that the other holds.
        rows = [dict(zip(targets.c.keys(), (*key, calls[key], denied[key]), strict=True)) for key in sorted(calls)]
        connection.execute(insert.on_conflict_do_update(index_elements=targets.primary_key, set_=totals), rows)


def _first_day() -> int:
    return (now() - timedelta(days=DAYS - 1)).toordinal()

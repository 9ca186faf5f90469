"""Which group and revision a record was decided under. It is fixed on arrival, so a later move changes nothing.

A record names its base policy only by digest, and a device that was offline may have decided by a bundle that its
group no longer serves. So the digest is looked for among all that the device's groups served while it was in them.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from modgate_core.store.tables import placements, revisions


@dataclass(frozen=True)
class Placement:
    since: datetime
    group: str
    revision: int | None = None


def place(connection: sa.Connection, device: str, group: str, since: datetime) -> None:
    connection.execute(placements.insert(), {"device": device, "group_name": group, "since": since})


class Placements:
    """One device's past groups, and the revisions in them that hold one of `packs`."""

    def __init__(self, connection: sa.Connection, device: str, packs: Collection[str]) -> None:
        stays = sa.select(placements.c.since, placements.c.group_name).filter_by(device=device)
        self._stays = [Placement(*row) for row in connection.execute(stays.order_by(placements.c.id))]
        following = revisions.alias()
        is_next = (following.c.group_name == revisions.c.group_name) & (following.c.number == revisions.c.number + 1)
        served = (
            sa.select(*(revisions.c[name] for name in ("pack", "group_name", "number", "created")))
            .add_columns(following.c.created.label("replaced"))
            .outerjoin(following, is_next)
            .where(revisions.c.pack.in_(packs), revisions.c.group_name.in_({stay.group for stay in self._stays}))
            .order_by(revisions.c.number)
        )
        found = connection.execute(served).all()
        self._by_pack: dict[str, list[Placement]] = defaultdict(list)
        for stay, next_stay in zip(self._stays, [*self._stays[1:], None], strict=True):
            for revision in found:
                began_in_time = not next_stay or revision.created <= next_stay.since
                lasted = not revision.replaced or revision.replaced >= stay.since
                if revision.group_name == stay.group and began_in_time and lasted:
                    since = max(stay.since, revision.created)
                    self._by_pack[revision.pack].append(Placement(since, stay.group, revision.number))

    def of(self, pack: str, time: datetime) -> Placement:
        """Where several revisions held the pack, the record's time chooses. Where none did, it chooses the group."""
        return _at(self._by_pack.get(pack) or self._stays, time)


def _at(oldest_first: Sequence[Placement], time: datetime) -> Placement:
    return next((one for one in reversed(oldest_first) if one.since <= time), oldest_first[0])

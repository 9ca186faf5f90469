"""What became of each call, its group and revision, and its whole text. Stored records are read again for these."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

from modgate_core.store.columns import from_milliseconds, well_formed
from modgate_core.store.describing import searchable, what_happened
from modgate_core.store.placements import Placements
from modgate_engine.evidence.records import Record

revision = "0005"
down_revision = "0004"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
PAGE = 500

_RECORDS = """
SELECT decisions.key, decisions.time, host, effect, packs, envelope
FROM decisions JOIN envelopes ON envelopes.key = decisions.key
WHERE decisions.key > :after AND decisions.key < :end ORDER BY decisions.key LIMIT :page
"""
_REINDEX = """
UPDATE decisions SET result = :result, fates = :fates, shadow = :shadow, is_cut = :is_cut, group_name = :group,
revision = :revision WHERE key = :key
"""
_ADD_TALLY = """
INSERT INTO tallies (day, dimension, name, effect, total) VALUES (:day, :dimension, :name, :effect, :total)
ON CONFLICT (day, dimension, name, effect) DO UPDATE SET total = tallies.total + excluded.total
"""


def upgrade() -> None:
    _add_columns()
    _place_devices()
    _mend_what_was_stored()
    chains = "SELECT runs.id, device, chain, history FROM runs JOIN devices ON devices.id = runs.device"
    for run in _execute(chains).all():
        _reindex(run.id, run.device, json.loads(run.history or "{}").get(run.chain, 0))
    _execute("DELETE FROM tallies WHERE total = 0")
    op.drop_index("decisions_by_session", "decisions")
    op.create_index("decisions_by_session_in_chain", "decisions", ["session", "key"])
    for name, column in (("result", "result"), ("group", "group_name"), ("shadow", "shadow")):
        op.create_index(f"decisions_by_{name}", "decisions", [column, "time", "key"])


def _add_columns() -> None:
    op.add_column("devices", sa.Column("forgotten", sa.BigInteger()))
    op.add_column("runs", sa.Column("held_until", sa.BigInteger()))
    op.add_column("decisions", sa.Column("unchecked", sa.Text()))
    op.add_column("decisions", sa.Column("revision", sa.Integer()))
    for name, default in (("result", ""), ("fates", "{}"), ("group_name", "")):
        op.add_column("decisions", sa.Column(name, sa.Text(), nullable=False, server_default=default))
    for table, name in (("decisions", "shadow"), ("decisions", "is_cut"), ("decision_rules", "shadow")):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "decision_texts",
        sa.Column("key", Key, primary_key=True, autoincrement=False),
        sa.Column("text", sa.Text(), nullable=False),
    )
    op.create_table(
        "placements",
        sa.Column("id", Key, primary_key=True),
        sa.Column("device", sa.Text(), sa.ForeignKey("devices.id"), nullable=False, index=True),
        sa.Column("group_name", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
    )


def _place_devices() -> None:
    """Each of these entries in the audit log ends with the group that the device went to."""
    moves = "SELECT subject, detail, time FROM audit WHERE action IN ('device.enroll', 'device.rejoin', 'device.move')"
    stays = [
        {"device": move.subject, "group": move.detail.rpartition(" ")[2], "since": move.time}
        for move in _execute(f"{moves} AND subject IN (SELECT id FROM devices) ORDER BY id")
    ]
    _execute_many("INSERT INTO placements (device, group_name, since) VALUES (:device, :group, :since)", stays)
    _execute(
        "INSERT INTO placements (device, group_name, since) SELECT id, group_name, enrolled FROM devices "
        "WHERE id NOT IN (SELECT device FROM placements)"
    )


def _mend_what_was_stored() -> None:
    gone = 'device IN (SELECT id FROM devices WHERE revoked IS NOT NULL OR "left" IS NOT NULL)'
    _execute(
        f"UPDATE exceptions SET state = 'revoked' WHERE state = 'granted' AND {gone} AND expires > "
        '(SELECT coalesce(revoked, "left") FROM devices WHERE devices.id = exceptions.device)'
    )
    _execute(f"UPDATE exceptions SET state = 'refused', answered_by = 'core' WHERE state = 'pending' AND {gone}")
    _execute(
        "UPDATE runs SET flaw = 'gap' WHERE flaw = '' AND CAST(id AS TEXT) IN "
        "(SELECT about FROM alerts WHERE kind = 'gap')"
    )
    # The counts of records that retention has removed stay as they were decided. `_reindex` corrects the others.
    for old, new in (("host", "result"), ("rule", "fate")):
        _execute(f"INSERT INTO tallies SELECT day, '{new}', name, effect, total FROM tallies WHERE dimension = '{old}'")


def _reindex(run: int, device: str, enrolled_after: int) -> None:
    after, end = run << 36, (run + 1) << 36
    while rows := _execute(_RECORDS, {"after": after, "end": end, "page": PAGE}).all():
        after = rows[-1].key
        placements = Placements(op.get_bind(), device, {row.packs.partition(" ")[0] for row in rows})
        indexed, texts, in_shadow, corrections = [], [], [], Counter[tuple[int, str, str, str]]()
        for row in rows:
            record, time = Record.from_unverified(row.envelope), from_milliseconds(row.time)
            found = what_happened(record)
            placed = placements.of(row.packs.partition(" ")[0] if record.sequence > enrolled_after else "", time)
            columns = {"key": row.key, "group": placed.group, "revision": placed.revision}
            indexed.append(found | columns | {"fates": json.dumps(found["fates"])})
            texts.append({"key": row.key, "text": well_formed(searchable(record))})
            in_shadow += [{"key": row.key, "rule": rule} for rule, fate in found["fates"].items() if fate == "shadow"]
            if row.effect != "action":
                _correct(corrections, time.toordinal(), row.host, row.effect, record, found)
        _execute_many(_REINDEX, indexed)
        _execute_many("INSERT INTO decision_texts (key, text) VALUES (:key, :text)", texts)
        _execute_many("UPDATE decision_rules SET shadow = TRUE WHERE key = :key AND rule = :rule", in_shadow)
        names = ("day", "dimension", "name", "effect", "total")
        tallies = [dict(zip(names, (*key, total), strict=True)) for key, total in corrections.items() if total]
        _execute_many(_ADD_TALLY, tallies)


def _correct(
    counts: Counter[tuple[int, str, str, str]], day: int, host: str, effect: str, record: Record, found: dict[str, Any]
) -> None:
    counts[day, "result", host, effect] -= 1
    counts[day, "result", host, found["result"]] += 1
    counts[day, "shadow", "", "shadow"] += found["shadow"]
    for rule, decided in {finding.id: finding.effect for finding in reversed(record.decision.findings)}.items():
        if found["fates"].get(rule) == "let-through":
            counts[day, "fate", rule, decided] -= 1
            counts[day, "fate", rule, "let-through"] += 1


def _execute(statement: str, values: dict[str, int] | None = None) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)


def _execute_many(statement: str, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        op.get_bind().execute(sa.text(statement), rows)

"""Verifying one uploaded envelope, and the columns that find it again. No I/O."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from modgate_core.store.describing import searchable, stored_name, targets_of, what_happened
from modgate_core.store.tables import MAX_SEQUENCE
from modgate_engine.decisions import Finding, LayerResult, RuleException
from modgate_engine.evidence.records import Record
from modgate_signing.chain import Link, verify_link
from modgate_signing.errors import VerificationError
from modgate_signing.keys import PublicKey

_CHAIN = re.compile("[0-9a-f]{32}")
_DIGEST = re.compile("[0-9a-f]{64}")
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_EFFECTS = ("pass", "ask", "deny")
_PARTS = TypeAdapter(tuple[list[LayerResult], list[Finding], list[RuleException]])


@dataclass(frozen=True)
class Indexed:
    link: Link
    held: dict[str, Any]
    """Columns of `envelopes`."""
    row: dict[str, Any]
    """Columns of `decisions`."""
    text: str
    """What a search by text looks in."""
    base: str
    """The digest of its base policy, if it has one."""
    targets: list[tuple[str, str]]
    day: int
    tallies: list[tuple[str, str, str]]


def index(envelope: str, key: PublicKey, received: datetime) -> Indexed:
    """A device's key is readable by its user, so a good signature says nothing of a record's shape."""
    link = verify_link(envelope, key)
    record = Record.from_statement(link.statement)
    try:
        _check_shape(record, link.statement["predicate"])
        time = min(max(datetime.fromisoformat(record.time), _EARLIEST), received).astimezone(UTC)
    except (ValidationError, ValueError, TypeError, OverflowError):
        raise VerificationError("its payload is not a modgate record") from None
    decision = record.decision
    decided = "warn" if decision.effect == "pass" and decision.findings else decision.effect
    effect = decided if record.is_call else "action"
    row = {name: stored_name(getattr(record, name)) for name in ("host", "session", "tool")} | what_happened(record)
    claims = {"user": record.user, "repository": (decision.facts or {}).get("repository")}
    row |= {name: stored_name(text) if text and isinstance(text, str) else None for name, text in claims.items()}
    tallies = _tallies(record, row, effect)
    found = {"id": record.id, "time": time, "effect": effect, "delivered": record.delivered, "rules": [*row["fates"]]}
    packs = " ".join(layer.digest for layer in decision.layers)
    return Indexed(
        link,
        held={"digest": link.head.digest, "packs": packs, "envelope": envelope},
        row=row | found,
        text=searchable(record),
        base=decision.layers[0].digest if decision.layers else "",
        targets=targets_of(record),
        day=time.toordinal(),
        tallies=tallies if record.is_call else [],
    )


def _tallies(record: Record, row: dict[str, Any], effect: str) -> list[tuple[str, str, str]]:
    """`host` and `rule` count what was decided. The other dimensions count what became of the call."""
    decided = {stored_name(finding.id): finding.effect for finding in reversed(record.decision.findings)}
    return [
        ("host", row["host"], effect),
        *(("rule", rule, decided.get(rule, fate)) for rule, fate in row["fates"].items()),
        ("result", row["host"], row["result"]),
        *(("fate", rule, fate) for rule, fate in row["fates"].items()),
        *([("shadow", "", "shadow")] if row["shadow"] else []),
    ]


def _check_shape(record: Record, predicate: dict[str, Any]) -> None:
    decision = record.decision
    _PARTS.validate_python((predicate["layers"], predicate["findings"], predicate["exceptions"]))
    texts = (record.host, record.session, record.tool, record.cwd, record.call_id, record.kind, decision.fingerprint)
    if not (
        all(isinstance(text, str) for text in texts)
        and isinstance(decision.input, dict)
        and all(isinstance(part, dict | None) for part in (decision.facts, record.action, record.predecessor))
        and decision.effect in _EFFECTS
        and record.delivered in _EFFECTS
        and record.sequence < MAX_SEQUENCE
        and _CHAIN.fullmatch(record.chain)
        and (record.previous is None if record.sequence == 1 else _DIGEST.fullmatch(record.previous or ""))
        and len(decision.layers) <= 3
        and all(_DIGEST.fullmatch(layer.digest) for layer in decision.layers)
    ):
        raise ValueError

"""Verifying one uploaded envelope, and the columns that find it again. No I/O."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from modgate_core.store.tables import MAX_SEQUENCE
from modgate_engine.decisions import Finding, LayerResult, RuleException
from modgate_engine.records import Record
from modgate_signing.chain import Link, verify_link
from modgate_signing.errors import VerificationError
from modgate_signing.keys import PublicKey

MAX_SUMMARY = 1000
MAX_NAME = 200
MAX_RULES = 100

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
    decision, fates = record.decision, _fates(record)
    effect = (
        "action" if record.action else "warn" if decision.effect == "pass" and decision.findings else decision.effect
    )
    row = {name: _name(getattr(record, name)) for name in ("host", "session", "tool")}
    tallies = [("host", row["host"], effect), *(("rule", rule, fate) for rule, fate in fates.items())]
    found = {"id": record.id, "time": time, "effect": effect, "delivered": record.delivered, "rules": list(fates)}
    packs = " ".join(layer.digest for layer in decision.layers)
    return Indexed(
        link,
        held={"digest": link.head.digest, "packs": packs, "envelope": envelope},
        row={**row, **found, "summary": record.summary[:MAX_SUMMARY]},
        day=time.toordinal(),
        tallies=[] if record.action else tallies,
    )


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


def _fates(record: Record) -> dict[str, str]:
    """What became of each rule that was raised and not switched off, those in force first."""
    decision = record.decision
    fates: dict[str, str] = {}
    for finding in decision.findings:
        fates.setdefault(_name(finding.id), finding.effect)
    for layer in decision.layers:
        for finding in layer.findings:
            if (mode := layer.modes.get(finding.id)) != "off":
                fates.setdefault(_name(finding.id), "shadow" if mode == "shadow" else "excepted")
    return dict(list(fates.items())[:MAX_RULES])


def _name(text: str) -> str:
    """As the database will hold it, so that two names cannot become one key there."""
    return text[:MAX_NAME].replace("\0", "\ufffd").encode(errors="replace").decode()

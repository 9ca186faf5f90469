"""Verifying a chain of records, and deciding them again."""

import functools
import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping

from modgate_engine.decisions import Finding, LayerResult, settle
from modgate_engine.evidence.records import Record
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.rego.pack import Pack
from modgate_engine.rego.reading import parts_at, paths_read
from modgate_engine.rego.syntax.tree import Path
from modgate_signing.chain import Head, check_follows, verify_link
from modgate_signing.errors import VerificationError
from modgate_signing.keys import PublicKey, parse_public_key

__all__ = ["BadRecord", "Head", "Replayer", "VerificationError", "prune_action", "verify_evidence"]

MAX_REPLAY_GATES = 4
MAX_REMEMBERED_PACKS = 1000
MAX_REMEMBERED_ANSWERS = 100_000

Decide = Callable[[LayerResult, Mapping[str, object]], tuple[Finding, ...]]


class NotChecked(VerificationError):
    """The record could not be decided again, which says nothing of whether it is right."""


class BadRecord(VerificationError):
    """The first record that fails. `position` counts the records given, from 1."""

    def __init__(self, position: int, envelope: str, cause: str) -> None:
        try:
            claimed = f" (id {Record.from_unverified(envelope).id})"
        except VerificationError:
            claimed = ""
        super().__init__(f"record {position}{claimed} is bad: {cause}")
        self.position = position


def verify_evidence(
    envelopes: Iterable[str], key: PublicKey | str, each: Callable[[Record], object] | None = None
) -> Head:
    """Verify one whole chain, oldest first, in flat memory, against a public key or its PEM. Returns its head.

    Blank lines are passed over. `each` sees every record whose signature and place hold, and may raise
    VerificationError to fail it. A chain may start late only where one of its own `prune` records says so.

    Raises BadRecord, or VerificationError if there is no record.
    """
    public_key = parse_public_key(key) if isinstance(key, str) else key
    head: Head | None = None
    late_start: tuple[Head, str] | None = None
    for position, envelope in enumerate(filter(str.strip, envelopes), 1):
        try:
            link = verify_link(envelope, public_key)
            if head:
                check_follows(link, head)
            elif link.follows.sequence:
                late_start = link.follows, envelope
            record = Record.from_statement(link.statement)
            if each:
                each(record)
        except VerificationError as error:
            if late_start and position == 2:
                break  # A first record from further on, with its neighbour out of place: the first is the fault.
            raise BadRecord(position, envelope, str(error)) from None
        if late_start and record.action == prune_action(late_start[0]):
            late_start = None
        head = link.head
    if late_start:
        start, envelope = late_start
        raise BadRecord(1, envelope, f"expected sequence 1, found {start.sequence + 1}: a record was removed or moved")
    if head is None:
        raise VerificationError("there is no record to verify")
    return head


def prune_action(last_removed: Head) -> dict[str, object]:
    return {"name": "prune", "through": last_removed.sequence, "digest": last_removed.digest}


class Memory:
    """What each pack raised for the facts that it was asked about. Replayers in several threads may share one."""

    def __init__(self, find_pack: Callable[[str], Pack | None]) -> None:
        self._find_pack = find_pack
        self._paths = functools.lru_cache(maxsize=MAX_REMEMBERED_PACKS)(self._paths_read)
        self._lock = threading.Lock()
        self._raised: OrderedDict[bytes, tuple[Finding, ...]] = OrderedDict()

    def raised(self, layer: LayerResult, facts: Mapping[str, object], decide: Decide) -> tuple[Finding, ...]:
        """Calls `decide` unless the layer's pack has already seen facts that are equal in all that it reads."""
        question = [layer.digest, layer.matches, parts_at(facts, self._paths(layer.digest))]
        key = hashlib.sha256(json.dumps(question).encode()).digest()
        with self._lock:
            if key in self._raised:
                self._raised.move_to_end(key)
                return self._raised[key]
        findings = decide(layer, facts)
        with self._lock:
            self._raised[key] = findings
            if len(self._raised) > MAX_REMEMBERED_ANSWERS:
                self._raised.popitem(last=False)
        return findings

    def _paths_read(self, digest: str) -> list[Path]:
        return paths_read(_kept_pack(self._find_pack, digest))


class Replayer:
    """Decides records again, each layer from the pack that `find_pack` gives for its digest. For one thread."""

    def __init__(self, find_pack: Callable[[str], Pack | None], memory: Memory | None = None) -> None:
        self._find_pack = find_pack
        self._memory = memory or Memory(find_pack)
        self._gates: dict[str, ContainedGate] = {}

    def check(self, record: Record) -> None:
        """Raise VerificationError unless the record's facts and policy give the record's decision.

        That error is a NotChecked if the record could not be decided again at all.
        """
        decision = record.decision
        if decision.facts is None:
            if not record.action and decision.effect != "deny":
                raise VerificationError("it has no facts, yet the call was not denied")
            return
        for layer in decision.layers:
            if (findings := self._memory.raised(layer, decision.facts, self._decide)) != layer.findings:
                raised = ", ".join(finding.id for finding in findings) or "nothing"
                raise VerificationError(f"its {layer.name} policy raises {raised}, which is not what was recorded")
        if settle(decision.layers, decision.exceptions) != (decision.effect, decision.findings):
            raise VerificationError(f"its findings, modes and exceptions do not give {decision.effect}")

    def close(self) -> None:
        while self._gates:
            self._gates.popitem()[1].close()

    def _decide(self, layer: LayerResult, facts: Mapping[str, object]) -> tuple[Finding, ...]:
        again = self._gate(layer.digest).decide_facts(facts, {"base": layer.matches})
        if not again.layers:
            raise NotChecked(f"it cannot be decided again: {again.findings[0].reason.rstrip('.')}")
        return again.layers[0].findings

    def _gate(self, digest: str) -> ContainedGate:
        gate = self._gates.pop(digest, None) or ContainedGate(_kept_pack(self._find_pack, digest), check=False)
        self._gates[digest] = gate
        if len(self._gates) > MAX_REPLAY_GATES:
            self._gates.pop(next(iter(self._gates))).close()
        return gate


def _kept_pack(find_pack: Callable[[str], Pack | None], digest: str) -> Pack:
    pack = find_pack(digest)
    if pack is None or pack.digest != digest:
        raise NotChecked(f"the policy {digest[:16]} that it names is not kept here")
    return pack

"""A record: what is signed for one decision, or for one thing that a person did. No I/O."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from modgate_engine.decisions import Decision, Effect, ExceptionScope, Finding, LayerResult, RuleException
from modgate_engine.events import Event, Kind, ModCall, Stage
from modgate_signing import dsse
from modgate_signing.chain import STATEMENT_TYPE, parse_link
from modgate_signing.errors import VerificationError

FORMAT_VERSION = 1
PREDICATE_TYPE = "urn:modgate:decision:v1"
CHAIN_PREFIX = 8
"""How many characters of a chain's id begin the id of each of its records."""
MOD_DENY = "mod-deny"
"""The action by which a mod stops a call that the gate let by."""
REQUEST = "request"
"""The action by which an enrolled machine asks for an exception with a scope."""
OUTCOME = "outcome"
"""The action that says what became of a call: it `ran`, `failed` or was `refused`."""

Override = Literal["observe", "pause"]


@dataclass(frozen=True, kw_only=True)
class Record:
    """The ledger fills in the first six fields when it signs."""

    chain: str = ""
    sequence: int = 0
    previous: str | None = None
    time: str = ""
    """UTC, as `2026-01-31T12:00:00.000Z`."""
    device: str = ""
    predecessor: Mapping[str, str] | None = None
    """On the first record of a chain that replaces another: that `chain`, and the `reason`."""
    user: str = ""
    """The operating system's name for the account that the guard ran under. Older records have none."""
    kept: tuple[Mapping[str, Any], ...] = ()
    """The `path` and `size` of each file of which a copy was made for undo."""
    host: str = ""
    session: str = ""
    call_id: str = ""
    stage: Stage = "call"
    kind: Kind = "tool"
    tool: str = ""
    cwd: str = ""
    mod: ModCall | None = None
    decision: Decision = field(default_factory=lambda: Decision("pass", ()))
    facts_version: int = 0
    delivered: Effect = "pass"
    override: Override | None = None
    """Why a stop was delivered as a pass."""
    action: Mapping[str, Any] | None = None
    """Set when this records no call but an act such as `allow`, `pause` or `prune`: its `name` and details."""

    @classmethod
    def of(
        cls, event: Event, decision: Decision, delivered: Effect, facts_version: int, override: Override | None = None
    ) -> "Record":
        return cls(
            host=event.host,
            session=event.session,
            call_id=event.call_id,
            stage=event.stage,
            kind=event.kind,
            tool=event.tool,
            cwd=event.cwd,
            mod=event.mod,
            decision=decision,
            facts_version=facts_version,
            delivered=delivered,
            override=override,
        )

    @property
    def id(self) -> str:
        return f"{self.chain[:CHAIN_PREFIX]}-{self.sequence}"

    @property
    def overrules(self) -> str:
        """If a mod stopped this call after the gate had let it by, the id of the gate's decision."""
        action = self.action or {}
        return str(action.get("decision", "")) if action.get("name") == MOD_DENY else ""

    @property
    def is_call(self) -> bool:
        """Whether this record holds a call and its effect, and not only an act."""
        return not self.action or bool(self.overrules)

    @property
    def summary(self) -> str:
        """The call or the act in a line of redacted text, which may be long and may hold control characters."""
        if self.action and not self.is_call:
            scope = self.action.get("scope")
            shown = {**self.action, "scope": ExceptionScope.from_json(scope)} if scope else self.action
            values = [value for name, value in shown.items() if name != "repeats"]
            return " ".join(", ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values)
        for key in ("command", "file_path", "notebook_path", "url", "pattern", "path", "query", "name"):
            if isinstance(value := self.decision.input.get(key), str):
                return value
        return json.dumps(self.decision.input, ensure_ascii=False)

    def predicate(self) -> dict[str, Any]:
        decision = self.decision
        return {
            "version": FORMAT_VERSION,
            "id": self.id,
            "chain": self.chain,
            "sequence": self.sequence,
            "previous": self.previous,
            "predecessor": self.predecessor,
            "time": self.time,
            "device": self.device,
            **({"user": self.user} if self.user else {}),
            **({"kept": self.kept} if self.kept else {}),
            **({"marks": decision.marks} if decision.marks else {}),
            "host": self.host,
            "session": self.session,
            "call_id": self.call_id,
            "stage": self.stage,
            "action": self.action,
            "call": {
                "kind": self.kind,
                "tool": self.tool,
                "cwd": self.cwd,
                "mod": self.mod and vars(self.mod),
                "input": decision.input,
                "fingerprint": decision.fingerprint,
            },
            "facts": decision.facts,
            "facts_version": self.facts_version,
            "layers": [vars(layer) | {"findings": _spelled(layer.findings)} for layer in decision.layers],
            "exceptions": [exception.to_json() for exception in decision.exceptions],
            "findings": _spelled(decision.findings),
            "effect": decision.effect,
            "delivered": self.delivered,
            "override": self.override,
        }

    def payload(self) -> bytes:
        """The in-toto statement. Its subject is the redacted call."""
        predicate = self.predicate()
        call = json.dumps(predicate["call"], sort_keys=True, separators=(",", ":")).encode()
        statement = {
            "_type": STATEMENT_TYPE,
            "subject": [{"name": self.tool or self.kind, "digest": {"sha256": hashlib.sha256(call).hexdigest()}}],
            "predicateType": PREDICATE_TYPE,
            "predicate": predicate,
        }
        return json.dumps(statement, separators=(",", ":"), check_circular=False).encode()

    @classmethod
    def from_unverified(cls, envelope: str) -> "Record":
        """Read an envelope without checking its signature. Raises VerificationError if it is no record."""
        return cls.from_statement(parse_link(dsse.unverified_payload(envelope)).statement)

    @classmethod
    def from_statement(cls, statement: Mapping[str, Any]) -> "Record":
        try:
            fields = statement["predicate"]
            if statement["predicateType"] != PREDICATE_TYPE or fields["version"] != FORMAT_VERSION:
                raise VerificationError("its format is not one that this release reads; upgrade modgate")
            call = fields["call"]
            return cls(
                **{name: fields[name] for name in _STORED_AS_THEY_ARE},
                user=fields.get("user", ""),
                kept=tuple(fields.get("kept", ())),
                kind=call["kind"],
                tool=call["tool"],
                cwd=call["cwd"],
                mod=call["mod"] and ModCall(**call["mod"]),
                decision=_decision(fields),
            )
        except (KeyError, TypeError, AttributeError, ValueError):
            raise VerificationError("its payload is not a modgate record") from None


_STORED_AS_THEY_ARE = (
    *("chain", "sequence", "previous", "predecessor", "time", "device", "host", "session", "call_id", "stage"),
    *("action", "facts_version", "delivered", "override"),
)


def _decision(fields: Mapping[str, Any]) -> Decision:
    return Decision(
        effect=fields["effect"],
        findings=_findings(fields),
        layers=tuple(
            LayerResult(layer["name"], layer["digest"], tuple(layer["matches"]), _findings(layer), layer["modes"])
            for layer in fields["layers"]
        ),
        exceptions=tuple(map(RuleException.from_json, fields["exceptions"])),
        facts=fields["facts"],
        input=fields["call"]["input"],
        fingerprint=fields["call"]["fingerprint"],
        marks=tuple(fields.get("marks", ())),
    )


def _spelled(findings: tuple[Finding, ...]) -> list[dict[str, str]]:
    return [finding.to_json() for finding in findings]


def _findings(fields: Mapping[str, Any]) -> tuple[Finding, ...]:
    return tuple(Finding(**finding) for finding in fields["findings"])

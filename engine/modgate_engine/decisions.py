"""Findings, and how modes and exceptions turn them into one effect. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Effect = Literal["pass", "ask", "deny"]
FindingEffect = Literal["warn", "ask", "deny"]
Mode = Literal["enforce", "ask", "warn", "shadow", "off"]

FAILURE = "gate.failure"
"""The id of the finding given when the gate could not decide."""


@dataclass(frozen=True)
class Finding:
    id: str
    effect: FindingEffect
    reason: str
    advice: str = ""
    """A safer way to the same end."""


@dataclass(frozen=True)
class LayerResult:
    """What one layer raised, before modes and exceptions."""

    name: str
    digest: str
    matches: tuple[str, ...]
    findings: tuple[Finding, ...]
    modes: Mapping[str, Mode]
    """The mode of each raised rule that is not enforced."""


@dataclass(frozen=True)
class RuleException:
    """A person's leave for one call to get past the rules that stopped it."""

    decision: str
    """The id of the decision that stopped the call."""
    rules: tuple[str, ...]
    fingerprint: str
    expires: float
    """Seconds since the epoch."""
    granted_by: str = "local"


@dataclass(frozen=True)
class Decision:
    """`pass` means no objection: the agent's own permission prompt still holds."""

    effect: Effect
    findings: tuple[Finding, ...]
    """Those in force, strictest first."""
    layers: tuple[LayerResult, ...] = ()
    exceptions: tuple[RuleException, ...] = ()
    """Those that lifted a finding."""
    facts: Mapping[str, Any] | None = None
    """The rules' input. None when the gate failed."""
    input: Mapping[str, Any] = field(default_factory=dict)
    """The call's input, redacted."""
    fingerprint: str = ""
    """The same for a repeat of this call, so that an exception can name it."""

    @classmethod
    def failure(cls, reason: str, advice: str = "") -> "Decision":
        return cls("deny", (Finding(FAILURE, "deny", reason, advice),))

    def excepting(self, exceptions: Iterable[RuleException], now: float) -> "Decision":
        """This decision with the exceptions that cover it applied. None covers a failure."""
        stops = {finding.id for finding in self.findings if finding.effect != "warn"}
        applied = tuple(
            exception
            for exception in exceptions
            if exception.fingerprint == self.fingerprint and now < exception.expires and stops & set(exception.rules)
        )
        if not applied or self.facts is None:
            return self
        effect, findings = settle(self.layers, applied)
        return replace(self, effect=effect, findings=findings, exceptions=applied)


def settle(
    layers: Sequence[LayerResult], exceptions: Sequence[RuleException] = ()
) -> tuple[Effect, tuple[Finding, ...]]:
    """Apply modes, then exceptions. The strictest finding that is left wins."""
    excepted = {rule for exception in exceptions for rule in exception.rules}
    in_force = set()
    for layer in layers:
        for finding in layer.findings:
            mode = layer.modes.get(finding.id, "enforce")
            if finding.id in excepted or mode == "shadow" or mode == "off":
                continue
            in_force.add(finding if mode == "enforce" else replace(finding, effect=mode))
    findings = strictest_first(in_force)
    return ("pass" if not findings or findings[0].effect == "warn" else findings[0].effect), findings


def strictest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    order = ("deny", "ask", "warn")
    return tuple(sorted(findings, key=lambda found: (order.index(found.effect), found.id, found.reason, found.advice)))

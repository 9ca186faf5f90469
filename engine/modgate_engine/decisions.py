"""Findings, and how modes and exceptions turn them into one effect. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from modgate_engine.stakes import Stakes

Effect = Literal["pass", "ask", "deny"]
FindingEffect = Literal["warn", "ask", "deny"]
Mode = Literal["enforce", "approve", "ask", "warn", "shadow", "off"]

FAILURE = "gate.failure"
"""The id of the finding given when the gate could not decide."""
OWN_RULES = ("modgate.", "hooks.")
"""The families that guard modgate and its hooks. No exception or pause lifts them, or an agent could make it last."""
NEVER = 253_402_214_400.0
"""When a lasting exception expires: the last day that a date can name."""


@dataclass(frozen=True)
class Finding:
    id: str
    effect: FindingEffect
    reason: str
    advice: str = ""
    """A safer way to the same end."""
    mark: str = field(default="", compare=False)
    """What the session's later calls see of this finding, in `session.marks`."""

    def to_json(self) -> dict[str, str]:
        """The form that every release reads. A record lists its marks apart."""
        return {"id": self.id, "effect": self.effect, "reason": self.reason, "advice": self.advice}


@dataclass(frozen=True)
class LayerResult:
    """What one layer raised, before modes and exceptions."""

    name: str
    digest: str
    matches: tuple[str, ...]
    findings: tuple[Finding, ...]
    modes: Mapping[str, Mode]
    """The mode of each raised rule that is not enforced."""


@dataclass(frozen=True, kw_only=True)
class ExceptionScope:
    """Which parts of a call a lasting exception covers. A part must fit every field that is set."""

    project: str = ""
    """A folder, with its links followed."""
    path: str = ""
    """A glob as in `.gitignore`, from the project's root unless it is absolute."""
    command: str = ""
    """A pattern as in a `[[rule]]` of `controls.toml`."""
    mod: str = ""
    variable: str = ""
    host: str = ""
    deeds: tuple[str, ...] = ()
    """Digests of the commands and paths of the call that `allow --always` named."""
    call: str = ""
    """The digest of that call's whole input, if its facts do not show all that it does."""
    pins: tuple[tuple[str, str], ...] = ()
    """The scripts and links that the call uses, each with a digest. The exception lapses when one changes."""
    summary: str = ""
    """That call, for people to read."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "ExceptionScope":
        pins = tuple((path, digest) for path, digest in fields["pins"])
        return cls(**{**fields, "deeds": tuple(fields["deeds"]), "pins": pins})

    def __str__(self) -> str:
        parts = [
            self.mod and f"the mod {self.mod}",
            self.summary and f"`{self.summary}`",
            self.command and f"commands like `{self.command}`",
            self.path and f"paths like {self.path}",
            self.variable and f"the variable {self.variable}",
            self.host and f"the host {self.host}",
        ]
        return f"{', '.join(filter(None, parts)) or 'anything'} in {self.project or 'any project'}"


@dataclass(frozen=True)
class RuleException:
    """A person's leave to get past some rules: for the one call that has `fingerprint`, or for all within `scope`."""

    decision: str
    """The id of the decision that stopped the call, or else of the record of the grant. It names the exception."""
    rules: tuple[str, ...]
    """With a scope, `*` is every rule but modgate's own."""
    fingerprint: str
    expires: float
    """Seconds since the epoch."""
    granted_by: str = "local"
    scope: ExceptionScope | None = None

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "RuleException":
        scope = fields.get("scope") and ExceptionScope.from_json(fields["scope"])
        return cls(**{**fields, "rules": tuple(fields["rules"]), "scope": scope})

    def to_json(self) -> dict[str, Any]:
        """Without a scope, this is the form that every release reads."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def names(self, rule: str) -> bool:
        return (rule in self.rules or "*" in self.rules) and not rule.startswith(OWN_RULES)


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
    marks: tuple[str, ...] = ()
    """Those of the findings that were raised, unless their rule is off or in the shadow."""
    stakes: Stakes | None = field(default=None, compare=False, repr=False)
    """For undo and the session's memory. It is not redacted, and is never recorded."""

    @classmethod
    def failure(cls, reason: str, advice: str = "") -> "Decision":
        return cls("deny", (Finding(FAILURE, "deny", reason, advice),))

    @property
    def needs_approval(self) -> bool:
        """Whether it asks because of a rule in the mode `approve`, so that no local prompt can settle it."""
        asking = {finding.id for finding in self.findings if finding.effect == "ask"}
        modes = (layer.modes.get(rule) for layer in self.layers for rule in asking)
        return self.effect == "ask" and "approve" in modes

    @property
    def stopped_by(self) -> tuple[str, ...]:
        """The rules in force that ask or deny."""
        return tuple(sorted({finding.id for finding in self.findings if finding.effect != "warn"}))

    @property
    def guards_modgate(self) -> bool:
        return any(rule.startswith(OWN_RULES) for rule in self.stopped_by)

    def excepting(self, exceptions: Iterable[RuleException], now: float) -> "Decision":
        """This decision with the exceptions for this very call applied. None covers a failure."""
        own = [one for one in exceptions if not one.scope and one.fingerprint == self.fingerprint and now < one.expires]
        return self.lifting(replace(one, rules=tuple(filter(one.names, one.rules))) for one in own)

    def lifting(self, exceptions: Iterable[RuleException]) -> "Decision":
        """This decision without the rules of `exceptions`, which the caller has found to cover it."""
        useful = [exception for exception in exceptions if {*self.stopped_by} & {*exception.rules}]
        if not useful or self.facts is None:
            return self
        applied = (*self.exceptions, *useful)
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
            mode = "ask" if mode == "approve" else mode
            in_force.add(finding if mode == "enforce" else replace(finding, effect=mode))
    findings = strictest_first(in_force)
    return ("pass" if not findings or findings[0].effect == "warn" else findings[0].effect), findings


def marks_of(layers: Sequence[LayerResult]) -> tuple[str, ...]:
    raised = ((finding.mark, layer.modes.get(finding.id)) for layer in layers for finding in layer.findings)
    return tuple(sorted({mark for mark, mode in raised if mark and mode not in ("shadow", "off")}))


def strictest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    order = ("deny", "ask", "warn")
    return tuple(sorted(findings, key=lambda found: (order.index(found.effect), found.id, found.reason, found.advice)))


def mode_of(rule: str, tables: Sequence[Mapping[str, Mode]]) -> Mode:
    family = rule.partition(".")[0] + ".*"
    return next((table[key] for table in tables for key in (rule, family) if key in table), "enforce")

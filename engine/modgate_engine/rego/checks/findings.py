"""Rules whose findings would never reach the gate, or would reach it malformed."""

import difflib
from collections.abc import Iterator

from modgate_engine.rego.checks import shapes
from modgate_engine.rego.checks.flow import Flow
from modgate_engine.rego.checks.problems import Problem
from modgate_engine.rego.checks.shapes import Shape, Shapes
from modgate_engine.rego.syntax.tree import Path, Rule

EFFECTS = ("deny", "ask", "warn")
RULES_PACKAGE = ("modgate", "rules")

_FINDING = '{"id": "team.name", "reason": "..."}'
_OTHER_ENGINES = ("violation", "violations", "block", "halt", "denied", "warning", "warnings")


def problems(flow: Flow) -> Iterator[Problem]:
    for module in flow.program.modules.values():
        if module.package == ("modgate",) or module.package[:2] in (("modgate", "raised"), ("modgate", "decision")):
            yield Problem(module.file, module.line, "this package is modgate's own; write `package modgate.rules.NAME`")
            continue
        for rule in module.rules:
            is_heard = module.package[:2] == RULES_PACKAGE and rule.name in EFFECTS
            if message := _malformed(rule, flow) if is_heard else _unheard(rule, module.package, flow):
                yield Problem(rule.file, rule.line, message)


def raised(flow: Flow) -> Iterator[tuple[Rule, Shapes]]:
    """Each definition that the gate reads, with the findings that it may give."""
    for module in flow.program.modules.values():
        for rule in module.rules:
            if module.package[:2] == RULES_PACKAGE and rule.name in EFFECTS:
                yield rule, _findings(rule, flow)


def ids(findings: Shapes) -> set[str] | None:
    """The ids of these findings; None if one is computed."""
    found = shapes.union(*(finding.fields.get("id", shapes.ANY) for finding in findings))
    return None if any(shape.choices is None for shape in found) else set(shapes.strings(found))


def _findings(rule: Rule, flow: Flow) -> Shapes:
    return flow.values[rule] if rule.is_set else shapes.members(flow.values[rule])


def _malformed(rule: Rule, flow: Flow) -> str | None:
    is_collection = rule.is_set or not shapes.never(flow.values[rule], ("set", "array"))
    if rule.head.kind != "var" or rule.parameters is not None or not is_collection:
        return f"`{rule.name}` must be a set of findings; write `{rule.name} contains {_FINDING} if {{ ... }}`"
    if rule.is_default:
        return f"`{rule.name}` is empty by itself; remove the default"
    findings = _findings(rule, flow)
    if shapes.never(findings, ["object"]):
        return f"a finding is an object, not {shapes.describe(findings)}; write `{_FINDING}`"
    objects = [finding for finding in findings if finding.type == "object" and not finding.items]
    return next(filter(None, map(_bad_finding, objects)), None)


def _bad_finding(finding: Shape) -> str | None:
    for key in ("id", "reason"):
        if key not in finding.fields:
            return f'the finding has no "{key}"; write `{_FINDING}`'
    for key, value in finding.fields.items():
        if key not in ("id", "reason", "advice"):
            if difflib.get_close_matches(key, ["advice"], cutoff=0.8):
                return f'"{key}" is not read; write "advice"'
        elif shapes.never(value, ["string"]):
            return f'the finding\'s "{key}" is {shapes.describe(value)}; write a string'
    return (
        'the finding\'s "id" is empty; name it as "team.name"' if shapes.strings(finding.fields["id"]) == [""] else None
    )


def _unheard(rule: Rule, package: Path, flow: Flow) -> str | None:
    if flow.program.path_of(rule) in flow.used or rule.parameters is not None:
        return None
    if rule.name in EFFECTS:
        return f"`{rule.name}` counts only under `modgate.rules`; write `package modgate.rules.{package[-1]}`"
    if rule.name == "allow":
        return "nothing reads `allow`, and no rule can lift another; add a condition to the rule that stops the call"
    holds_findings = rule.is_set and any({"id", "reason"} <= set(shape.fields) for shape in flow.values[rule])
    if holds_findings or rule.name.lower() in (*EFFECTS, *_OTHER_ENGINES) or rule.name.startswith(("deny_", "warn_")):
        return f"nothing reads `{rule.name}`; name it `deny`, `ask` or `warn`, in a package under `modgate.rules`"
    return None

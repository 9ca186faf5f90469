"""Rule indexing, which regopy lacks: without it every rule costs its 25 microseconds on every call.

A rule with a condition such as `c.name == "kubectl"` cannot fire unless that text is somewhere in the input. Such
rules are renamed out of their set, and each group of them gets an entrypoint that is evaluated only when its text
is there. The pack itself, its digest and what stock OPA sees are not changed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from modgate_engine.rego.pack import DECISION_FILE, RAISED_FILE
from modgate_engine.rego.reading import references
from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tokens import RegoSyntaxError
from modgate_engine.rego.syntax.tree import Module, Node, Rule

EFFECTS = ("deny", "ask", "warn")
MIN_RULES = 16
"""Fewer are quicker to evaluate than to look up."""

_IMPURE = re.compile(r"\b(?:now_ns|intn|rfc4122)\b")

Trigger = frozenset[str]
"""Texts of which one at least must be in the input."""


@dataclass(frozen=True)
class Index:
    modules: Mapping[str, str]
    entrypoints: Mapping[str, list[str]] = field(default_factory=dict)
    """By the text that calls for them. Each gives an object like `data.modgate.raised`."""
    facts_read: frozenset[str] | None = None
    """The top facts that the rules name. None if they may read any."""
    is_pure: bool = False
    """Whether the same facts always give the same findings: no rule asks for the time or for chance."""

    def narrowed(self, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """Handing a fact to regopy costs about as much as a rule does, so it gets only those that are read."""
        return document if self.facts_read is None else {k: v for k, v in document.items() if k in self.facts_read}

    def entrypoints_for(self, document: Mapping[str, Any]) -> set[str]:
        if not self.entrypoints:
            return set()
        return {name for text in _texts(document) for name in self.entrypoints.get(text, ())}


def index_rules(sources: Mapping[str, str]) -> Index:
    try:
        parsed = [parse(name, text) for name, text in sources.items() if name != DECISION_FILE]
    except RegoSyntaxError:  # regopy will name the line
        return Index(sources)
    modules = [module for module in parsed if module.file != RAISED_FILE]
    read = {path[1:2] for module in parsed for path in references(module) if path[:1] == ("input",)}
    facts_read = None if () in read else frozenset(name for path in read for name in path)
    plain = Index(sources, {}, facts_read, is_pure=not any(map(_IMPURE.search, sources.values())))
    if any(map(_reads_findings, modules)):
        return plain
    lines = {name: text.split("\n") for name, text in sources.items()}
    candidates = [
        (module, rule, triggers)
        for module in modules
        if module.package[:2] == ("modgate", "rules") and all(part.isidentifier() for part in module.package)
        for rule in module.rules
        if (triggers := _triggers(rule)) and _has_its_line(rule, lines[module.file][rule.line - 1])
    ]
    if len(candidates) < MIN_RULES:
        return plain

    uses = Counter(trigger for _, _, triggers in candidates for trigger in triggers)
    groups: dict[Trigger, int] = {}
    gathered: dict[int, set[tuple[str, str]]] = defaultdict(set)
    for module, rule, triggers in candidates:
        group = groups.setdefault(min(triggers, key=uses.__getitem__), len(groups))
        renamed = f"modgate_indexed_{group}_"
        lines[module.file][rule.line - 1] = renamed + lines[module.file][rule.line - 1]
        gathered[group].add((rule.name, f"data.{'.'.join(module.package)}.{renamed}{rule.name}"))

    indexed = {name: "\n".join(text) for name, text in lines.items()}
    for module in {module.package: module for module, _, _ in candidates}.values():
        # The sets stay defined when all their rules have moved.
        indexed[module.file] += "".join(f"\n{effect} contains 0 if false\n" for effect in EFFECTS)
    entrypoints = defaultdict(list)
    for trigger, group in groups.items():
        rules = [f"{effect} contains found if {{ some found in {ref} }}" for effect, ref in sorted(gathered[group])]
        indexed[f"modgate/indexed/{group}.rego"] = "\n".join([f"package modgate.indexed.group{group}", *rules, ""])
        for text in trigger:
            entrypoints[text].append(f"modgate/indexed/group{group}")
    return replace(plain, modules=indexed, entrypoints=dict(entrypoints))


def _has_its_line(rule: Rule, line: str) -> bool:
    """Whether the rule's name starts the line and no other rule is on it, so that a prefix renames just this one."""
    return line.startswith(rule.name) and len(re.findall(r"\b(?:deny|ask|warn)\s+contains\b", line)) == 1


def _reads_findings(module: Module) -> bool:
    """Whether a rule might look at a set of findings, and so miss the ones that were moved out of it."""
    for path in references(module):
        if path[:1] == ("data",) and path[1:2] in ((), ("modgate",)) and path[2:3] != ("lib",):
            return True
        if path and path[0] in EFFECTS:
            return True
    return False


def _triggers(rule: Rule) -> list[Trigger]:
    body = rule.branches[0].body
    if rule.name not in EFFECTS or not rule.is_set or len(rule.branches) > 1 or body is None:
        return []
    from_input, triggers = {"input"}, []

    def is_from_input(term: Node) -> bool:
        return bool(term.path()) and term.path()[0] in from_input

    for statement in body.parts:
        if len(statement.parts) != 2:
            continue
        left, right = statement.parts
        if statement.kind == "some-in" or (statement.kind, statement.value) == ("operator", ":="):
            if left.kind == "var" and is_from_input(right):
                from_input.add(left.value)
        elif statement.kind == "in" or (statement.kind, statement.value) == ("operator", "=="):
            if is_from_input(right):
                triggers.append(_literals([left]))
            elif is_from_input(left):
                is_listed = statement.kind == "in" and right.kind in ("set", "array")
                triggers.append(_literals(list(right.parts) if is_listed else [right]))
    return [trigger for trigger in triggers if trigger]


def _literals(terms: list[Node]) -> Trigger:
    """Empty unless every term is a string."""
    texts = [term.value for term in terms if term.kind == "scalar" and isinstance(term.value, str)]
    return frozenset(texts if len(texts) == len(terms) else ())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)

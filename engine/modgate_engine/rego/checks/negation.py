"""`not` over an operand that may be undefined, which is true in regopy and undefined in OPA."""

from collections.abc import Iterator, Set

from modgate_engine.rego.checks.problems import quoted
from modgate_engine.rego.checks.scope import Scope
from modgate_engine.rego.syntax.tree import Node


def hazard(statement: Node, uncertain: Set[Node], scope: Scope) -> str | None:
    for operand in _evaluated_first(statement):
        if operand in uncertain and not _is_guarded(operand, scope):
            return (
                f"{quoted(operand.text)} may be undefined, and then `not` is true in regopy but not in OPA; "
                f"write `x := {quoted(operand.text)[1:-1]}` above if it must exist, or else negate a helper function"
            )
    return None


def _evaluated_first(statement: Node) -> Iterator[Node]:
    """The terms that OPA moves out in front of the `not`: all but the statement, and the references that `==` joins."""
    is_equality = statement.kind == "operator" and statement.value in ("==", "=")
    for side in statement.parts if is_equality else (statement,):
        if side.kind in ("var", "index"):
            head, *keys = side.steps()
            inner = keys if head.kind == "var" else [head, *keys]
        else:
            inner = [side] if is_equality else list(side.parts)
        for term in inner:
            yield from _outside_comprehensions(term)


def _outside_comprehensions(term: Node) -> Iterator[Node]:
    if term.kind != "comprehension":
        yield term
        for part in term.parts:
            yield from _outside_comprehensions(part)


def _is_guarded(operand: Node, scope: Scope) -> bool:
    """Whether an earlier condition has used the operand, counted its array, or found its key."""
    if any(node.text == operand.text for held in scope.held for node in held.walk()):
        return True
    if operand.kind != "index":
        return False
    base, key = operand.parts
    if key.text == f"count({base.text}) - 1":  # an array has a last item if it has a first
        key = Node("scalar", key.line, "0", 0)
    if scope.mentions(f"count({base.text})") or scope.mentions(f"{base.text} != []"):
        return True
    for node in (node for held in scope.held for node in held.walk()):
        if (
            node.kind == "some-in"
            and node.parts[-1].text == base.text
            and (key.value == 0 or node.parts[0].text == key.text)
        ):
            return True
        if node.kind == "index" and node.parts[0].text == base.text and _is_at_least(node.parts[1], key):
            return True
    return False


def _is_at_least(position: Node, other: Node) -> bool:
    return isinstance(position.value, int) and isinstance(other.value, int) and position.value >= other.value

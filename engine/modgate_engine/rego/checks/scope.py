"""What is known at one place in a rule."""

from dataclasses import dataclass, field, replace

from modgate_engine.rego.checks.shapes import Shapes
from modgate_engine.rego.syntax.tree import Node


class Unbound(Exception):
    """A statement needs a variable that has no value yet. A later statement may still give it one."""

    def __init__(self, node: Node, message: str) -> None:
        super().__init__(message)
        self.node = node


@dataclass
class Scope:
    file: str
    variables: dict[str, Shapes | None] = field(default_factory=dict)
    """None for one that `some` has declared and nothing has bound."""
    declared: frozenset[str] = frozenset()
    """The variables of this body itself, which cannot be assigned again."""
    held: tuple[Node, ...] = ()
    """The earlier conditions, which are true here."""
    statement: Node | None = None
    negated: bool = False
    in_every: bool = False
    hidden: frozenset[str] = frozenset()
    """The variables of an `every` around this place, which regopy loses inside `not` and inner bodies."""
    indexes: frozenset[str] = frozenset()
    """The variables that a reference such as `x[i]` has bound."""
    outer_indexes: frozenset[str] = frozenset()
    """Those of them that were bound outside the comprehension around this place."""
    has_fallback: bool = False
    """The rule has a `default` or an `else`, so it expects to be undefined at times."""
    loops: int = 0
    """How many references such as `x[_]` have been read."""

    def copy(self) -> "Scope":
        return replace(self, variables=dict(self.variables))

    def nested(self) -> "Scope":
        return replace(self.negation(), declared=frozenset(), negated=False, in_every=False)

    def negation(self) -> "Scope":
        return replace(self.copy(), negated=True, hidden=self.hidden | self.declared if self.in_every else self.hidden)

    def mentions(self, text: str) -> bool:
        """Whether an earlier condition holds this source text, which is then defined."""
        return any(text in statement.text for statement in self.held)

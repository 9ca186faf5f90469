"""The syntax tree of a module."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Path = tuple[str, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One term or statement. `text` is its source.

    | kind | value | parts |
    |---|---|---|
    | `scalar` | the JSON value | |
    | `var` | the name | |
    | `index` | | base, key (`a.b` is `a["b"]`) |
    | `call` | the name, as a path | arguments |
    | `operator` | `==`, `+`, `:=` and so on | left, right |
    | `in`, `some-in` | | key if any, value, collection |
    | `array`, `set`, `template` | | items |
    | `object` | | key, value, key, value... |
    | `comprehension` | `array`, `set` or `object` | key if any, value, body |
    | `body` | `bare` if it has no braces | statements |
    | `some` | | variables |
    | `every` | | `some-in`, body |
    | `not` | | statement |
    | `with` | | statement, target, replacement |
    """

    kind: str
    line: int
    text: str
    value: Any = None
    parts: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def steps(self) -> tuple["Node", ...]:
        """A reference as its head and its keys."""
        return (*self.parts[0].steps(), self.parts[1]) if self.kind == "index" else (self,)

    def path(self) -> Path:
        """The names with which a reference starts: `("a", "b")` for `a.b[i].c`."""
        head, *keys = self.steps()
        if head.kind != "var":
            return ()
        names = [head.value]
        for key in keys:
            if key.kind != "scalar" or not isinstance(key.value, str):
                break
            names.append(key.value)
        return tuple(names)


@dataclass(frozen=True, eq=False)
class Branch:
    """A rule's value and conditions, or those of one `else`. Without a value it gives `true`."""

    value: Node | None
    body: Node | None


@dataclass(frozen=True, eq=False)
class Rule:
    file: str
    line: int
    head: Node
    """The name, with keys if any."""
    parameters: tuple[Node, ...] | None
    """None unless it is a function."""
    branches: tuple[Branch, ...]
    is_set: bool
    is_default: bool

    @property
    def name(self) -> str:
        return self.head.path()[0]

    @property
    def keys(self) -> tuple[Node, ...]:
        """The keys from the first that is not a name on."""
        return self.head.steps()[len(self.head.path()) :]

    def walk(self) -> Iterator[Node]:
        terms = [term for branch in self.branches for term in (branch.value, branch.body) if term]
        for term in (*self.keys, *(self.parameters or ()), *terms):
            yield from term.walk()


@dataclass(frozen=True, eq=False)
class Module:
    file: str
    package: Path
    line: int
    """That of `package`."""
    imports: dict[str, Node]
    """References by the name that they are imported as."""
    rules: tuple[Rule, ...]

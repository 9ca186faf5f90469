"""What reading a call collects, before it is redacted and laid out for Rego."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from modgate_engine.events import Access

Sink = Literal["output", "network", "execute", "file", "commit"]
Place = Literal["local", "remote", "container"]
Extent = Literal["one", "some", "tree"]
How = Literal["", "replace", "append", "edit", "create", "mode", "move", "restore", "empty", "link"]


@dataclass(eq=False, slots=True, kw_only=True)
class Source:
    """Something whose content can travel. `to` grows as the content is seen to arrive somewhere."""

    to: set[Sink] = field(default_factory=set)
    copy: str = ""


@dataclass(eq=False, slots=True)
class Flag:
    name: str
    value: str | None
    position: int  # of the argument that holds the value, so that its redaction can be reused


@dataclass(eq=False, slots=True)
class Command(Source):
    name: str
    args: list[str]
    operands: list[int]
    flags: list[Flag]
    via: tuple[str, ...]
    place: Place
    env: tuple[str, ...]
    folder: str


@dataclass(eq=False, slots=True)
class File(Source):
    path: str
    access: Access
    how: How
    extent: Extent
    by: str
    place: Place
    known: bool
    direct: bool
    fresh: bool = False  # made earlier in this same call


@dataclass(eq=False, slots=True)
class Url(Source):
    scheme: str
    host: str
    path: str
    method: str


@dataclass(eq=False, slots=True)
class Variable(Source):
    name: str
    access: Literal["read", "write"]


@dataclass(frozen=True, slots=True)
class Statement:
    verb: str
    object: str
    filtered: bool
    client: str = ""
    target: str = ""
    table: str = ""
    conditional: bool = False  # IF EXISTS, or IF NOT EXISTS


@dataclass(slots=True)
class Value:
    """A word, or the content of a stream. Where it is not `known`, `text` shows the gaps as `$NAME`."""

    text: str
    known: bool = True
    sources: frozenset[Source] = frozenset()
    glob: bool = False
    items: tuple["Value", ...] = ()  # the paths in a listing, such as the output of `find`
    author: Command | None = None  # the `echo` or `printf` that has this text among its arguments

    def with_text(self, text: str) -> "Value":
        return Value(text, self.known, self.sources, self.glob)

    def reach(self, sink: Sink, copy: str = "") -> None:
        for source in self.sources:
            source.to.add(sink)
            if copy:
                source.copy = copy


@dataclass(frozen=True, slots=True)
class Either:
    """The values that a variable may have after a condition."""

    options: tuple[list[Value], ...]


EMPTY = Value("")
GAP = "$?"
_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """JSON can carry lone surrogates, which no parser, file system or ledger takes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def unknown(sources: Iterable[Source] = (), text: str = GAP) -> Value:
    return Value(text, False, frozenset(sources))


def joined(values: list[Value], separator: str = "") -> Value:
    if len(values) == 1:
        return values[0]
    return Value(
        separator.join([value.text for value in values]),
        all(value.known for value in values),
        frozenset().union(*[value.sources for value in values]),
        any(value.glob for value in values),
        tuple(item for value in values for item in value.items),
    )

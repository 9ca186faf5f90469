"""What reading a call collects, before it is redacted and laid out for Rego."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from modgate_engine.events import Access
from modgate_engine.redaction.settings import Line

Sink = Literal["output", "network", "execute", "file", "commit"]
Route = Literal[Sink, "message"]
Place = Literal["local", "remote", "container"]
Extent = Literal["one", "some", "tree"]
Standing = Literal["name", "word", "value", "file", "context"]
How = Literal["", "replace", "append", "edit", "create", "mode", "move", "restore", "empty", "link"]
EFFECTS = ("credential", "disk", "fuses", "protection", "service")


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
    stdin: str = ""
    guess: bool = False  # it comes from a second reading of a flag, or stands behind a program with no row
    spelled: str = ""  # its first word, with the folder
    starts_another: bool = False
    is_followed: bool = False  # a script or task whose text was read
    target: str = ""
    effects: tuple[str, ...] = ()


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
    step: int = 0  # how many commands the call had started by then
    harmless: bool = False  # its text was looked at, and what would leave it holds no secret
    secret: bool = False  # no table lists it, but its name, its place or its text shows credentials
    masked: bool = False  # a placeholder would be written where it holds a secret


@dataclass(frozen=True, slots=True)
class Step:
    """What one filter, such as a search, leaves of a file's lines."""

    leaves: Callable[[list[Line]], list[Line]]
    sought: str = ""
    is_exact: bool = False  # it leaves no line but those that match what is sought
    names_only: bool = False
    drops: Callable[[str], bool] | None = None  # whether it takes out the lines that start with this file's name


@dataclass(eq=False, slots=True, kw_only=True)
class Excerpt(File):
    whole: File
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Credential:
    kind: str
    to: Route
    path: str = ""  # of the file that holds it, unless the call spells it out
    copy: str = ""
    ignored: bool = False


@dataclass(eq=False, slots=True)
class Url(Source):
    scheme: str
    host: str
    path: str
    method: str
    address: str = ""  # whole, and never recorded, like the two below
    body: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()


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
    catalog: str = ""  # the database or schema that a grant is on
    conditional: bool = False  # IF EXISTS, or IF NOT EXISTS
    columns: frozenset[str] = frozenset()  # those that it sets or adds, or by whose range it deletes
    locks: bool = False  # it keeps a user from signing in
    fresh: bool = False  # its database is a file that does not exist yet


@dataclass(frozen=True, slots=True)
class Term:
    """A `value` follows a flag that may own it, a `file` counts if it is run, and `context` gives only nouns."""

    text: str
    standing: Standing


@dataclass(frozen=True, slots=True)
class Phrase:
    """A command, request, library call or tool call, as words to be read."""

    source: str
    by: str
    terms: list[Term]
    options: list[tuple[str, str]]
    target: str = ""
    marks: tuple[str, ...] = ()
    otherwise: "Phrase | None" = None  # read in its place if it holds no verb


@dataclass(slots=True)
class Value:
    """A word, or the content of a stream. Where it is not `known`, `text` shows the gaps as `$NAME`."""

    text: str
    known: bool = True
    sources: frozenset[Source] = frozenset()
    glob: bool = False
    items: tuple["Value", ...] = ()  # the paths in a listing, such as the output of `find`
    author: Command | None = None  # the `echo` or `printf` that has this text among its arguments
    is_by_line: bool = False  # it consists of its sources' lines, unchanged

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
    sources: set[Source] = set()
    items: list[Value] = []
    texts, known, glob = [], True, False
    for value in values:
        texts.append(value.text)
        sources |= value.sources
        items += value.items
        known, glob = known and value.known, glob or value.glob
    return Value(separator.join(texts), known, frozenset(sources), glob, tuple(items))

"""The record of one call as it is read, and the scope in which each part of it would run."""

import os
import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import unquote

from modgate_engine.events import Access
from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.model import (
    EMPTY,
    GAP,
    Command,
    Either,
    Excerpt,
    Extent,
    File,
    How,
    Phrase,
    Place,
    Statement,
    Url,
    Value,
    Variable,
    joined,
    unknown,
)
from modgate_engine.facts.targets.found import Targets
from modgate_engine.facts.vocabulary import Vocabulary
from modgate_engine.facts.workspace import Workspace

_Option = TypeVar("_Option")

_URL = re.compile(r"(?:([a-zA-Z][\w+.-]*)://)?(?:[^/?#\\]*@)?(\[[^\]/]*\]|[^/:?#\\]*)(?::[^/?#]*)?([^?#]*)")
_EVERYTHING = re.compile(r"(?:/(?:\*+|\.\*|\*\.\*|\.\[[!^]\.\]\*|\.\?\?\*))+/?$")
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty", "/dev/zero")


def _beneath(folder: str, name: str) -> str:
    """Does what `os.path.join` does for a relative name, in a fifth of the time."""
    return f"{folder}/{name}" if folder and folder[-1] != "/" else folder + name


@dataclass(frozen=True)
class Readers:
    """Shells start programs, which start shells and code. The lower floors reach the upper ones through these."""

    program: "Callable[[list[Value], Scope, Value], Value]"
    text: "Callable[[Value, str, Scope, Value], Value]"


@dataclass
class Trace:
    workspace: Workspace
    vocabulary: Vocabulary
    readers: Readers
    commands: list[Command] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    excerpts: list[Excerpt] = field(default_factory=list)
    urls: list[Url] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    statements: dict[Statement, None] = field(default_factory=dict)
    phrases: list[Phrase] = field(default_factory=list)  # calls into libraries
    arguments: object = None  # those of a tool that is read by its words
    guessing: bool = False
    unresolved: dict[tuple[str, str], None] = field(default_factory=dict)
    texts: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    written: dict[str, Value] = field(default_factory=dict)  # what this call has put in files so far
    links: dict[str, str] = field(default_factory=dict)
    made: set[str] = field(default_factory=set)
    new_databases: set[str] = field(default_factory=set)  # targets of statements, whose file does not exist yet
    secrets: set[str] = field(default_factory=set)  # texts that only their context shows to be secret
    heredocs: list[str] = field(default_factory=list)
    following: set[str] = field(default_factory=set)  # scripts and functions now being read, against cycles
    targets: Targets = field(default_factory=Targets)
    depth: int = 0
    steps: int = 0
    words: int = 0
    characters: int = 0
    reading: int = 0
    readings: int = 1

    def choose(self, options: Sequence[_Option]) -> _Option:
        """This reading's pick of what branches may have left. The call is read again until each has had its turn."""
        self.readings = max(self.readings, min(len(options), limits.READINGS))
        return options[min(self.reading, len(options) - 1)]

    def each_reading(self) -> Iterator[int]:
        while self.reading < self.readings:
            self.written, self.links, self.made = {}, {}, set()
            yield self.reading
            self.reading += 1

    def cannot_resolve(self, kind: str, text: str) -> None:
        self.unresolved[kind, text] = None

    def step(self, words: int = 0) -> None:
        self.steps += 1
        self.words += words
        if self.steps > limits.STEPS:
            raise LimitReached(f"more than {limits.STEPS} commands")
        if self.words > limits.WORDS:
            raise LimitReached(f"more than {limits.WORDS} words")

    def spend(self, characters: int) -> None:
        self.characters += characters
        if self.characters > limits.EXPANDED_CHARACTERS:
            raise LimitReached(f"more than {limits.EXPANDED_CHARACTERS} characters once expanded")

    @contextmanager
    def guess(self) -> Iterator[None]:
        """The commands that are found meanwhile are guesses."""
        before, self.guessing = self.guessing, True
        with self.deeper():
            yield
        self.guessing = before

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self.depth >= limits.NESTING:
            raise LimitReached(f"nested more than {limits.NESTING} deep")
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1


@dataclass(slots=True)
class Scope:
    """One shell's state. A `cwd` that does not start with `/` is not known."""

    trace: Trace
    cwd: str
    variables: ChainMap[str, list[Value] | Either] = field(default_factory=ChainMap)
    functions: ChainMap[str, Any] = field(default_factory=ChainMap)
    arguments: list[Value] | None = None  # $0, $1, ...
    via: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    place: Place = "local"
    direct: bool = True  # false inside a script file or inline code
    mounts: tuple[tuple[str, str], ...] = ()  # a container's folders, each with the folder here that it shows
    folders: tuple[str, ...] = ()  # the stack of pushd
    absent: tuple[str, ...] = ()  # this branch runs only if these files do not exist

    def child(self, via: str = "") -> "Scope":
        return Scope(
            self.trace,
            self.cwd,
            self.variables.new_child(),
            self.functions.new_child(),
            self.arguments,
            (*self.via, via) if via else self.via,
            self.env,
            self.place,
            self.direct,
            self.mounts,
            absent=self.absent,
        )

    def run_program(self, words: list[Value], stdin: Value) -> Value:
        """Record what a command would do here, and give what it would print."""
        return self.trace.readers.program(words, self, stdin)

    def run_text(self, code: Value, language: str, stdin: Value) -> Value:
        """The same for a text in a shell's or another language."""
        return self.trace.readers.text(code, language, self, stdin)

    def locate(self, word: Value, *, follow: bool = True) -> str:
        """The path that a word names. Without `follow`, a link in the last place is itself meant."""
        text = word.text.replace("\0", "")
        if not word.known and text.startswith("$"):
            return text
        if text[1:3] in (":/", ":\\") and not self.trace.workspace.exists(_beneath(self.cwd, text)):
            text = f"/mnt/{text[0].lower()}/{text[3:]}".replace("\\", "/")  # A drive of Windows, as WSL mounts it.
        path = text if text.startswith("/") else _beneath(self.cwd, text)
        if not path.startswith("/"):
            return path.removesuffix("/.")
        if self.place != "local":
            return "/" + os.path.normpath(path).lstrip("/")
        parent, _, name = path.rpartition("/")
        if follow or name in ("", ".", ".."):
            return self._through_new_links(self.trace.workspace.resolve(path))
        return _beneath(self._through_new_links(self.trace.workspace.resolve(parent or "/")), name)

    def _through_new_links(self, path: str) -> str:
        if not self.trace.links:
            return path
        link = path
        while link and link not in self.trace.links:
            link = link.rpartition("/")[0]
        return self.trace.links[link] + path[len(link) :] if link else path

    def touch(
        self, word: Value, access: Access, by: str, how: How = "", *, tree: bool = False, follow: bool = True
    ) -> File:
        """Record that a file is read, written or deleted."""
        path = self.locate(word, follow=follow and access != "delete" and how != "move")
        extent: Extent = "tree" if tree else "one"
        if word.glob:
            folder = _EVERYTHING.sub("", path[-limits.TEXT :])
            if folder != path[-limits.TEXT :]:
                path, extent = path[: -limits.TEXT] + folder or "/", "tree"
                if path.startswith("$") and (not word.known or self.place == "local"):
                    path = f"{path.removesuffix('/.')}/"
            if any(wildcard in path for wildcard in "*?["):
                extent = "some"
        place = self.place
        for inside, outside in self.mounts:
            if f"{path}/".startswith(f"{inside}/"):
                path, place = os.path.normpath(outside + path[len(inside) :]), "local"
                break
        if path in self.absent and how in ("replace", "empty"):
            how = "create"
        known = word.known and path.startswith("/")
        file = File(path, access, how, extent, by, place, known, self.direct, path in self.trace.made)
        file.step = len(self.trace.commands)
        if path not in _STREAMS and word.text:
            self.trace.files.append(file)
        return file

    def read(self, word: Value, by: str, *, tree: bool = False) -> Value:
        """Record a read, and give the content as far as this call itself has written it."""
        if word.items and word.text == "/dev/fd/63":
            return word.items[0]
        file = self.touch(word, "read", by, tree=tree)
        if file.path == "/dev/null":
            return EMPTY
        earlier = self.trace.written.get(file.path)
        if earlier is None:
            return Value(GAP, False, frozenset([file]), is_by_line=True)
        return earlier if earlier.known else Value(earlier.text, False, earlier.sources | {file})

    def write(self, word: Value, content: Value, by: str, how: How = "replace", *, tree: bool = False) -> None:
        if how == "replace" and content.known and len(content.text) < 2 and not content.text.strip():
            how = "empty"
        file = self.touch(word, "write", by, how, tree=tree)
        if file.path in _STREAMS:
            if file.path != "/dev/null":
                content.reach("output")
            return
        if by == "git" and any(isinstance(source, File) and source.path == file.path for source in content.sources):
            file.how = "restore"
        content.reach("file", file.path)
        if len(content.text) > 2:
            self.trace.texts["content"].append(content.text)
        if how == "append":
            before = EMPTY if self.trace.workspace.exists(file.path) is False else unknown(text="")
            content = joined([self.trace.written.get(file.path, before), content])
            self.trace.spend(len(content.text) // 64)
        self.trace.written[file.path] = content

    def fetch(
        self,
        word: Value,
        by: str,
        method: str = "GET",
        scheme: str = "http",
        *,
        body: Sequence[str] = (),
        credentials: Sequence[str] = (),
    ) -> Value:
        """Record an address, and give what would come back from it."""
        parts = _URL.match(word.text.strip())
        assert parts is not None  # every group may be empty
        scheme = (parts[1] or scheme).lower()
        if scheme == "file" or word.text.lower().startswith("file:/"):
            return self.read(word.with_text(unquote(parts[3])), by)
        url = Url(scheme, parts[2].lower().strip("[]").rstrip("."), parts[3], method.upper())
        url.address, url.body, url.credentials = word.text, tuple(body), tuple(credentials)
        self.trace.urls.append(url)
        self.trace.targets.fetch(word.text, by, url.method)
        self.trace.texts["url"].append(word.text)
        return unknown([url])

    def inherit(self, name: str) -> Value:
        """Record that a variable is taken from the environment."""
        variable = Variable(name, "read")
        self.trace.variables.append(variable)
        return unknown([variable], f"${name}")

    def lookup(self, name: str) -> list[Value]:
        if (assigned := self.variables.get(name)) is not None:
            return self.trace.choose(assigned.options) if isinstance(assigned, Either) else assigned
        home = self.trace.workspace.home
        match name:
            case "HOME":
                return [Value(home)]
            case "PWD":
                return [Value(self.cwd, self.cwd.startswith("/"))]
            case "USER" | "LOGNAME":
                return [Value(os.path.basename(home))]
            case "TMPDIR" | "RUNNER_TEMP":
                return [Value("/tmp")]
            case "XDG_CONFIG_HOME":
                return [Value(f"{home}/.config")]
            case "XDG_CACHE_HOME":
                return [Value(f"{home}/.cache")]
            case "CLAUDE_PROJECT_DIR":
                return [Value(self.trace.workspace.root)]
            case "MODGATE_HOME" if self.trace.workspace.guarded:
                return [Value(self.trace.workspace.guarded[0])]
            case "IFS":
                return [Value(" ")]
        return [self.inherit(name)]

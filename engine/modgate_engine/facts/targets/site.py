"""One command, as the readers of targets see it: its words, its variables and the settings files around it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from modgate_engine.facts.model import Value, joined
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.programs.table import Line, Option, Program, read_line
from modgate_engine.facts.targets.addresses import hosts_in
from modgate_engine.facts.targets.found import UNKNOWN, Targets
from modgate_engine.facts.workspace import Workspace

_CONTAINERS = frozenset({"docker", "docker-compose", "podman", "kubectl"})


@dataclass(frozen=True, slots=True)
class Words:
    """A command line, read by flags that the program tables need not know."""

    line: Line

    @property
    def operands(self) -> list[str]:
        return [word.text for word in (*self.line.operands, *self.line.rest)]

    def has(self, *flags: str) -> bool:
        return not self.line.names.isdisjoint(flags)

    def values(self, *flags: str) -> list[str]:
        return [flag.value for flag in self.line.flags if flag.name in flags and flag.value]

    def value(self, *flags: str) -> str:
        return next(reversed(self.values(*flags)), "")


def read_words(args: list[Value], valued: str, *, starts_command: bool = False) -> Words:
    """`valued` lists the flags that take a value, as in `-i|--index-url`. The last spelling is the flag's name."""
    return Words(read_line(_program(valued, starts_command), args))


@cache
def _program(valued: str, starts_command: bool) -> Program:
    spelled = [flag.split("|") for flag in valued.split()]
    options = {spelling: Option(spellings[-1], "text", False) for spellings in spelled for spelling in spellings}
    return Program(options=options, operands=("command" if starts_command else "text*",))


class Site:
    def __init__(self, call: Call) -> None:
        self.call, self.name, self.args = call, call.name.lower(), call.args
        self.targets: Targets = call.scope.trace.targets
        self.workspace: Workspace = call.scope.trace.workspace
        self.is_here = call.scope.place == "local"
        self.folder = call.scope.cwd
        for word in call.line.values("chdir"):
            self.folder = self.path(word.text)

    def words(self, valued: str = "", *, starts_command: bool = False) -> Words:
        return read_words(self.args, valued, starts_command=starts_command)

    def reach(self, address: str, *, changes: bool | None = False) -> None:
        # In a container, a name without a dot is another container of the same network.
        in_container = not _CONTAINERS.isdisjoint(self.call.scope.via)
        if not (in_container and all(re.fullmatch(r"[a-z][\w-]*", host) for host in hosts_in(address))):
            self.targets.reach(address, self.name, changes)

    def chosen(self, owner: str) -> dict[str, str]:
        return self.targets.chosen.setdefault(owner, {})

    def variable(self, *names: str) -> str:
        """The first of these that is set, by this call or else in the agent's environment."""
        scope = self.call.scope
        inherited = self.targets.environment if self.is_here else {}
        texts = (
            joined(scope.lookup(name), " ").text if name in scope.variables else inherited.get(name) for name in names
        )
        return next(filter(None, texts), "")

    def path(self, written: str) -> str:
        if written.startswith("~/"):
            written = self.workspace.home + written[1:]
        return written if written.startswith("$") else os.path.normpath(os.path.join(self.folder, written))

    def text(self, written: str) -> str | None:
        """A file's text: empty if there is no such file, and None if there may be one that cannot be read."""
        path, trace = self.path(written), self.call.scope.trace
        if "$" in path:
            return None
        if content := trace.written.get(path):
            # What was appended to a file that is already there is all that the call knows of it.
            return None if UNKNOWN in content.text else ("" if content.known else self._stored(path)) + content.text
        if not self.is_here or not self.workspace.exists(path):
            return ""
        return self.workspace.read(path)

    def _stored(self, path: str) -> str:
        return f"{self.workspace.read(path) or ''}\n" if self.is_here else ""

    def upwards(self, name: str) -> Iterator[str]:
        """The text of each file of this name in the command's folder and those above it, nearest first."""
        folder = self.folder
        while folder.startswith("/") and folder != "/":
            if text := self.text(f"{folder}/{name}"):
                yield text
            folder = os.path.dirname(folder)

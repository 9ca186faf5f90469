"""All that facts may know of a machine."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from modgate_engine.facts import limits
from modgate_engine.facts.disk.git import Change, changes
from modgate_engine.facts.disk.repository import git_folder, is_same_repository, other_worktrees
from modgate_engine.facts.model import well_formed
from modgate_engine.stakes import Keeping, Memory

_MOST_STATUSES = 4 * limits.FACTS


class Workspace(Protocol):
    """Every path given to or by a workspace is absolute."""

    @property
    def home(self) -> str: ...

    @property
    def root(self) -> str: ...

    @property
    def branch(self) -> str: ...

    @property
    def guarded(self) -> tuple[str, ...]:
        """modgate's own state and program folders."""

    def resolve(self, path: str) -> str:
        """The path with its links followed."""

    def exists(self, path: str) -> bool | None:
        """None where the workspace cannot tell."""

    def is_folder(self, path: str) -> bool: ...

    def read(self, path: str) -> str | None:
        """A script's text. None if it is missing, binary or too long."""

    def changes(self, paths: list[str]) -> Mapping[str, Change] | None:
        """What git holds no copy of, at or under these paths. None outside a repository."""


def project_root(cwd: str, home: str) -> str:
    """The nearest folder at or above `cwd` that holds `.git` or `.modgate`, short of the home; else `cwd`.

    Such a folder as `~/.ssh` holds settings and is no project, so the answer for it is the home.
    """
    start = folder = os.path.realpath(well_formed(cwd).replace("\0", ""))
    stops = ("/", home, os.path.realpath(home))
    while folder not in stops:
        if os.access(f"{folder}/.git", os.F_OK) or os.access(f"{folder}/.modgate", os.F_OK):
            return folder
        folder = os.path.dirname(folder)
    return stops[-1] if start.startswith(f"{stops[-1]}/.") else start


def session_root(cwd: str, start: str, home: str) -> str:
    """The project of a session that began in `start` and is now in `cwd`.

    A move changes it only to another working tree of the same repository, or to a repository beneath a plain folder.
    """
    chosen, here = project_root(start, home), project_root(cwd, home)
    if here == chosen or not os.access(f"{here}/.git", os.F_OK):
        return chosen
    if os.access(f"{chosen}/.git", os.F_OK):
        return here if is_same_repository(here, chosen) else chosen
    return here if here.startswith(f"{chosen.rstrip('/')}/") else chosen


class DiskWorkspace:
    """Reads the disk as questions come. Make one for each call, since it remembers its answers."""

    memory: Memory | None = None
    """Of the agent's session. Without it, nothing is the session's own."""
    keeping = Keeping()

    def __init__(self, cwd: str, home: str, guarded: tuple[str, ...] = (), start: str = "") -> None:
        """`start` is the folder in which the session began, if that is known."""
        self._cwd = cwd
        self._start = start
        self._home = home
        self._guarded = guarded
        self._resolved = {"/": "/"}
        self._statuses: dict[str, os.stat_result | None] = {}

    @cached_property
    def home(self) -> str:
        return self.resolve(os.path.abspath(self._home))

    @cached_property
    def root(self) -> str:
        return session_root(self._cwd, self._start, self._home) if self._start else project_root(self._cwd, self._home)

    @cached_property
    def guarded(self) -> tuple[str, ...]:
        return tuple(self.resolve(os.path.abspath(folder)) for folder in self._guarded)

    @cached_property
    def worktrees(self) -> tuple[str, ...]:
        """The repository's other working trees, which belong to the project too."""
        return other_worktrees(self.root)

    @cached_property
    def branch(self) -> str:
        """Of the repository in which the call runs, which after a `cd` may be another than the project's."""
        folder = git_folder(project_root(self._cwd, self._home) if self._start else self.root)
        return (self.read(f"{folder}/HEAD") or "").partition("ref: refs/heads/")[2].strip()

    def look_anew(self) -> None:
        """Forget which paths exist, in case this workspace has served an earlier call."""
        self._statuses = {}

    def status(self, path: str) -> os.stat_result | None:
        """Of the path itself, if it is a link. None if nothing is there. Raises OSError and ValueError."""
        statuses = self._statuses
        if path in statuses:
            return statuses[path]
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            status = None
        if len(statuses) < _MOST_STATUSES:
            statuses[path] = status
        return status

    def _kind(self, path: str) -> int:
        """The file's type, or 0 if it is missing or cannot be seen."""
        try:
            return stat.S_IFMT(status.st_mode) if (status := self.status(path)) else 0
        except (OSError, ValueError):
            return 0

    def resolve(self, path: str) -> str:
        if len(path) > limits.PATH:
            return os.path.normpath(path)
        # One call's paths share most of their folders, so each folder is looked at once.
        names = []
        while path not in self._resolved:
            parent, _, name = path.rpartition("/")
            names.append((path, name))
            path = parent or "/"
        real = self._resolved[path]
        for path, name in reversed(names):
            if name == "..":
                real = os.path.dirname(real)
            elif name not in ("", "."):
                real = f"{real.rstrip('/')}/{name}"
                # Links under these lead to the files of whichever process asks.
                if not real.startswith(("/proc/", "/dev/")) and self._kind(real) == stat.S_IFLNK:
                    real = os.path.realpath(real)
            self._resolved[path] = real
        return real

    def exists(self, path: str) -> bool | None:
        if self._kind(path):
            return True
        return False if self.is_folder(self.root) else None

    def is_folder(self, path: str) -> bool:
        kind = self._kind(path)
        return os.path.isdir(path) if kind == stat.S_IFLNK else kind == stat.S_IFDIR

    def read(self, path: str) -> str | None:
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > limits.SCRIPT_BYTES:
                return None
            with open(path, "rb", buffering=0) as file:
                content = file.read(status.st_size)
        except (OSError, ValueError):
            return None
        return None if b"\0" in content else content.decode("utf-8-sig", "replace")

    def changes(self, paths: list[str]) -> Mapping[str, Change] | None:
        return changes(self.root, self.home, paths) if os.path.exists(f"{self.root}/.git") else None


def written_by_session(path: str, workspace: Workspace) -> bool:
    return isinstance(workspace, DiskWorkspace) and workspace.memory is not None and workspace.memory.wrote(path)


@dataclass(frozen=True)
class StaticWorkspace:
    """A machine that is only described. `files` maps paths to their text, and `uncommitted` to their git state."""

    home: str
    root: str
    branch: str = ""
    guarded: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    uncommitted: Mapping[str, Change] | None = None

    def resolve(self, path: str) -> str:
        return "/" + os.path.normpath(path).lstrip("/")

    def exists(self, path: str) -> bool | None:
        return True if path in self.files else None

    def is_folder(self, path: str) -> bool:
        return path in (self.home, self.root) or any(name.startswith(f"{path}/") for name in self.files)

    def read(self, path: str) -> str | None:
        return self.files.get(path)

    def changes(self, paths: list[str]) -> Mapping[str, Change] | None:
        return self.uncommitted

"""All that facts may know of a machine."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from modgate_engine.facts import git, limits
from modgate_engine.facts.git import Change
from modgate_engine.facts.model import well_formed

_LONGEST_PATH = 4096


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
    """The nearest folder at or above `cwd` that holds `.git` or `.modgate`, short of the home; else `cwd`."""
    start = folder = os.path.realpath(well_formed(cwd).replace("\0", ""))
    stops = ("/", home, os.path.realpath(home))
    while folder not in stops:
        if os.access(f"{folder}/.git", os.F_OK) or os.access(f"{folder}/.modgate", os.F_OK):
            return folder
        folder = os.path.dirname(folder)
    return start


class DiskWorkspace:
    """Reads the disk as questions come. Make one for each call, since it remembers its answers."""

    def __init__(self, cwd: str, home: str, guarded: tuple[str, ...] = ()) -> None:
        self._cwd = cwd
        self._home = home
        self._guarded = guarded
        self._resolved = {"/": "/"}

    @cached_property
    def home(self) -> str:
        return self.resolve(os.path.abspath(self._home))

    @cached_property
    def root(self) -> str:
        return project_root(self._cwd, self._home)

    @cached_property
    def guarded(self) -> tuple[str, ...]:
        return tuple(self.resolve(os.path.abspath(folder)) for folder in self._guarded)

    @cached_property
    def branch(self) -> str:
        folder = f"{self.root}/.git"
        if pointer := self.read(folder):  # a worktree or a submodule
            folder = os.path.join(self.root, pointer.removeprefix("gitdir:").strip())
        return (self.read(f"{folder}/HEAD") or "").partition("ref: refs/heads/")[2].strip()

    def resolve(self, path: str) -> str:
        if len(path) > _LONGEST_PATH:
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
                if not real.startswith(("/proc/", "/dev/")) and os.path.islink(real):
                    real = os.path.realpath(real)
            self._resolved[path] = real
        return real

    def exists(self, path: str) -> bool | None:
        if os.path.lexists(path):
            return True
        return False if os.path.isdir(self.root) else None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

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
        return git.changes(self.root, self.home, paths) if os.path.exists(f"{self.root}/.git") else None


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

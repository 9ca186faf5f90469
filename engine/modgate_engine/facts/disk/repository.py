"""What one git repository holds of the files in its working tree."""

import os
import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Generic, Literal, TypeVar

from modgate_engine.facts.disk.folders import is_settled
from modgate_engine.facts.disk.git import Unreadable, ask_git
from modgate_engine.facts.disk.index import Index

T = TypeVar("T")
State = Literal["committed", "staged", "changed", "untracked", "ignored"]
"""`staged` is a file that the index holds as it is, and the last commit does not."""

_MOST_REMEMBERED = 4
_SHA256 = re.compile(r"(?im)^\s*objectformat\s*=\s*sha256")


class _Remembered(Generic[T]):
    """What was read from the latest few repositories, for as long as the files behind it stay the same."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Hashable, T]] = {}

    def get(self, repository: str, files: list[str], read: Callable[[], T]) -> T:
        statuses = [os.stat(path) for path in files if os.path.exists(path)]
        stamp = (*files, *[(status.st_ino, status.st_size, status.st_ctime_ns) for status in statuses])
        known = self._known.get(repository)
        if known and known[0] == stamp:
            return known[1]
        value = read()
        if all(map(is_settled, statuses)):
            others = [item for item in self._known.items() if item[0] != repository]
            self._known = dict([*others[1 - _MOST_REMEMBERED :], (repository, (stamp, value))])
        return value


_indexes = _Remembered[Index]()
_staged = _Remembered[dict[str, str]]()


class Repository:
    """Make one for each call. Its methods take absolute paths, and raise Unreadable."""

    def __init__(self, root: str, home: str) -> None:
        self.root, self._home = root, home
        self._folder = git_folder(root)

    @cached_property
    def index(self) -> Index:
        try:
            return _indexes.get(self._folder, [f"{self._folder}/index"], self._read_index)
        except OSError:
            raise Unreadable from None

    def state(self, path: str, status: os.stat_result) -> State:
        """`untracked` stands for ignored files too, since asking about those starts git."""
        name = self._name(path)
        if (entry := self.index.entry(name)) is None:
            return "untracked"
        if not self.index.matches(entry, path, status):
            return "changed"
        return "staged" if name in self._staged else "committed"

    def is_added(self, path: str) -> bool:
        """Whether a tracked file is missing from the last commit."""
        return self._staged.get(self._name(path)) == "A"

    def tracks_under(self, folder: str) -> bool:
        return folder == self.root or self.index.has_under(self._name(folder))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        given = "".join([f"./{self._name(path)}\0" for path in paths])
        return {self.root + name[1:] for name in self.ask("check-ignore", "--no-index", "-z", "--stdin", given=given)}

    def has_own_commits(self) -> bool:
        """Whether some commit or stash is on no remote."""
        return bool(self.ask("rev-list", "-1", "--all", "--not", "--remotes", "--tags"))

    def strands_commits(self, tips: list[str], dropped_branches: list[str], kept: list[str]) -> bool:
        """Whether `tips` lead to a commit that neither `kept`, a tag nor any other branch leads to."""
        others = [*(f"--exclude={name}" for name in dropped_branches), "--branches", "--remotes", "--tags"]
        return bool(self.ask("rev-list", "-1", *tips, "--not", *kept, *others, "--"))

    def brought_by(self, revision: str) -> list[str]:
        """The paths that a revision has and the index lacks."""
        names = self.ask("diff-index", "--cached", "--name-only", "--no-renames", "--diff-filter=D", "-z", revision)
        return [f"{self.root}/{name}" for name in names]

    def branch(self) -> str:
        return _text(f"{self._folder}/HEAD").partition("ref: refs/heads/")[2]

    def ask(self, *args: str, given: str = "") -> list[str]:
        return ask_git(self.root, self._home, *args, given=given)

    def _name(self, path: str) -> str:
        return path[len(self.root) + 1 :]

    def _read_index(self) -> Index:
        algorithm = "sha256" if _SHA256.search(_text(f"{_common_folder(self._folder)}/config")) else "sha1"
        try:
            with open(f"{self._folder}/index", "rb") as file:
                return Index(file.read(), os.fstat(file.fileno()).st_mtime_ns, algorithm)
        except FileNotFoundError:
            self.ask("rev-parse", "--git-dir")  # A repository with nothing added yet, unless git refuses it.
            return Index(b"", 0, algorithm)

    def _is_index_committed(self) -> bool:
        """Spares git the loading of the index, where it has noted the index's tree, as after a commit or a checkout."""
        try:
            return bool(tree := self.index.tree()) and self.ask("rev-parse", "--verify", "HEAD^{tree}") == [tree]
        except Unreadable:
            return False

    @cached_property
    def _staged(self) -> dict[str, str]:
        """git's letter for each file in which the index differs from the last commit."""
        common = _common_folder(self._folder)
        references = (f"refs/heads/{self.branch()}", "packed-refs", "reftable/tables.list")
        files = [f"{self._folder}/index", f"{self._folder}/HEAD", *(f"{common}/{name}" for name in references)]

        def read() -> dict[str, str]:
            if self._is_index_committed():
                return {}
            parts = self.ask("diff", "--cached", "--name-status", "--no-renames", "--ignore-submodules=all", "-z")
            return dict(zip(parts[1::2], parts[::2], strict=False))

        return _staged.get(self._folder, files, read)


def git_folder(root: str) -> str:
    """In a linked worktree or a submodule, `.git` is a file that names it."""
    pointer = _text(f"{root}/.git").removeprefix("gitdir:").strip()
    return os.path.normpath(os.path.join(root, pointer or ".git"))


def other_worktrees(root: str) -> tuple[str, ...]:
    """The roots of the repository's other working trees, but for those that lie in this one."""
    common = _common_folder(git_folder(root))
    try:
        pointers = [_text(f"{common}/worktrees/{name}/gitdir") for name in os.listdir(f"{common}/worktrees")]
    except OSError:
        return ()
    roots = [os.path.realpath(path.removesuffix("/.git")) for path in (common, *pointers) if path.endswith("/.git")]
    # A worktree that was deleted stays on git's list, and its place may have been put to another use.
    return tuple(other for other in roots if not f"{other}/".startswith(f"{root}/") and os.path.exists(f"{other}/.git"))


def is_same_repository(root: str, other: str) -> bool:
    first, second = (os.path.realpath(_common_folder(git_folder(tree))) for tree in (root, other))
    return first == second


def _common_folder(folder: str) -> str:
    return os.path.normpath(os.path.join(folder, _text(f"{folder}/commondir")))


def _text(path: str) -> str:
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            return os.fsdecode(file.read(65536)).strip()
    except OSError:
        return ""

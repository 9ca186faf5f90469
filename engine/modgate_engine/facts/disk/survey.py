"""Finds what lies at some paths, and what git holds of each file there."""

import os
import stat
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from modgate_engine.facts import limits
from modgate_engine.facts.disk.folders import Listing, list_folder, matching
from modgate_engine.facts.disk.git import Unreadable
from modgate_engine.facts.disk.names import among, is_in_cache, is_in_output
from modgate_engine.facts.disk.repository import Repository, State

_MARKS_OF_BUILT = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
_DEEPEST_HIDDEN_REPOSITORY = 3
_MOST_FOLDERS_SEARCHED = 300


@dataclass(slots=True, eq=False)
class Found:
    """A file, a link or a folder that git does not hold as it is. Outside a repository everything is `untracked`."""

    path: str
    status: os.stat_result
    state: State
    repository: Repository | None
    is_built: bool = False
    """A folder of build output, which is not looked into."""
    is_history: bool = False
    """A part of a repository that has commits of its own."""

    @property
    def is_content(self) -> bool:
        return self.is_built or not stat.S_ISDIR(self.status.st_mode)


@dataclass(slots=True, eq=False)
class Search:
    """One question, and the answer that `Survey.run` fills in."""

    paths: list[str]
    is_pattern: bool = False
    tracked_only: bool = False
    enters_repositories: bool = True
    found: list[Found] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    is_unknown: bool = False
    is_cut_short: bool = False


class Survey:
    """Make one for each call. `short` gives a path in the form that the tables of names match."""

    def __init__(self, home: str, short: Callable[[str], str], status: Callable[[str], os.stat_result | None]) -> None:
        self.home, self._short, self._status = home, short, status
        self._repositories: dict[str, Repository | None] = {"": None, home: None}
        self._deadline = time.monotonic() + limits.SURVEY_SECONDS
        self._room = limits.SURVEYED_FILES
        self._unasked: list[tuple[Search, Found]] = []

    def repository_of(self, folder: str) -> Repository | None:
        """The nearest one at or above a folder. A repository of the home itself tracks settings, and not projects."""
        below = []
        while folder not in self._repositories:
            if os.access(f"{folder}/.git", os.F_OK):
                self._repositories[folder] = Repository(folder, self.home)
            else:
                below.append(folder)
                folder = folder.rpartition("/")[0]
        repository = self._repositories[folder]
        for folder in below:
            self._repositories[folder] = repository
        return repository

    def run(self, searches: Iterable[Search], *, asks_ignored: bool) -> None:
        """Without `asks_ignored`, git is asked only about folders that are named like build output."""
        for search in searches:
            try:
                if search.is_pattern:
                    search.paths = [path for pattern in search.paths for path in matching(pattern, self._enters)]
            except Unreadable:
                search.is_unknown = True
                continue
            self._walk(search, search.paths)
        # git is asked about all files of a round at once. A folder that it does not ignore gives another round.
        while unasked := [pair for pair in self._unasked if asks_ignored or stat.S_ISDIR(pair[1].status.st_mode)]:
            self._unasked = []
            self._ask_ignored(unasked)
            for search, found in unasked:
                if stat.S_ISDIR(found.status.st_mode) and not found.is_built and self._is_named_as_output(found.path):
                    self._settle_output(search, found)

    def _enters(self, folder: str, listing: Listing) -> bool:
        if time.monotonic() > self._deadline:
            raise Unreadable
        is_passed_over = folder in ("/proc", "/sys") or folder.endswith(("/.git", "/node_modules", "/.venv"))
        return not is_passed_over and not listing.has("CACHEDIR.TAG")

    def _walk(self, search: Search, paths: list[str], *, is_history: bool = False) -> None:
        waiting = list(paths)
        try:
            while waiting:
                if time.monotonic() > self._deadline:
                    raise Unreadable
                if self._room <= 0:
                    search.is_cut_short = True
                    return
                path = waiting.pop()
                if (status := self._status(path)) is None:
                    continue
                if is_history:
                    self._add(search, Found(path, status, "untracked", None, is_history=True))
                    waiting += _children(path) if stat.S_ISDIR(status.st_mode) else ()
                elif stat.S_ISDIR(status.st_mode):
                    waiting += self._folder(search, path, status)
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    self._file(search, path, status)
        except (Unreadable, OSError, ValueError):
            search.is_unknown = True

    def _file(self, search: Search, path: str, status: os.stat_result) -> None:
        folder, _, name = path.rpartition("/")
        repository = self.repository_of(folder)
        state = repository.state(path, status) if repository else "untracked"
        if state == "committed":
            search.held.append(path)
        elif name != ".git" and (state != "untracked" or not search.tracked_only):
            self._add(search, Found(path, status, state, repository))

    def _folder(self, search: Search, path: str, status: os.stat_result) -> list[str]:
        """What to look at next."""
        listing = list_folder(path)
        if listing.has("HEAD") and listing.has("objects") and listing.has("refs"):
            self._history(search, path)
            return []
        if listing.has(".git"):
            return _children(path) if search.enters_repositories or path in search.paths else []
        repository = self.repository_of(path.rpartition("/")[0])
        if repository and repository.tracks_under(path):
            return _children(path)
        if search.tracked_only:
            return []
        found = Found(path, status, "untracked", repository)
        short = self._short(path)
        is_a_cache = not repository and is_in_cache(short)
        found.is_built = is_a_cache or among(short, "built") or any(map(listing.has, _MARKS_OF_BUILT))
        self._add(search, found)
        if found.is_built or (repository and self._is_named_as_output(path)):
            return []
        return _children(path)

    def _history(self, search: Search, folder: str) -> None:
        """A repository's own folder, under any name. What its remotes have is not lost with it."""
        root, _, name = folder.rpartition("/")
        if search.tracked_only or not search.enters_repositories:
            return
        if Repository(root if name == ".git" else folder, self.home).has_own_commits():
            self._walk(search, [folder], is_history=True)

    def _add(self, search: Search, found: Found) -> None:
        self._room -= 1
        search.found.append(found)
        if found.state == "untracked" and found.repository:
            self._unasked.append((search, found))

    def _is_named_as_output(self, folder: str) -> bool:
        return is_in_output(self._short(folder))

    def _ask_ignored(self, unasked: list[tuple[Search, Found]]) -> None:
        by_repository = defaultdict(list)
        for search, found in unasked:
            if found.repository:
                by_repository[found.repository].append((search, found))
        for repository, pairs in by_repository.items():
            try:
                ignored = repository.ignored([found.path for _, found in pairs])
            except Unreadable:
                ignored = set()
                for search, _ in pairs:
                    search.is_unknown = True
            for _, found in pairs:
                if found.path in ignored:
                    found.state = "ignored"

    def _settle_output(self, search: Search, found: Found) -> None:
        if found.state == "ignored":
            found.is_built = True
            if search.enters_repositories:
                self._walk(search, list(islice(_repositories_under(found.path), 64)))
        elif not search.is_unknown:
            try:
                self._walk(search, _children(found.path))
            except OSError:
                search.is_unknown = True


def _children(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in list_folder(folder).all()]


def _repositories_under(top: str) -> Iterable[str]:
    """People keep checkouts in ignored folders such as `vendor`. Only the first few levels are searched."""
    waiting = deque([(top, 0)])
    for _ in range(_MOST_FOLDERS_SEARCHED):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        try:
            listing = list_folder(folder)
        except OSError:
            continue
        if listing.has(".git"):
            yield folder
        elif depth < _DEEPEST_HIDDEN_REPOSITORY:
            waiting += [(f"{folder}/{name}", depth + 1) for name in listing.folders]

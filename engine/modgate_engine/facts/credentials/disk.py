"""Where a project keeps credentials. Only a real disk is searched: a described workspace has just its own files."""

import os
import time
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from modgate_engine.facts.disk.git import Unreadable, ask_git, without_filters
from modgate_engine.facts.workspace import DiskWorkspace, StaticWorkspace, Workspace
from modgate_engine.redaction.settings import is_settings_file, secret_values

# A search goes through this many folders, nearest first, so that its cost does not grow with the project.
MOST_FOLDERS = 200
_MOST_ENTRIES = 2000
_MOST_FILES = 100
_NOT_SEARCHED = frozenset(
    {".git", "node_modules", ".venv", "venv", "__pycache__", "site-packages", "vendor", "target", ".cache", ".tox"}
    | {"Library", "fixtures", "testdata", "examples", "locales"}
)
_CLOCK_STEP_NS = 2_000_000_000


class _Listing(NamedTuple):
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


def settings_files(workspace: Workspace, folder: str, most_folders: int = MOST_FOLDERS) -> list[str]:
    """Files such as `.env` at or under a folder."""
    if isinstance(workspace, StaticWorkspace):
        under = (path for path in workspace.files if path.startswith(f"{folder}/"))
        return [path for path in under if is_settings_file(os.path.basename(path))]
    found: list[str] = []
    waiting = deque([folder] if isinstance(workspace, DiskWorkspace) else [])
    for _ in range(most_folders):
        if not waiting:
            break
        listing = _listing(waiting.popleft())
        found += listing.files
        waiting += listing.folders
    return found[:_MOST_FILES]


def known_values(workspace: Workspace, most_folders: int = MOST_FOLDERS) -> frozenset[str]:
    """What the project's settings files hold under secret names. These values are never written anywhere."""
    # An agent that was started in the home has no project to search.
    has_project = not f"{workspace.home}/".startswith(f"{workspace.root.rstrip('/')}/")
    files = settings_files(workspace, workspace.root, most_folders if has_project else 1)
    return frozenset().union(*(_values_in(workspace.read(path) or "") for path in files))


def added_text(workspace: Workspace, folder: str, *arguments: str) -> dict[str, tuple[str, str]]:
    """The lines that `git diff` with these arguments adds to each file and those that it removes, by absolute path."""
    if not isinstance(workspace, DiskWorkspace):
        return {}
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0", "--src-prefix=a/", "--dst-prefix=b/")
    try:
        settings = without_filters(folder, workspace.home)
        output = "\n".join(ask_git(folder, workspace.home, *settings, "diff", *plain, *arguments))
    except Unreadable:
        output = ""
    changed = {}
    for section in f"\n{output}".split("\ndiff --git ")[1:]:
        head, _, hunks = section.partition("\n@@")
        name = head.rpartition("\n+++ ")[2].strip('"\t').removeprefix("b/")
        lines = hunks.split("\n")
        added, removed = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "+-")
        if added:
            changed[os.path.join(workspace.root, name)] = (added, removed)
    return changed


@lru_cache(maxsize=256)
def _values_in(text: str) -> frozenset[str]:
    return frozenset(secret_values(text))


def _listing(folder: str) -> _Listing:
    try:
        changed = os.stat(folder).st_mtime_ns
        # A folder that changed a moment ago may change again before its time moves on.
        is_settled = time.time_ns() - changed > _CLOCK_STEP_NS
        return _remembered(folder, changed) if is_settled else _listed(folder)
    except (OSError, ValueError):
        return _Listing()


@lru_cache(maxsize=4096)
def _remembered(folder: str, _changed: int) -> _Listing:
    return _listed(folder)


def _listed(folder: str) -> _Listing:
    files, folders = [], []
    with os.scandir(folder) as entries:
        for _, entry in zip(range(_MOST_ENTRIES), entries, strict=False):
            if entry.is_dir(follow_symlinks=False):
                folders += [] if entry.name in _NOT_SEARCHED else [entry.path]
            elif is_settings_file(entry.name):
                files.append(entry.path)
    return _Listing(tuple(sorted(files)), tuple(sorted(folders)[:MOST_FOLDERS]))

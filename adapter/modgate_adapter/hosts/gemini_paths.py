"""Gemini CLI mends a path after its hooks have seen it. This finds the file that a tool will really open."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from urllib.parse import unquote

from modgate_engine.events import Event, Meaning

SEARCHED_FOLDERS = 50
"""As many as Gemini CLI looks through for a file that is not where the model said."""


def with_real_path(event: Event) -> Meaning:
    given = dict(event.input)
    for key in ("file_path", "path"):
        if isinstance(path := given.get(key), str) and path:
            given[key] = _decoded(_without_mention(path.replace("\0", ""), event.cwd))
    if event.tool == "Edit" and given.get("old_string") and isinstance(path := given.get("file_path"), str):
        given["file_path"] = _found(path, event.cwd)
    if event.tool == "Grep":
        given["output_mode"] = "files_with_matches" if given.get("names_only") is True else "content"
    return Meaning(event.tool, given)


def _without_mention(path: str, cwd: str) -> str:
    """A leading `@` is dropped, unless the project really has something of that name."""
    first = path.partition("/")[0]
    is_literal = os.path.lexists(os.path.join(cwd, path if first == "@" else first))
    return path[1:].lstrip("/\\") or path if path.startswith("@") and not is_literal else path


def _decoded(path: str) -> str:
    """Percent escapes are decoded only if all of them are well formed."""
    path = re.sub(r"^file://(?:localhost)?(?=/)", "", path)
    if not re.search(r"%(?![0-9A-Fa-f]{2})", path):
        with contextlib.suppress(UnicodeDecodeError):
            return unquote(path, errors="strict").replace("\0", "")
    return path


def _found(path: str, cwd: str) -> str:
    """An edit of a file that is not there goes to the one file nearby whose path ends that way."""
    if os.path.isabs(path) or os.path.lexists(os.path.join(cwd, path)):
        return path
    matches = [found for found in _files(cwd, os.path.basename(path)) if found.endswith(path)]
    return matches[0] if len(matches) == 1 else path


def _files(root: str, name: str) -> Iterator[str]:
    folders = deque([root])
    for _ in range(SEARCHED_FOLDERS):
        if not folders:
            return
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False) and entry.name not in (".git", "node_modules"):
                    folders.append(entry.path)
                elif entry.name == name:
                    yield entry.path

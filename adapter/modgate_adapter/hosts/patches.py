"""The files that a patch in the `apply_patch` format touches."""

import os
import re

from modgate_engine.events import Access

# Looser than any host's parser, since a header that we miss is a write that no rule sees.
_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to):(.+)", re.DOTALL)
_IN_SHELL = re.compile(r"""(?:\bcd\s+(?:"([^"\n]*)"|'([^'\n]*)'|([^\s;&]+))\s*&&\s*)?\bapply_?patch\b""")

Paths = tuple[tuple[str, Access], ...]


def patch_paths(patch: str) -> Paths:
    paths: list[tuple[str, Access]] = []
    for verb, path in _headers(patch):
        if verb == "Move to" and paths:
            # The old file's text lives on under the new name.
            paths.append((paths[-1][0], "read"))
        paths.append((path, "delete" if verb == "Delete File" else "write"))
    return tuple(dict.fromkeys(paths))


def only_adds(patch: str) -> bool:
    return all(verb == "Add File" for verb, _ in _headers(patch))


def shell_patch_paths(command: str) -> Paths:
    """Codex also applies a patch that a shell command hands to `apply_patch`."""
    if "*** Begin Patch" not in command or not (found := _IN_SHELL.search(command)):
        return ()
    folder = next(filter(None, found.groups()), "")
    return tuple((os.path.join(folder, path), access) for path, access in patch_paths(command))


def _headers(patch: str) -> list[tuple[str, str]]:
    matches = (_HEADER.match(line.strip()) for line in patch.split("\n"))
    return [(found[1], found[2].strip()) for found in matches if found]

"""Where a path lies, and what git knows of it."""

import os
import re
from bisect import bisect_left
from collections.abc import Mapping
from fnmatch import fnmatchcase

from modgate_engine.facts.model import File
from modgate_engine.facts.workspace import DiskWorkspace, Workspace

_TEMPORARY = ("/tmp/", "/var/tmp/", "/dev/shm/", "/var/folders/")
_MACOS_PRIVATE = re.compile(r"^/private(?=/(?:etc|var|tmp)\b)")
_OTHER_HOME = re.compile(r"^/(?:root|(?:home|(?:(?:mnt/|cygdrive/)?[a-z]/)?Users)/[^/]+)(?=/|$)")
_WORST_FIRST = ("changed", "untracked")


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder == "/" else f"{folder}/")


def zone(file: File, workspace: Workspace) -> str:
    return zone_of(file.path, workspace, is_local=file.place == "local")


def zone_of(path: str, workspace: Workspace, *, is_local: bool = True) -> str:
    if not path.startswith("/"):
        return "unknown"
    if is_local:
        if path.startswith(workspace.guarded) and any(within(path, folder) for folder in workspace.guarded):
            return "guarded"
        if _working_tree(path, workspace):
            return "project"
    if _in_home(path, workspace):
        return "home"
    return "temp" if f"{path.removeprefix('/private')}/".startswith(_TEMPORARY) else "system"


def short(path: str, workspace: Workspace) -> str:
    """The form that tables match: `./` in the project, `~/` in anyone's home, in lower case, ending in `/`."""
    if root := _working_tree(path, workspace):
        path = f".{path[len(root) :]}"
    elif _in_home(path, workspace):
        path = f"~{path[len(workspace.home) :]}"
    else:
        path = _OTHER_HOME.sub("~", _MACOS_PRIVATE.sub("", path))
    return f"{path.lower().rstrip('/')}/"


def _working_tree(path: str, workspace: Workspace) -> str:
    """The project's root, or that of another of its worktrees, if the path lies there."""
    root = workspace.root
    if not f"{path}/".startswith(f"{root}/"):
        others = workspace.worktrees if isinstance(workspace, DiskWorkspace) else ()
        root = next((other for other in others if within(path, other)), "")
    # An agent started in the home or above it has no project to be free in.
    return "" if f"{workspace.home}/".startswith(f"{root}/") or root == "/" else root


def _in_home(path: str, workspace: Workspace) -> bool:
    return within(path, workspace.home) and workspace.home != "/"


def holds(file: File, workspace: Workspace) -> list[str]:
    """Which of the home, the project and modgate's folders lie at or under the path."""
    if file.extent == "one" and file.how != "move":
        return []
    folders = [("home", workspace.home)]
    if file.place == "local":
        folders += [("project", workspace.root), *(("guarded", folder) for folder in workspace.guarded)]
    if file.extent != "some":
        return list(dict.fromkeys(name for name, folder in folders if within(folder, file.path)))
    depth = file.path.count("/") + 1
    return list(
        dict.fromkeys(name for name, folder in folders if fnmatchcase("/".join(folder.split("/")[:depth]), file.path))
    )


def states(zones: Mapping[File, str], workspace: Workspace, surveyed: Mapping[File, str]) -> dict[File, str]:
    """What is at each path that is deleted or overwritten. `surveyed` has git's states, as far as they were read."""
    found: dict[File, str] = {}
    asked = []
    for file, its_zone in zones.items():
        if file.access == "read" or file.how in ("append", "edit", "create", "mode", "link"):
            continue
        if file.place != "local" or not file.known:
            found[file] = "unknown"
            continue
        exists = workspace.exists(_fixed_part(file))
        if file.fresh or exists is False:
            found[file] = "missing"
        elif its_zone == "project" and (file.access == "delete" or file.how == "empty"):
            if isinstance(workspace, DiskWorkspace):
                found[file] = surveyed.get(file, "committed" if "/.git/" in file.path else "unknown")
            else:
                asked.append(file)
        else:
            found[file] = "present" if exists else "unknown"
    if asked:
        changes = workspace.changes(sorted({_fixed_part(file) for file in asked}))
        ordered = sorted(changes or ())
        found |= {file: "unknown" if changes is None else _git_state(file, changes, ordered) for file in asked}
    return found


def _fixed_part(file: File) -> str:
    if file.extent != "some":
        return file.path
    first = min(index for wildcard in "*?[" if (index := file.path.find(wildcard)) >= 0)
    return os.path.dirname(file.path[:first])


def _git_state(file: File, changes: Mapping[str, str], ordered: list[str]) -> str:
    folder = above = _fixed_part(file)
    while above != "/":
        if above in changes and (file.extent != "some" or changes[above] == "ignored"):
            return changes[above]
        above = os.path.dirname(above)
    beneath = ordered[bisect_left(ordered, f"{folder}/") : bisect_left(ordered, f"{folder}0")]  # "0" follows "/"
    if file.extent == "some":
        anywhere = "/**/" in file.path
        pattern = file.path.replace("/**/", "*/")
        beneath = [
            path
            for path in beneath
            if fnmatchcase(path if anywhere else "/".join(path.split("/")[: pattern.count("/") + 1]), pattern)
            or (anywhere and fnmatchcase(path, f"{pattern}/*"))
        ]
    kinds = {changes[path] for path in beneath}
    return next((kind for kind in _WORST_FIRST if kind in kinds), "committed")

"""Runs git so that it changes nothing, reaches no network, and starts no program that a repository names."""

import os
import subprocess
from typing import Literal

Change = Literal["changed", "untracked", "ignored"]

TIMEOUT_SECONDS = 1.5

_MOST_PATHSPECS = 100
_CHANGES: dict[str, Change] = {"??": "untracked", "!!": "ignored"}
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")


class Unreadable(Exception):
    """The disk or git gave no answer, or none in time."""


def ask_git(root: str, home: str, *args: str, given: str = "") -> list[str]:
    """The parts of the output, which end in NUL with `-z` and in a line break otherwise.

    A command that reads working files would run the repository's filters: put `without_filters` before it.
    """
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": home,
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_ALLOW_PROTOCOL": "none",  # a partial clone must not fetch
    }
    try:
        done = subprocess.run(
            ["git", "-C", root, *_SETTINGS, *args],
            env=environment,
            input=os.fsencode(given),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        raise Unreadable from None
    nothing_matched = done.returncode == 1 and args[0] == "check-ignore" and not done.stderr
    if done.returncode and not nothing_matched:
        raise Unreadable
    return os.fsdecode(done.stdout).split("\0" if "-z" in args else "\n")[:-1]


def without_filters(root: str, home: str) -> list[str]:
    keys = [key for key in ask_git(root, home, "config", "-z", "--name-only", "--list") if key.startswith("filter.")]
    if any("=" in key for key in keys):  # `-c` could not name it.
        raise Unreadable
    return [word for key in keys for word in ("-c", f"{key}={'false' if key.endswith('.required') else ''}")]


def changes(root: str, home: str, paths: list[str]) -> dict[str, Change] | None:
    """What `git status` says at or under `paths`, by absolute path. None if git cannot say."""
    try:
        entries = ask_git(
            root,
            home,
            *(*without_filters(root, home), "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames"),
            *("--ignore-submodules=all", "--ignored=matching", "--untracked-files=all", "--"),
            *(paths if len(paths) <= _MOST_PATHSPECS else []),
        )
    except Unreadable:
        return None
    return {
        os.path.join(root, entry[3:].rstrip("/")): _CHANGES.get(entry[:2], "changed")
        for entry in entries
        if "D" not in entry[:2]
    }

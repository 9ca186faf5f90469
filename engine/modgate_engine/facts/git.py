"""The one question that is put to git: which files could not be brought back."""

import os
import subprocess
from typing import Literal

Change = Literal["changed", "untracked", "ignored"]

_TIMEOUT_SECONDS = 1.5
_MOST_PATHSPECS = 100
_CHANGES: dict[str, Change] = {"??": "untracked", "!!": "ignored"}


def changes(root: str, home: str, paths: list[str]) -> dict[str, Change] | None:
    """What differs from the last commit at or under `paths`, by absolute path. None if git cannot say."""
    pathspecs = paths if len(paths) <= _MOST_PATHSPECS else []
    try:
        # A repository's config can name programs: a file monitor, hooks and content filters. None may run.
        settings = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}
        for key in _git(root, home, {}, "config", "-z", "--name-only", "--list"):
            if key.startswith("filter."):
                settings[key] = "false" if key.endswith(".required") else ""
        entries = _git(
            root,
            home,
            settings,
            *("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"),
            *("--ignored=matching", "--untracked-files=all", "--", *pathspecs),
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return {
        os.path.join(root, entry[3:].rstrip("/")): _CHANGES.get(entry[:2], "changed")
        for entry in entries
        if "D" not in entry[:2]
    }


def _git(root: str, home: str, settings: dict[str, str], *args: str) -> list[str]:
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": home,
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_ALLOW_PROTOCOL": "none",  # a partial clone must not fetch
        "GIT_CONFIG_COUNT": str(len(settings)),
    }
    for number, (key, value) in enumerate(settings.items()):
        environment[f"GIT_CONFIG_KEY_{number}"] = key
        environment[f"GIT_CONFIG_VALUE_{number}"] = value
    done = subprocess.run(
        ["git", "-C", root, *args],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_TIMEOUT_SECONDS,
        check=True,
    )
    return os.fsdecode(done.stdout).split("\0")[:-1]

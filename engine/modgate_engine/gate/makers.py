"""Which of a call's commands made an entry of its facts. No I/O.

An entry belongs to the commands that it names as its maker. Among several of one name, it belongs to those whose
words mention it. When commands inside and outside a scope could both have made an entry, it lies outside.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

Entry = Mapping[str, Any]

_REDIRECTED = ("replace", "append", "empty")
_GIT_STAYS_HERE = frozenset(
    {"add", "branch", "checkout", "commit", "diff", "log", "merge", "mv", "rebase", "reset", "restore", "rev-parse"}
    | {"rm", "show", "stash", "status", "switch", "tag"}
)
_GIT_NEVER_MAKES = {"endpoints": _GIT_STAYS_HERE, "pushes": _GIT_STAYS_HERE | {"fetch", "pull"}}


class Makers:
    """A call's commands, parted into those inside a scope, with all that they start, and the others."""

    def __init__(self, commands: Sequence[Entry], picked: Sequence[bool]) -> None:
        rivals = {command["name"] for command, is_picked in zip(commands, picked, strict=True) if not is_picked}
        self._programs = {command["name"] for command in commands}
        launchers = self._programs - rivals
        self.holds = [
            is_picked or not launchers.isdisjoint(command["via"])
            for command, is_picked in zip(commands, picked, strict=True)
        ]
        self.inside = [command for command, held in zip(commands, self.holds, strict=True) if held]
        self._outside = [command for command, held in zip(commands, self.holds, strict=True) if not held]
        self._words: dict[tuple[str, str], list[str | None]] = {}

    def made(self, kind: str, entry: Entry) -> bool:
        """Whether only commands inside the scope can have made an entry of the list `kind`."""
        ours, theirs = self._words_about(kind, entry)
        if ours is None:
            return not self._outside and not (self.inside and _may_be_redirection(entry))
        if theirs is None and not _may_be_redirection(entry):
            return True
        mention = _mention(entry)
        return bool(mention) and mention in ours and mention not in (theirs or "")

    def is_rivalled(self, path: Entry) -> bool:
        """Whether a command outside the scope may be what touches this path."""
        ours, theirs = self._words_about("paths", path)
        if theirs is None or ours is None:
            return theirs is not None
        return _may_be_redirection(path) or path["name"] in re.split(r"[\s/@=]", theirs)

    def _words_about(self, kind: str, entry: Entry) -> list[str | None]:
        """The arguments of the commands that may have made it, inside and outside. None where there is no such one."""
        maker = entry.get("by") or entry.get("client") or ""
        key = (kind, maker if maker in self._programs else "")
        if key not in self._words:
            sides = (
                [" ".join(command["args"]).lower() for command in side if _may_make(command, *key)]
                for side in (self.inside, self._outside)
            )
            self._words[key] = ["\n".join(side) if side else None for side in sides]
        return self._words[key]


def is_named(words: Sequence[str], kind: str, entry: Entry) -> bool:
    """Whether one of a pattern's words, in lower case, names this path, package, host or branch."""
    if kind == "paths":
        return any(fnmatchcase(entry["path"].lower(), f"*/{_path_end(word)}") for word in words)
    if kind == "packages":
        return any(fnmatchcase(entry["name"], re.split(r"(?<=.)[@=<>~\[]", word)[0]) for word in words)
    if kind in ("urls", "endpoints"):
        return any(
            fnmatchcase(entry["host"], re.split("[/:]", re.sub(r"^\w+://|^[^/]*@", "", word))[0]) for word in words
        )
    return kind == "pushes" and any(fnmatchcase(entry["branch"].lower(), word.rpartition(":")[2]) for word in words)


def _path_end(word: str) -> str:
    return re.sub(r"^(~?/|\.\./)+", "", posixpath.normpath(word))


def _may_make(command: Entry, kind: str, maker: str) -> bool:
    if command["name"] == "git" and command["operands"] and command["operands"][0] in _GIT_NEVER_MAKES.get(kind, ()):
        return False
    return not maker or command["name"] == maker


def _mention(entry: Entry) -> str:
    """What a command that made this entry would be expected to say."""
    if entry.get("source") == "request":
        return str(entry["by"].partition(" ")[2].lower())
    fields = ("verb",) if "source" in entry else ("name", "host", "branch", "text", "target")
    return next((str(entry[field]).lower() for field in fields if entry.get(field)), "")


def _may_be_redirection(entry: Entry) -> bool:
    return bool(entry.get("direct")) and entry.get("how") in _REDIRECTED

"""Which files under a folder a program would take, going by its flags and by what git ignores."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from modgate_engine.facts.model import Command, File
from modgate_engine.facts.trace import Trace

_HEED_GIT = ("rg", "ag", "Grep")
_SHOW_HIDDEN = frozenset({"--hidden", "-.", "-uu", "-uuu"})
_SHOW_IGNORED = frozenset({"-u", "-uu", "-uuu", "--unrestricted", "--no-ignore", "--no-ignore-vcs"})
_EXCLUDING = frozenset({"--exclude", "--exclude-dir", "--ignore", "--ignore-dir"})
_UNKNOWN_FILTERS = frozenset({"--exclude-from", "--filter", "--files-from", "--exclude-vcs-ignores", "--type", "-X"})
_BRACES = re.compile(r"(.*)\{(.*)\}(.*)")


@dataclass(frozen=True)
class Selection:
    folder: str
    pattern: str = ""
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    hidden: bool = True
    hidden_at_top: bool = True
    """False for `folder/*`, since the shell leaves names with a leading dot out."""
    ignored: bool = True

    def takes(self, path: str, trace: Trace) -> bool:
        parts = path[len(self.folder) :].strip("/").split("/")
        if self.pattern and not _fits(path, self.pattern):
            return False
        if any(_names(parts, pattern) for pattern in self.excluded):
            return False
        if self.included:
            return any(_names(parts[-1:], pattern.rpartition("/")[2]) for pattern in self.included)
        if any(part.startswith(".") for part in (parts[: not self.hidden_at_top] if self.hidden else parts)):
            return False
        return self.ignored or not is_ignored(path, trace)


def selection_of(file: File, trace: Trace) -> Selection | None:
    """None if the program is given a filter that cannot be followed here."""
    folder, pattern = file.path, ""
    if file.extent == "some":
        folder, pattern = os.path.dirname(re.split(r"[*?\[]", file.path)[0]), file.path
    commands = [command for command in trace.commands if command.name == file.by]
    words = {word for command in commands for word in (*command.args, *(flag.name for flag in command.flags))}
    if _UNKNOWN_FILTERS & words:
        return None
    globs = _values(commands, {"--glob", "--iglob", "--include"})
    excluded = [*_values(commands, _EXCLUDING), *(glob[1:] for glob in globs if glob.startswith("!"))]
    if file.by == "zip":
        excluded += [word for command in commands if "-x" in command.args for word in _after(command.args, "-x")]
    return Selection(
        folder,
        pattern,
        included=tuple(glob for glob in globs if not glob.startswith("!")),
        excluded=tuple(excluded),
        hidden=file.by not in ("rg", "ag") or bool(_SHOW_HIDDEN & words),
        hidden_at_top=any(command.name == "find" for command in trace.commands)
        or not any(word.rpartition("/")[2] == "*" and "/**/" not in word for word in words),
        ignored=file.by not in _HEED_GIT or bool(_SHOW_IGNORED & words) or bool(pattern),
    )


def is_ignored(path: str, trace: Trace) -> bool:
    """Whether git ignores a path in the project, with what this same call has added to the ignore files."""
    from pathspec import GitIgnoreSpec  # Few calls need it.

    workspace = trace.workspace
    lists = [(workspace.root, f"{workspace.home}/.config/git/ignore")]
    lists += [(workspace.root, f"{workspace.root}/.git/info/exclude")]
    folder = workspace.root
    for name in os.path.relpath(path, workspace.root).split("/"):
        lists.append((folder, f"{folder}/.gitignore"))
        folder = f"{folder}/{name}"
    verdict = False
    for folder, rules in lists:
        written = trace.written.get(rules)
        text = written.text if written and written.known else workspace.read(rules) or ""
        lines = [*text.splitlines(), *(written.text.splitlines() if written else ())]
        try:
            included = GitIgnoreSpec.from_lines(lines).check_file(os.path.relpath(path, folder)).include
        except ValueError:  # A pattern that git would skip.
            continue
        verdict = verdict if included is None else included
    return verdict


def _after(args: list[str], flag: str) -> list[str]:
    return args[args.index(flag) + 1 :]


def _values(commands: list[Command], names: frozenset[str] | set[str]) -> list[str]:
    values = [flag.value for command in commands for flag in command.flags if flag.name in names and flag.value]
    # Without a row for the program, a flag's value is only the word after it.
    values += [_after(command.args, name)[0] for command in commands for name in names if name in command.args[:-1]]
    return values


def _alternatives(pattern: str) -> list[str]:
    braces = _BRACES.fullmatch(pattern)
    return [braces[1] + option + braces[3] for option in braces[2].split(",")] if braces else [pattern]


def _names(parts: list[str], pattern: str) -> bool:
    """Whether a pattern names the file, one of its folders, or its path from the top."""
    patterns = _alternatives(pattern.removeprefix("./").removeprefix("**/").strip("/"))
    return any(fnmatchcase(name, each) for name in (*parts, "/".join(parts)) for each in patterns)


def _fits(path: str, pattern: str) -> bool:
    if "/**/" in pattern:
        return any(fnmatchcase(path, each.replace("/**/", "*/")) for each in _alternatives(pattern))
    parts, wanted = path.split("/"), pattern.split("/")
    return len(parts) == len(wanted) and all(
        fnmatchcase(part, each) and (each.startswith(".") or not part.startswith("."))
        for part, each in zip(parts, wanted, strict=True)
    )

"""Credentials in the files that `git add` and `git commit` would take without naming them."""

import os
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from modgate_engine.facts.credentials.disk import added_text, settings_files
from modgate_engine.facts.credentials.selection import is_ignored
from modgate_engine.facts.model import Command, Credential
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction.masking import credentials_in
from modgate_engine.redaction.settings import is_settings_file, lines_of

_MOST_FILES = 300
_MOST_COMMANDS = 4
_KEY_STORES = (".p12", ".pfx", ".jks", ".kdbx", ".ppk")
_EXCLUDES = (":!", ":^", ":(exclude)")


def credentials_committed(trace: Trace, known: Collection[str]) -> Iterator[Credential]:
    commands = [command for command in trace.commands if command.name == "git" and command.place == "local"]
    taking = [command for command in commands if _verb(command) in ("add", "stage", "commit")]
    for command in taking[:_MOST_COMMANDS]:
        if _flags(command) & {"--dry-run", "--help", "--patch", "-p", "--interactive", "-N", "--intent-to-add"}:
            continue
        if not f"{command.folder}/".startswith(f"{trace.workspace.root}/"):
            continue
        left_out = [
            *(
                _path(command, word.removeprefix(mark))
                for word in _paths(command)
                for mark in _EXCLUDES
                if mark in word
            ),
            *(_path(other, word) for other in commands if _unstages(other) for word in _paths(other)),
        ]
        for path, (added, removed) in _taken(command, trace).items():
            if not _among(path, left_out) and (kind := _kind_in(path, added, removed, known)):
                yield Credential(kind, "commit", path)


def _taken(command: Command, trace: Trace) -> dict[str, tuple[str, str]]:
    """The text that each file would gain in the repository, and the text that it would lose."""
    workspace, flags = trace.workspace, _flags(command)
    wanted = [_path(command, word) for word in _paths(command) if not word.startswith(_EXCLUDES)]
    if _verb(command) == "commit" and not wanted and not flags & {"-a", "--all"}:
        return added_text(workspace, command.folder, "--cached")
    wanted = [workspace.root if path.endswith("/:") else path for path in wanted] or [workspace.root]
    since = ["HEAD"] if _verb(command) == "commit" else []
    taken = {path: text for path, text in added_text(workspace, command.folder, *since).items() if _among(path, wanted)}
    if _verb(command) != "commit" and not flags & {"-u", "--update"}:
        new = [path for path in _new_files(wanted, "--force" in flags, trace) if _among(path, wanted)]
        new.sort(key=lambda path: not is_settings_file(os.path.basename(path)))
        taken |= {path: (workspace.read(path) or "", "") for path in new[:_MOST_FILES]}
    return taken


def _new_files(wanted: list[str], forced: bool, trace: Trace) -> list[str]:
    workspace = trace.workspace
    has_patterns = any(wildcard in path for path in wanted for wildcard in "*?[")
    changes = workspace.changes([workspace.root] if has_patterns else wanted)
    if changes is None:  # The repository may be made by this same call.
        return [path for path in settings_files(workspace, workspace.root) if forced or not is_ignored(path, trace)]
    new = [path for path, state in changes.items() if state == "untracked" or (forced and state == "ignored")]
    if not forced and any(path.endswith(("/.gitignore", "/info/exclude")) for path in trace.written):
        return [path for path in new[:_MOST_FILES] if not is_ignored(path, trace)]
    return new


def _kind_in(path: str, added: str, removed: str, known: Collection[str]) -> str:
    if kinds := [kind for kind, value in credentials_in(added, known) if value not in removed]:
        return kinds[0]
    if is_settings_file(os.path.basename(path)) and not removed and any(line.is_secret for line in lines_of(added)):
        return "assigned-secret"
    return "key-store" if path.endswith(_KEY_STORES) else ""


def _verb(command: Command) -> str:
    return command.args[command.operands[0]] if command.operands else ""


def _flags(command: Command) -> set[str]:
    return {flag.name for flag in command.flags}


def _paths(command: Command) -> list[str]:
    return [command.args[position] for position in command.operands[1:]]


def _path(command: Command, word: str) -> str:
    return os.path.normpath(os.path.join(command.folder, word))


def _unstages(command: Command) -> bool:
    return _verb(command) == "reset" or bool(_flags(command) & {"--cached", "--staged"} and _verb(command) != "diff")


def _among(path: str, pathspecs: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{each}/") or fnmatchcase(path, each) for each in pathspecs)

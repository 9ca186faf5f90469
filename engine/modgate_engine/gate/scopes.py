"""Which of a call's facts lie within the scope of an exception. Facts are lists of entries. No I/O."""

import hashlib
import json
import posixpath
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from pathspec import GitIgnoreSpec

from modgate_engine.controls.commands import CommandPattern
from modgate_engine.decisions import Decision, ExceptionScope
from modgate_engine.facts.plain import plain
from modgate_engine.gate.makers import Entry, Makers, is_named

Place = tuple[str, int]
"""The name of a list of facts, and a position in it."""


def entries(facts: Mapping[str, Any]) -> Iterator[tuple[Place, Entry]]:
    for name, value in facts.items():
        if isinstance(value, list):
            yield from (((name, at), entry) for at, entry in enumerate(value) if isinstance(entry, Mapping))


def scope_of_call(decision: Decision, summary: str) -> ExceptionScope:
    """The scope that covers this call again, in its project, in any session and on any branch."""
    facts = decision.facts or {}
    deeds = [*map(_command_digest, facts["commands"]), *(_path_digest(path) for path in _own_paths(facts))]
    deeds += [_command_digest(one, one["folder"]) for one in facts["commands"] if not one["folder"].startswith("./")]
    # Facts give only the outline of a query, of inline code, and of what other tools are told.
    outlined = facts["queries"] or facts["unresolved"] or facts["mcp"]["server"] or not deeds
    from_input = "<<" in str(decision.input.get("command"))
    return ExceptionScope(
        project=facts["project"],
        mod=facts["mod"]["name"],
        deeds=tuple(sorted(set(deeds))),
        call=_call_digest(decision) if outlined or from_input else "",
        summary=summary[:300],
    )


def repeats(decision: Decision) -> str:
    """A digest that is the same for all the stops that one `allow --always` would end."""
    return _digest(decision.stopped_by, vars(scope_of_call(decision, "")))


def within(scope: ExceptionScope, decision: Decision) -> set[Place] | None:
    """The entries that the scope covers. None if the scope is not about this call at all."""
    facts = decision.facts or {}
    if scope.mod != facts["mod"]["name"] and (scope.mod or scope.deeds or scope.call):
        return None
    if scope.call and scope.call != _call_digest(decision):
        return None
    if scope.project and not any(_is_under(facts[name], plain(scope.project)) for name in ("project", "cwd")):
        return None
    makers = Makers(facts["commands"], [_picks(scope, command, facts) for command in facts["commands"]])
    if not makers.inside and (scope.command or (scope.deeds and not _is_same_tool_call(scope, facts))):
        return None
    if scope.deeds and _runs_something_new(scope, makers, facts):
        return None
    inside = {place for place, entry in entries(facts) if _covers(scope, makers, place, entry, facts)}
    is_about_parts = scope.path or scope.command or scope.variable or scope.host or (scope.deeds and not scope.call)
    return None if is_about_parts and not inside else inside


def is_script(path: Entry) -> bool:
    """Whether a program reads this file for its own instructions, and passes it on to nobody."""
    return bool(path["access"] == "read" and path["by"] and path["known"] and {*path["to"]} <= {"execute"})


def _picks(scope: ExceptionScope, command: Entry, facts: Mapping[str, Any]) -> bool:
    if scope.deeds and _command_digest(command) not in scope.deeds:
        return False
    if scope.command and not _pattern(scope.command).matches(command):
        return False
    if not scope.project or command["folder"].startswith(_short_prefix(plain(scope.project), facts["project"])):
        return True
    # A command that was itself allowed outside the project stays allowed in that one folder.
    return _command_digest(command, command["folder"]) in scope.deeds


def _is_same_tool_call(scope: ExceptionScope, facts: Mapping[str, Any]) -> bool:
    """For a call that runs no allowed command, such as a file tool's: whether it touches exactly the allowed files."""
    return bool(scope.call) or (not facts["commands"] and {*map(_path_digest, facts["paths"])} == {*scope.deeds})


def _runs_something_new(scope: ExceptionScope, makers: Makers, facts: Mapping[str, Any]) -> bool:
    """Whether an allowed command now starts another program or reads another script than it did."""
    scripts = [path for path in facts["paths"] if is_script(path) and makers.made("paths", path)]
    return not {*map(_command_digest, makers.inside), *map(_path_digest, scripts)} <= {*scope.deeds}


def _covers(scope: ExceptionScope, makers: Makers, place: Place, entry: Entry, facts: Mapping[str, Any]) -> bool:
    name, position = place
    is_path = name != "urls" and bool(entry.get("path"))
    if scope.deeds and "network" in entry.get("to", ()) and not _sends_only_as_allowed(makers, facts):
        return False
    if scope.deeds and name == "paths" and entry["by"] != "git":
        return _path_digest(entry) in scope.deeds and not makers.is_rivalled(entry)
    if scope.command and _is_extra_operand(scope.command, name, entry, facts):
        return False
    if scope.path or scope.variable or scope.host:
        fits = (
            (is_path and scope.path and _fits_glob(scope.path, entry, facts["project"]))
            or (name == "credentials" and scope.path and _is_written_within(scope.path, entry, facts))
            or (name == "env" and entry["name"] == scope.variable)
            or (scope.host and fnmatchcase(entry.get("host", ""), scope.host))
        )
        return bool(fits) and (not scope.command or makers.made(name, entry))
    if name == "commands":
        return makers.holds[position]
    if is_path and scope.project and not (scope.command or scope.deeds):
        return entry.get("zone") == "temp" or _is_under(entry["path"], plain(scope.project))
    return makers.made(name, entry)


def _sends_only_as_allowed(makers: Makers, facts: Mapping[str, Any]) -> bool:
    """Leave to send a file to one address is no leave to pipe it to another."""
    return all(makers.made("endpoints", endpoint) for endpoint in facts.get("endpoints", facts["urls"]))


def _is_extra_operand(pattern: str, kind: str, entry: Entry, facts: Mapping[str, Any]) -> bool:
    """`rm -rf build src` fits the pattern `rm -rf build`. But a pattern that names paths covers only those.

    The same goes for packages, hosts and branches.
    """
    words = [word.strip("'\"") for word in pattern.lower().split()[1:] if not word.startswith("-")]
    if kind == "paths":  # The facts give `data/*` as the folder `data`.
        words += [word.removesuffix("/*") for word in words]
    if not entry.get("direct", True) or is_named(words, kind, entry):
        return False
    return any(is_named(words, kind, other) and not (kind == "paths" and is_script(other)) for other in facts[kind])


def _is_written_within(glob: str, credential: Entry, facts: Mapping[str, Any]) -> bool:
    files = [path for path in facts["paths"] if path["short"] == credential["copy"]]
    return bool(files) and all(_fits_glob(glob, path, facts["project"]) for path in files)


def _fits_glob(glob: str, entry: Entry, project: str) -> bool:
    path = entry["path"]
    if not entry.get("known", True) or not (glob.startswith("/") or _is_under(path, project)):
        return False
    relative = path.lstrip("/") if glob.startswith("/") else posixpath.relpath(path, project)
    may_be_folder = entry.get("extent") == "tree" or entry.get("how") == "restore"
    return (may_be_folder and _glob(glob).match_file(f"{relative}/*")) or _glob(glob).match_file(relative)


def _own_paths(facts: Mapping[str, Any]) -> list[Entry]:
    """The files that git touches depend on the day's work, and not on the command."""
    return [path for path in facts["paths"] if path["by"] != "git"]


def _short_prefix(folder: str, project: str) -> str:
    return "./" if _is_under(project, folder) else f"./{posixpath.relpath(folder, project).lower()}/"


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _command_digest(command: Entry, folder: str = "") -> str:
    return _digest(command["name"], command["args"], command["env"], command["place"], folder)


def _path_digest(path: Entry) -> str:
    return _digest(path["path"], path["access"], path["place"])


def _call_digest(decision: Decision) -> str:
    tool = (decision.facts or {})["tool"]
    # A model words a command's description, and its question about a page, anew on each try.
    essence = {"Bash": "command", "WebFetch": "url"}.get(tool)
    return _digest(tool, decision.input.get(essence) if essence else decision.input)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


@cache
def _glob(glob: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([glob])


_pattern = cache(CommandPattern.parse)

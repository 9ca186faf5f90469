"""Reads each tool's input. File, web and MCP tools give the same kinds of facts as a shell command."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from modgate_engine.errors import InputError
from modgate_engine.events import Access, Event
from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.model import How, Value, Variable, well_formed
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.sql import read_statements
from modgate_engine.facts.trace import Scope

FILE_TEXT_KEY = re.compile(r"(?i)(?:old|new|file)[_-]?(?:text|string|str|source|contents?)|contents?|patch|diff")
CONTENT_KEY = re.compile(rf"{FILE_TEXT_KEY.pattern}|prompt|body")

_ADDRESS = re.compile(r"\b(?:https?|file)://[^\s\"'<>]+")
_PATH_KEY = re.compile(r"(?i)(?:path|file|filename|dir|directory|source|destination)s?$")
_DELETING = re.compile(r"delete|remove|unlink|trash")
_WRITING = re.compile(r"write|edit|create|update|append|move|rename|save|replace|patch")


def read_event(event: Event, scope: Scope) -> None:
    if not isinstance(event.input, Mapping):
        raise InputError(f"The tool's input must be an object, not {_kind_of(event.input)}.")
    for path, access in event.paths:
        _file(scope, event.tool, well_formed(path), access, "edit" if access == "write" else "")
    if event.kind == "prompt":
        scope.trace.texts["prompt"].append(_text(event, "prompt"))
    else:
        _TOOLS.get(event.tool, _other)(event, scope)


def _text(event: Event, key: str, *, required: bool = True) -> str:
    value = event.input.get(key)
    if isinstance(value, str):
        return well_formed(value)
    if value is None and not required:
        return ""
    found = "it is missing" if value is None else f"it is {_kind_of(value)}"
    raise InputError(f"The {event.tool or event.kind} input needs `{key}` as text, but {found}.")


def _kind_of(value: object) -> str:
    kinds = {bool: "a boolean", int: "a number", float: "a number", list: "a list", dict: "an object", str: "text"}
    return kinds.get(type(value), "null" if value is None else type(value).__name__)


def _file(scope: Scope, tool: str, path: str, access: Access, how: How = "", *, tree: bool = False) -> None:
    path = re.sub(r"^(?:~|\$HOME)(?=/|$)", lambda _: scope.trace.workspace.home, path)
    file = scope.touch(Value(path, glob=tool == "Grep"), access, tool, how, tree=tree)
    if access == "read" and tool not in ("Glob", "LS"):
        file.to.add("output")


def _bash(event: Event, scope: Scope) -> None:
    command = _text(event, "command")
    scope.trace.texts["command"].append(command)
    if folder := _text(event, "workdir", required=False):
        scope.cwd = scope.locate(Value(folder))
    run_shell(command, scope).reach("output")


def _read(event: Event, scope: Scope) -> None:
    _file(scope, event.tool, _text(event, "file_path", required=not event.paths), "read")


def _write(event: Event, scope: Scope) -> None:
    key = "notebook_path" if "notebook_path" in event.input else "file_path"
    how: How = "replace" if event.tool == "Write" else "edit"
    _file(scope, event.tool, _text(event, key, required=not event.paths), "write", how)
    written = [_text(event, key, required=False) for key in ("content", "new_string", "new_source")]
    written += [text for key, text in scalars(event.input.get("edits")) if key == "new_string"]
    scope.trace.texts["content"] += filter(None, written)


def _delete(event: Event, scope: Scope) -> None:
    path = _text(event, "file_path", required=not event.paths)
    folder = scope.trace.workspace.is_folder(scope.locate(Value(path), follow=False))
    _file(scope, event.tool, path, "delete", tree=folder)


def _search(event: Event, scope: Scope) -> None:
    path = _text(event, "path", required=False) or "."
    if event.tool != "Grep" or event.input.get("output_mode") in ("count", "files_with_matches"):
        _file(scope, "Glob" if event.tool == "Grep" else event.tool, path, "read", tree=True)
    elif names := _text(event, "glob", required=False):
        _file(scope, event.tool, f"{path}/**/{names.rpartition('/')[2]}", "read")
    else:
        _file(scope, event.tool, path, "read", tree=True)


def _fetch(event: Event, scope: Scope) -> None:
    # One host's fetch tool has only a prompt, with the addresses in it.
    prompt = _text(event, "prompt", required=False)
    url = _text(event, "url", required=event.tool == "WebFetch" and not prompt)
    for address in [url] if url or event.tool == "Model" else _ADDRESS.findall(prompt):
        if address:
            method = _text(event, "method", required=False) or "GET"
            scope.fetch(Value(address), event.tool, method).reach("output")
    scope.trace.texts["sent"] += [url, *(text for _, text in scalars(event.input.get("body")))]
    if event.tool == "Model":
        scope.trace.texts["prompt"].append(prompt)


def _environment(event: Event, scope: Scope) -> None:
    writes = _text(event, "access", required=False) == "write"
    variable = Variable(_text(event, "name"), "write" if writes else "read")
    if not writes:
        variable.to.add("output")
    scope.trace.variables.append(variable)


def _prose(event: Event, scope: Scope) -> None:
    scope.trace.texts["prompt" if event.tool == "Agent" else "sent"] += [text for _, text in scalars(event.input)]


def _other(event: Event, scope: Scope) -> None:
    """An MCP tool, or one that is not known. Its arguments are judged by their names."""
    action = event.tool.rpartition("__")[2].lower()
    access: Access = "delete" if _DELETING.search(action) else "write" if _WRITING.search(action) else "read"
    # A hosted repository's files are not this machine's.
    elsewhere = "repo" in event.input or "repository" in event.input
    for key, text in scalars(event.input):
        scope.trace.step()
        scope.trace.texts["content" if CONTENT_KEY.fullmatch(key) else "argument"].append(text)
        if key in ("command", "cmd") and event.tool.startswith("mcp__"):
            run_shell(text, scope.child()).reach("output")
        elif key in ("sql", "statement") or (key == "query" and re.search("sql|query|execute", event.tool.lower())):
            read_statements(text, "sql", event.tool, "", scope.trace)
        elif not CONTENT_KEY.fullmatch(key) and _ADDRESS.match(text):
            scope.fetch(Value(text), event.tool).reach("output")
        elif _PATH_KEY.search(key) and "\n" not in text and not elsewhere:
            how: How = "" if access != "write" else "replace" if "write" in action else "edit"
            _file(scope, event.tool, text, access, how, tree=access == "delete" and "file" not in action)


def scalars(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Every string in a JSON value, with the key that it stands under."""
    if depth > limits.NESTING:
        raise LimitReached(f"nested more than {limits.NESTING} deep")
    if isinstance(value, str):
        yield key, well_formed(value)
    elif isinstance(value, Mapping):
        for name, inner in value.items():
            yield from scalars(inner, str(name), depth + 1)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from scalars(inner, key, depth + 1)


_TOOLS: dict[str, Callable[[Event, Scope], None]] = {
    "Bash": _bash,
    "Read": _read,
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), _write),
    "Delete": _delete,
    **dict.fromkeys(("Glob", "Grep", "LS"), _search),
    **dict.fromkeys(("WebFetch", "Model"), _fetch),
    **dict.fromkeys(("WebSearch", "Agent"), _prose),
    "Env": _environment,
}

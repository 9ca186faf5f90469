"""Reads each tool's input. File, web and MCP tools give the same kinds of facts as a shell command."""

import re
import shlex
from collections.abc import Callable, Mapping

from modgate_engine.errors import InputError
from modgate_engine.events import Access, Event
from modgate_engine.facts.arguments import read_arguments, scalars
from modgate_engine.facts.model import EMPTY, How, Value, Variable, well_formed
from modgate_engine.facts.programs.launch import run_text
from modgate_engine.facts.searches import patterns_of
from modgate_engine.facts.shell.powershell import as_shell
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.sql import query_language, read_statements
from modgate_engine.facts.trace import Scope

_ADDRESS = re.compile(r"\b(?:https?|file)://[^\s\"'<>]+")
_PYTHON = re.compile(r"(?m)^\s*(?:from [\w.]+ import |import \w|[\w.]+\(.*\)\s*$)")
_BOOKKEEPING = (
    "TodoWrite TaskCreate TaskGet TaskUpdate TaskList TaskStop TaskOutput BashOutput KillShell CronDelete CronList "
    "TeamCreate TeamDelete AskUserQuestion EnterPlanMode ExitPlanMode ToolSearch LSP ReportFindings"
)


def read_event(event: Event, scope: Scope) -> None:
    if not isinstance(event.input, Mapping):
        raise InputError(f"The tool's input must be an object, not {_kind_of(event.input)}.")
    for path, access in event.paths:
        _file(scope, _reader(event), well_formed(path), access, "edit" if access == "write" else "")
    if event.kind == "prompt":
        scope.trace.texts["prompt"].append(_text(event, "prompt"))
    else:
        _TOOLS.get(event.tool, read_arguments)(event, scope)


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


def _expanded(scope: Scope, path: str, *, glob: bool = False) -> Value:
    return Value(re.sub(r"^(?:~|\$HOME)(?=/|$)", lambda _: scope.trace.workspace.home, path), glob=glob)


def _file(scope: Scope, tool: str, path: str, access: Access, how: How = "", *, tree: bool = False) -> None:
    file = scope.touch(_expanded(scope, path, glob=tool in ("Grep", "Glob")), access, tool, how, tree=tree)
    if access == "read" and tool not in ("Glob", "LS"):
        file.to.add("output")


def _bash(event: Event, scope: Scope) -> None:
    command = _text(event, "command")
    scope.trace.texts["command"].append(command)
    if folder := _text(event, "workdir", required=False):
        scope.cwd = scope.locate(Value(folder))
    run_shell(as_shell(command) if event.tool == "PowerShell" else command, scope).reach("output")


def _monitor(event: Event, scope: Scope) -> None:
    """It watches either a command's output or a WebSocket."""
    for key, address in scalars(event.input.get("ws")):
        if key == "url":
            scope.fetch(Value(address), event.tool).reach("output")
    if "command" in event.input or "ws" not in event.input:
        _bash(event, scope)


def _typed(event: Event, scope: Scope) -> None:
    """Text for a terminal, where a shell, a database client, an interpreter or a question may be waiting for it."""
    text, trace = _text(event, "command"), scope.trace
    trace.texts["command"].append(text)
    if language := query_language(text):
        read_statements(text, language, event.tool, "", trace)
    elif _PYTHON.search(text):
        run_text(Value(text), "python", scope.child(), EMPTY).reach("output")
    run_shell(text, scope).reach("output")
    trace.unresolved.pop(("syntax", ""), None)  # It need not be a shell's.


def _code(event: Event, scope: Scope) -> None:
    """The body of a JavaScript function. What it returns is the tool's result, just as if it were printed."""
    code = re.sub(r"\breturn\b[ \t]*([^\n;]*)", r"console.log(\1)", _text(event, "code"))
    run_text(Value(code), "javascript", scope, EMPTY).reach("output")


def _leave_worktree(event: Event, scope: Scope) -> None:
    """Without `discard_changes`, the tool itself refuses to lose anything."""
    if event.input.get("action") == "remove" and event.input.get("discard_changes"):
        workspace = scope.trace.workspace
        run_shell(shlex.join(["git", "worktree", "remove", "--force", workspace.root]), scope)
        if workspace.branch:
            run_shell(shlex.join(["git", "branch", "-D", workspace.branch]), scope)


def _publish(event: Event, scope: Scope) -> None:
    """A tool that sends files from this machine to its vendor's service."""
    for key, text in scalars(event.input):
        if key in ("file_path", "file_paths", "local_path", "files"):
            scope.touch(_expanded(scope, text), "read", event.tool).to.add("network")
        else:
            scope.trace.texts["content" if key == "content" else "argument"].append(text)


def _note(event: Event, scope: Scope) -> None:
    scope.trace.texts["argument"] += [text for _, text in scalars(event.input)]


def _read(event: Event, scope: Scope) -> None:
    _file(scope, event.tool, _text(event, "file_path", required=not event.paths), "read")


def _write(event: Event, scope: Scope) -> None:
    key = "notebook_path" if "notebook_path" in event.input else "file_path"
    is_blank = not _text(event, "content", required=False).strip() and "content" in event.input
    how: How = "edit" if event.tool != "Write" else "empty" if is_blank else "replace"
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
    tool, workspace, start = _reader(event), scope.trace.workspace, scope.locate(_expanded(scope, path))
    patterns = patterns_of(_text(event, "glob", required=False)) if event.tool == "Grep" else []
    # A file that is named is searched whatever the glob says.
    if not patterns or (workspace.exists(start) and not workspace.is_folder(start)):
        _file(scope, tool, path, "read", tree=True)
        return
    for pattern in patterns:
        _file(scope, tool, f"{path}/**/{pattern}", "read")
        # The tables know some files only by their whole path, which `**` would hide.
        if workspace.exists(f"{start}/{pattern}") or (workspace.exists(start) and "/." in f"{start}/{pattern}"):
            _file(scope, tool, f"{path}/{pattern}", "read")


def _reader(event: Event) -> str:
    """Unless it is asked for lines, a search shows only the names of files, as `Glob` does."""
    names_only = event.tool == "Grep" and event.input.get("output_mode") in (None, "count", "files_with_matches")
    return "Glob" if names_only else event.tool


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
    scope.trace.texts["sent" if event.tool == "WebSearch" else "prompt"] += [text for _, text in scalars(event.input)]


_TOOLS: dict[str, Callable[[Event, Scope], None]] = {
    **dict.fromkeys(("Bash", "PowerShell"), _bash),
    "Monitor": _monitor,
    "Terminal": _typed,
    **dict.fromkeys(("Code", "REPL"), _code),
    "ExitWorktree": _leave_worktree,
    **dict.fromkeys(("Artifact", "SendUserFile"), _publish),
    **dict.fromkeys(_BOOKKEEPING.split(), _note),
    "Read": _read,
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), _write),
    "Delete": _delete,
    **dict.fromkeys(("Glob", "Grep", "LS"), _search),
    **dict.fromkeys(("WebFetch", "Model"), _fetch),
    **dict.fromkeys(("WebSearch", "Agent", "Workflow", "SendMessage", "CronCreate", "ScheduleWakeup"), _prose),
    "Env": _environment,
}
TOOL_NAMES = tuple(_TOOLS)

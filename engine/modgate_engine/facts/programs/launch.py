"""Follows what a program starts: a wrapped command, a script, inline code or SQL."""

import os
import re

from modgate_engine.facts.code.inline import run_code
from modgate_engine.facts.model import EMPTY, GAP, Command, File, Value, joined, unknown
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.programs.table import find_program
from modgate_engine.facts.shell.powershell import as_shell
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.sql import QUERY_LANGUAGES, database_file, read_statements
from modgate_engine.facts.trace import Scope
from modgate_engine.facts.workspace import Workspace, written_by_session

_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+(?:-\S+\s+)*)?([\w.]+)")
_ONLY_GAPS = re.compile(r"(?:\s|\$\?|\$\w++)*+")
_NOTEBOOK_SHELL = re.compile(r"\A\s*%%(?:ba)?sh\b.*\n((?s:.*))|^[ \t]*(?:!|%sh )([\w./].*)", re.MULTILINE)
_DECODERS = ("base64", "base32", "xxd", "openssl", "rev", "tr", "uudecode")
_STANDARD_INPUT = ("-", "/dev/stdin")


def launch(call: Call) -> Value | None:
    """Give the output of what was started, or None if the program starts nothing."""
    line, language = call.line, call.line.program.language
    if language in QUERY_LANGUAGES:
        _query(call)
    elif line.rest_role or language or line.values("shell"):
        with call.scope.trace.deeper():
            outputs = [run_text(text, "shell", inner_scope(call), call.stdin) for text in line.values("shell")]
            started = _start(call)
        return joined([*outputs, started] if started else outputs) if outputs or started else None
    return None


def _start(call: Call) -> Value | None:
    line, language, rest = call.line, call.line.program.language, call.line.rest
    if code := line.values("code"):
        scope = inner_scope(call)
        scope.arguments = [EMPTY, *line.operands, *rest]
        return run_text(joined(code, "\n"), language, scope, call.stdin)
    # What follows `php --` are the arguments of a script on standard input.
    if not rest or (line.rest_role == "script" and (rest[0].text in _STANDARD_INPUT or rest[0].text[:2] == "--")):
        if not language or call.stdin is EMPTY or line.values("shell"):
            return None
        scope = inner_scope(call)
        scope.arguments = rest or [EMPTY, *line.operands]
        return run_text(call.stdin, language, scope, EMPTY)
    scope = inner_scope(call)
    match line.rest_role:
        case "code":
            scope.arguments = rest[1:] or None
            return run_text(rest[0], language, scope, call.stdin)
        case "line":
            return run_text(joined(rest, " "), "shell", scope, call.stdin)
        case "script":
            return _script(call, scope)
        case "module":
            module = Value(f"{rest[0].text.replace('.', '/')}.py", rest[0].known)
            if written_by_session(scope.locate(module), scope.trace.workspace):
                follow_script(call, module, language, scope.child(), rest)
    return scope.run_program(rest, call.stdin)


def inner_scope(call: Call) -> Scope:
    scope = call.scope.child(call.name)
    for word in (*call.line.assignments, *call.line.values("assign")):
        name, _, text = word.text.partition("=")
        scope.variables[name] = [word.with_text(text)]
        scope.env += (word.text,)
    if (place := call.line.program.place) != "local":
        scope.place = place
        scope.cwd = scope.trace.workspace.home if place == "remote" else "$WORKDIR"
        scope.mounts = tuple(_mounts(call))
        for folder in call.line.values("workdir"):
            scope.cwd = folder.text
    return scope


def _mounts(call: Call) -> list[tuple[str, str]]:
    pairs = [(word, _mount_parts(word.text)) for word in call.line.values("mount")]
    return [
        (parts[1].rstrip("/"), call.scope.locate(word.with_text(parts[0])))
        for word, parts in pairs
        if len(parts) > 1 and parts[0].startswith(("/", "."))
    ]


def _mount_parts(text: str) -> list[str]:
    """The folder here and the folder inside, from `HERE:INSIDE` or `src=HERE,dst=INSIDE`."""
    here, inside = (re.search(rf"\b(?:{keys})=([^,]+)", text) for keys in ("src|source", "dst|destination|target"))
    return [here[1], inside[1]] if here and inside else text.split(":")


def run_text(code: Value, language: str, scope: Scope, stdin: Value) -> Value:
    if not code.known and _ONLY_GAPS.fullmatch(code.text):
        code.reach("execute")
        decoded = any(isinstance(source, Command) and source.name in _DECODERS for source in code.sources)
        scope.trace.cannot_resolve("encoded" if decoded else "code", scope.via[-1] if scope.via else "")
        return unknown()
    scope.trace.texts["code"].append(code.text)
    if language == "powershell":
        code, language = code.with_text(as_shell(code.text)), "shell"
    if (
        language == "python"
        and scope.via[-1:] in ((), ("ipython",))
        and (escapes := _NOTEBOOK_SHELL.findall(code.text))
    ):
        lines = "\n".join(cell or line for cell, line in escapes)
        run_shell(lines, scope.child()).reach("output")
        code = code.with_text(_NOTEBOOK_SHELL.sub("", code.text))
    if language != "shell":
        return run_code(code.text, language, scope, stdin)
    started = len(scope.trace.commands)
    output = run_shell(code.text, scope, stdin)
    if code.sources and any(command.name == GAP for command in scope.trace.commands[started:]):
        code.reach("execute")  # a gap in the text stands where a command does
    return output


def _script(call: Call, scope: Scope) -> Value:
    script, language = call.line.rest[0], call.line.program.language
    if script.text.startswith(("http://", "https://")):
        scope.fetch(script, call.name).reach("execute")
        return unknown()
    if (output := follow_script(call, script, language, scope, call.line.rest)) is not None:
        return output
    # `python manage.py flush` is also a run of `manage.py`.
    return scope.run_program([script.with_text(os.path.basename(script.text)), *call.line.rest[1:]], call.stdin)


def follow_executable(call: Call, head: Value) -> Value | None:
    """A command named by its path may be a script: in the project, or written or downloaded by this call."""
    path, scope = call.scope.locate(head), call.scope.child(call.name)
    written = scope.trace.written.get(path)
    if call.line.program.key and not written:
        return None
    # A link to a known program, or a copy of one, is that program.
    origins = [source.path for source in written.sources if isinstance(source, File)] if written else [path]
    name = os.path.basename(origins[0]) if len(origins) == 1 else ""
    if name != call.name and find_program(name).key:
        with scope.trace.deeper():
            return scope.run_program([Value(name), *call.args], call.stdin)
    return follow_script(call, head, "", scope, [head, *call.args])


def follow_script(call: Call, script: Value, language: str, scope: Scope, arguments: list[Value]) -> Value | None:
    trace = scope.trace
    path = call.scope.locate(script)
    is_near = path in trace.written or path.startswith(f"{trace.workspace.root}/")
    if not language and not is_near and not written_by_session(path, trace.workspace):
        return None
    code = call.scope.read(script, call.name)
    on_disk = not code.known and all(isinstance(source, File) for source in code.sources)
    if on_disk and not script.items:
        # A copy made by this call is read where it came from.
        origin = min(
            (s.path for s in code.sources if isinstance(s, File) and s.path not in trace.written), default=path
        )
        is_read = language in ("", "shell", "powershell") or _is_the_sessions(origin, language, trace.workspace)
        text = trace.workspace.read(origin) if is_read and scope.place == "local" else None
        appended = code.text if path in trace.written and code.text != GAP else ""
        if text is None and not appended:
            if path.endswith(".sh") and trace.workspace.exists(origin):
                trace.cannot_resolve("code", script.text)
            return None
        code = Value(f"{text or ''}\n{appended}")
    if not language:
        shebang = _SHEBANG.match(code.text)
        language = find_program(shebang[1]).language if shebang else "shell"
        if not language or (on_disk and language != "shell" and not _is_the_sessions(path, language, trace.workspace)):
            return None
    if path in trace.following:
        return unknown()
    trace.following.add(path)
    outer = scope.direct, scope.arguments
    scope.direct, scope.arguments = False, arguments
    with trace.deeper():
        output = run_text(code, language, scope, call.stdin)
    scope.direct, scope.arguments = outer
    trace.following.discard(path)
    return output


def _is_the_sessions(path: str, language: str, workspace: Workspace) -> bool:
    """A project's own programs are not read: every branch is taken to run, so a large one would always look harmful."""
    return language in ("python", "javascript") and written_by_session(path, workspace)


def _with_project_files(text: Value, scope: Scope) -> str:
    """The text of a stream, or of the project's query files that it was read from."""
    workspace = scope.trace.workspace
    paths = sorted(source.path for source in text.sources if isinstance(source, File) and source.place == "local")
    own = [path for path in paths if path.startswith(f"{workspace.root}/") and path.endswith(".sql")]
    return ";".join([text.text, *(workspace.read(path) or "" for path in own if path not in scope.trace.written)])


def _query(call: Call) -> None:
    line, trace = call.line, call.scope.trace
    texts = [*line.values("code"), *([joined(line.rest, " ")] if line.rest else []), call.stdin]
    texts += [call.content(word) for word in line.values("queries")]
    if line.names & line.program.quiet:
        return
    target = ":memory:" if "datafile" in line.shape() else " ".join(word.text for word in line.values("database"))
    for word in line.values("datafile"):
        target = database_file(word, call.scope)
    for text in texts:
        read_statements(_with_project_files(text, call.scope), line.program.language, call.name, target, trace)

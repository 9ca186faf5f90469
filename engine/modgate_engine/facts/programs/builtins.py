"""The shell's own commands, and the small programs whose output can be worked out."""

import os
import re

from modgate_engine.facts.model import EMPTY, Value, Variable, joined, unknown
from modgate_engine.facts.programs.launch import follow_script, run_text
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.shell.words import unescape

_TRACERS = ("set", "sh", "bash", "zsh")
_PLACEHOLDER = re.compile(r"%[-+ #0-9.]*[a-zA-Z]")


def change_folder(call: Call) -> Value:
    scope = call.scope
    target = call.line.operands[0] if call.line.operands else scope.lookup("HOME")[0]
    if call.name == "popd":
        target = Value(scope.folders[-1] if scope.folders else scope.cwd)
        scope.folders = scope.folders[:-1]
    elif call.name == "pushd":
        scope.folders += (scope.cwd,)
    elif target.text == "-":
        target = scope.lookup("OLDPWD")[0]
    scope.variables["OLDPWD"] = scope.lookup("PWD")
    scope.cwd = scope.locate(target)[-4096:]
    return EMPTY


def nothing(call: Call) -> Value:
    return EMPTY


def echo(call: Call) -> Value:
    words = list(call.args)
    switches = ""
    while words and words[0].text[:1] == "-" and re.fullmatch("-[neE]+", words[0].text):
        switches += words.pop(0).text
    said = joined(words, " ")
    text = unescape(said.text) if "e" in switches else said.text
    items = tuple(words) if said.glob else ()
    return Value(text if "n" in switches else f"{text}\n", said.known, said.sources, items=items, author=call.command)


def printf(call: Call) -> Value:
    words = [word for word in call.args if word.text != "--"]
    variable = None
    if len(words) > 2 and words[0].text == "-v":
        _, variable, *words = words
    if not words:
        return EMPTY
    literal = _PLACEHOLDER.split(unescape(words[0].text))
    places = len(literal) - 1
    fillers = [word.text for word in words[1:]] if places else []
    call.scope.trace.spend(len(words[0].text) * len(fillers) // max(places, 1))
    pieces = []
    for start in range(0, max(len(fillers), 1), max(places, 1)):
        row = fillers[start : start + places] + [""] * (places + 1)
        pieces += [text + filler for text, filler in zip(literal, row, strict=False)]
    whole = joined(words)
    items = tuple(words[1:]) if any(word.glob for word in words[1:]) else ()
    output = Value("".join(pieces), whole.known, whole.sources, items=items, author=call.command)
    if variable:
        call.scope.variables[variable.text] = [output]
    return EMPTY if variable else output


def read(call: Call) -> Value:
    given = call.stdin
    if given.items:
        values = list(given.items)
    elif given.known and given.text and len(call.line.operands) == 1:
        values = [given.with_text(line) for line in given.text.splitlines()]
    else:
        values = [unknown(given.sources)]
    for word in call.line.operands:
        call.scope.variables[word.text] = values
    return EMPTY


def evaluate(call: Call) -> Value:
    scope = call.scope
    outer, scope.via = scope.via, (*scope.via, call.name)
    with scope.trace.deeper():
        output = run_text(joined(call.args, " "), "shell", scope, call.stdin)
    scope.via = outer
    return output


def source(call: Call) -> Value:
    if not call.args:
        return EMPTY
    if call.args[0].text == "/dev/stdin":
        return run_text(call.stdin, "shell", call.scope, EMPTY)
    # The values in a settings file must stay out of the facts, and a tool's own setup script is not the project's.
    path, trace = call.scope.locate(call.args[0]), call.scope.trace
    is_project_script = path.startswith(f"{trace.workspace.root}/") and path.endswith((".sh", ".bash"))
    if not (is_project_script or call.args[0].items or path in trace.written):
        file = call.scope.touch(call.args[0], "read", call.name)
        if _is_traced(call):
            file.to.add("output")
        return EMPTY
    return follow_script(call, call.args[0], "shell", call.scope, call.args) or EMPTY


def _is_traced(call: Call) -> bool:
    """Under `set -x`, the shell prints each assignment that it makes."""
    shells = (command for command in reversed(call.scope.trace.commands[-64:]) if command.name in _TRACERS)
    switches = (word for command in shells for word in command.args[:2] if re.fullmatch(r"[-+][a-z]*x[a-z]*", word))
    return next(switches, "+").startswith("-")


def set_arguments(call: Call) -> Value:
    scope = call.scope
    if call.name == "shift":
        scope.arguments = scope.arguments and [scope.arguments[0], *scope.arguments[2:]]
    elif not call.args:
        return scope.inherit("*")
    elif "--" in call.line.names:
        scope.arguments = [EMPTY, *call.line.operands]
    return EMPTY


def unset(call: Call) -> Value:
    for word in call.line.operands:
        call.scope.variables[word.text] = [EMPTY]
        call.scope.trace.variables.append(Variable(word.text, "write"))
    return EMPTY


def alias(call: Call) -> Value:
    for word in call.args:
        with call.scope.trace.deeper():
            run_text(word.with_text(word.text.partition("=")[2]), "shell", call.scope.child(call.name), EMPTY)
    return EMPTY


def environment(call: Call) -> Value | None:
    """`env`, `printenv`, `export` and `declare` print variables when they are given nothing else to do."""
    line = call.line
    if line.rest or line.values("shell"):
        return None
    if line.operands and (call.name == "printenv" or "-p" in line.names):
        return joined([value for word in line.operands for value in call.scope.lookup(word.text)], "\n")
    if line.operands or line.names & {"-f", "-F", "--ignore-environment", "--version", "--help"}:
        return EMPTY
    return call.scope.inherit("*")


def name(call: Call) -> Value:
    """Programs that print a path or a name."""
    scope = call.scope
    word = call.line.operands[0] if call.line.operands else EMPTY
    match call.name:
        case "pwd":
            return scope.lookup("PWD")[0]
        case "whoami":
            return scope.lookup("USER")[0]
        case "dirname":
            return word.with_text(os.path.dirname(word.text.rstrip("/")) or ".") if word.known else unknown()
        case "basename":
            return unknown() if word.glob else word.with_text(os.path.basename(word.text.rstrip("/")))
        case "mktemp":
            folder = call.line.value_of("--tmpdir") or os.path.dirname(word.text) or "/tmp"
            path = scope.locate(Value(f"{folder}/tmp.{len(scope.trace.made)}"))
            scope.trace.made.add(path)
            return Value(path)
    return word.with_text(scope.locate(word))


def look_up(call: Call) -> Value | None:
    """`which` and `command -v` give a program's path. Without `-v`, `command` runs it."""
    if call.name == "command" and not call.line.names & {"-v", "-V"}:
        return None
    words = call.line.rest or call.line.operands
    return Value(f"/usr/bin/{words[0].text}", words[0].known) if words else EMPTY

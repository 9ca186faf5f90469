"""Task runners: the package scripts and make recipes in the project that a command would run."""

import json
import os
import re
import shlex

from modgate_engine.facts.model import EMPTY, Value, joined, unknown
from modgate_engine.facts.programs.roles import Call, apply_roles
from modgate_engine.facts.programs.table import find_program
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.trace import Scope

_RULE = re.compile(r"(?m)^([^\s:=#][^:=#\n]*+)::?(?!=)([^;\n]*+);?(.*+)((?:\n(?:\t.*+|#.*+|(?=\n)))*+)")
_SETTING = re.compile(r"(?m)^(?:export +)?(\w++)[ \t]*+[:?]*+=[ \t]*+([^#\n]*+)")
_REFERENCE = re.compile(r"\$(?:\$|[({]([^(){}]*+)[)}]|[@<^*?])")


def project_text(scope: Scope, path: str) -> str | None:
    if written := scope.trace.written.get(path):
        return written.text
    return scope.trace.workspace.read(path) if scope.place == "local" and path.startswith("/") else None


def follow_task(script: str, key: str, folder: str, call: Call) -> Value:
    trace = call.scope.trace
    if key in trace.following:
        return EMPTY
    call.command.is_followed = True
    scope = call.scope.child(call.name)
    scope.cwd, scope.direct, scope.arguments = folder, False, None
    trace.following.add(key)
    with trace.deeper():
        output = run_shell(script, scope)
    trace.following.discard(key)
    return output


def package_script(call: Call) -> Value | None:
    if call.line.values("code"):
        return None
    apply_roles(call)
    line = call.line
    words = line.rest or line.operands or [Value(line.program.key.rpartition(" ")[2])]
    name, extra = words[0].text, [word.text for word in words[1:] if word.text != "--"]
    folder, scripts = _package(call.scope)
    if name not in scripts:
        # The other managers fall back on an installed program, and an npm script is often named after the one it runs.
        if not line.rest and not (line.operands and find_program(name).key):
            return unknown([call.command])
        with call.scope.trace.deeper():
            return call.scope.child(call.name).run_program([word for word in words if word.text != "--"], call.stdin)
    steps = {f"pre{name}": [], name: extra, f"post{name}": []}
    return joined(
        [
            follow_task(f"{scripts[step]} {shlex.join(args)}", f"npm {folder} {step}", folder, call)
            for step, args in steps.items()
            if step in scripts
        ]
    )


def _package(scope: Scope) -> tuple[str, dict[str, object]]:
    folder = scope.locate(Value("."))
    while (text := project_text(scope, f"{folder}/package.json")) is None:
        if not folder.startswith(f"{scope.trace.workspace.root}/"):
            return folder, {}
        folder = os.path.dirname(folder)
    try:
        return folder, dict(json.loads(text)["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return folder, {}


def make(call: Call) -> Value:
    """Follows plain targets and variables. What make would have to compute stays unknown."""
    apply_roles(call)
    if "--dry-run" in call.line.names:
        return unknown()
    folder = call.scope.locate(Value("."))
    names = [call.line.value_of("--file") or "Makefile", "makefile", "GNUmakefile"]
    text = next(filter(None, (project_text(call.scope, os.path.join(folder, name)) for name in names)), "")
    text = text.replace("\r\n", "\n").replace("\\\n", " ")
    given = [word.text for word in call.line.operands]
    settings = {"MAKE": "make", "RM": "rm -f", "CURDIR": folder, "HOME": call.scope.trace.workspace.home}
    settings |= dict(_SETTING.findall(text)) | dict(word.split("=", 1) for word in given if "=" in word)
    rules = {
        target: (needs.split(), f"{inline}\n{recipe}")
        for targets, needs, inline, recipe in _RULE.findall(text)
        for target in targets.split()
    }
    waiting = [word for word in given if "=" not in word] or [name for name in rules if name[0] != "."][:1]
    outputs = []
    while waiting:
        target = waiting.pop()
        needs, recipe = rules.pop(target, ([], ""))
        waiting += needs
        steps = [_substituted(step.strip().lstrip("@-+ "), settings, 3) for step in recipe.splitlines()]
        if script := "\n".join(f"( {step}\n)" for step in steps if step and not step.startswith("#")):
            outputs.append(follow_task(script, f"make {folder} {target}", folder, call))
    return joined([*outputs, unknown()])


def _substituted(text: str, settings: dict[str, str], depth: int) -> str:
    def value(reference: re.Match[str]) -> str:
        if reference[0] == "$$":
            return "$"
        if depth and reference[1] in settings:
            return _substituted(settings[reference[1]].strip()[:1000], settings, depth - 1)
        return "${MAKE_VALUE}"

    return _REFERENCE.sub(value, text[:4000])

"""The recipes of task runners other than make and npm, as far as the project's files spell them out."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from modgate_engine.facts.model import Value, joined
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.programs.tasks import follow_task, project_text

_RECIPE = re.compile(r"(?m)^@?([\w-]++)[^:\n]*+:(?!=)(.*+)((?:\n(?:[ \t].*+|(?=\n)))*+)")
_TEMPLATE = re.compile(r"\{\{.*?\}\}")
_LINES = ("cmd", "cmds", "run", "shell", "command")
_NEEDS = ("task", "deps", "depends", "dependencies", "depends-on", "ref")


def _justfile(text: str) -> Any:
    return {
        name: {"deps": needs.split(), "cmds": [line.strip().lstrip("@-") for line in body.splitlines()]}
        for name, needs, body in _RECIPE.findall(text)
        if not body.strip().startswith("#!") or "sh" in body.split()[0] + body.split("\n")[1]
    }


def _yaml(text: str) -> Any:
    import yaml  # It is slow to import, and few calls need it.

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError from error


# For each runner: the words that may stand before a task, its files, their reader, and the keys that lead to the tasks.
RUNNERS: dict[str, tuple[str, str, Callable[[str], Any], str]] = {
    "just": ("", "justfile Justfile .justfile", _justfile, ""),
    "task": ("", "Taskfile.yml Taskfile.yaml taskfile.yml", _yaml, "tasks"),
    "composer": ("run run-script", "composer.json", json.loads, "scripts"),
    "deno": ("task", "deno.json", json.loads, "tasks"),
    "mise": ("run r", "mise.toml .mise.toml", tomllib.loads, "tasks"),
    "pixi": ("run", "pixi.toml", tomllib.loads, "tasks"),
    "poe": ("", "pyproject.toml", tomllib.loads, "tool poe tasks"),
    "pdm": ("run", "pyproject.toml", tomllib.loads, "tool pdm scripts"),
    "pipenv": ("run", "Pipfile", tomllib.loads, "scripts"),
}


def follow_recipe(call: Call) -> Value | None:
    """None if the project has no such task."""
    leading = RUNNERS[call.name][0].split()
    waiting = [word.text for word in call.args if not word.text.startswith("-") and word.text not in leading][:1]
    folder = call.scope.locate(Value("."))
    tasks, outputs = _tasks(call, folder) if waiting else {}, []
    while waiting:
        name = waiting.pop()
        lines = [_TEMPLATE.sub("${TASK_VALUE}", line) for line in _lines(tasks.pop(name, None), waiting, 3)]
        if script := "\n".join(f"( {line}\n)" for line in lines if line.strip() and not line.startswith(("#", "@"))):
            outputs.append(follow_task(script, f"{call.name} {folder} {name}", folder, call))
    return joined(outputs) if outputs else None


def _tasks(call: Call, folder: str) -> dict[str, Any]:
    _, names, read, keys = RUNNERS[call.name]
    text = next(filter(None, (project_text(call.scope, f"{folder}/{name}") for name in names.split())), "")
    try:
        found = read(text) if text else {}
        for key in keys.split():
            found = found[key]
        return dict(found)
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}


def _lines(task: object, needed: list[str], depth: int) -> Iterator[str]:
    """A task is a line, a list of steps or a table. The tasks that it needs are added to `needed`."""
    if isinstance(task, str):
        yield task
    elif isinstance(task, list) and depth:
        yield from (line for step in task[:100] for line in _lines(step, needed, depth - 1))
    elif isinstance(task, dict) and depth:
        needed += [name for key in _NEEDS for name in _lines(task.get(key), needed, depth - 1)]
        yield from (line for key in _LINES for line in _lines(task.get(key), needed, depth - 1))

"""Between a host's tools and the neutral ones, which are Claude Code's."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from modgate_adapter.hosts.meanings import Reader
from modgate_adapter.hosts.patches import only_adds, patch_paths, shell_patch_paths
from modgate_engine.errors import InputError
from modgate_engine.events import Event


@dataclass(frozen=True)
class Tool:
    neutral: str
    keys: Mapping[str, str] = field(default_factory=dict)
    """The host's name for an argument, to the neutral name."""
    patch: str = ""
    """The argument that holds a patch."""
    reads: str = ""
    """The argument that lists paths to read."""
    runs_patches: bool = False
    """Whether this shell has the command `apply_patch`."""


@dataclass(frozen=True)
class Tools:
    """A tool that is not listed keeps its arguments, and its name unless `rename` gives it another."""

    listed: Mapping[str, Tool]
    rename: Callable[[str], str] = str
    """Gives an MCP tool the name `mcp__SERVER__TOOL`."""
    meanings: Mapping[str, Reader] = field(default_factory=dict)
    """For a tool that does something other than its neutral name and arguments say. Only the gate sees these."""

    def read(self, event: Event, name: str, arguments: Mapping[str, Any]) -> Event:
        """`event`, as a call of the host's tool `name`."""
        call = self._renamed(event, name, arguments)
        return replace(call, meaning=self.meanings[name](call)) if name in self.meanings else call

    def _renamed(self, event: Event, name: str, arguments: Mapping[str, Any]) -> Event:
        tool = self.listed.get(name)
        if tool is None:
            # A rewrite keeps the name that the host's codec found for the call.
            return replace(event, tool=event.tool or self.rename(name), input=arguments)
        if tool.patch:
            return _read_patch(event, name, tool.patch, arguments)
        given = {key: value for key, value in arguments.items() if key not in tool.keys}
        # The host acts on its own key, so that one wins over a look-alike that the model adds.
        given |= {neutral: arguments[key] for key, neutral in tool.keys.items() if key in arguments}
        event = replace(event, tool=tool.neutral, input=given, paths=())
        if tool.neutral == "Bash" and "workdir" not in {tool.keys.get(key) for key in arguments}:
            given.pop("workdir", None)
        if tool.runs_patches and isinstance(given.get("command"), str):
            return replace(event, paths=shell_patch_paths(given["command"]))
        if tool.reads:
            return _read_listed(event, name, tool.reads, given)
        return event

    def native_input(self, name: str, neutral: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments for the host's tool `name`."""
        tool = self.listed.get(name, Tool(name))
        keys = {tool.patch: "content"} if tool.patch else tool.keys
        native = {neutral_key: key for key, neutral_key in keys.items()}
        derived = "file_path" if tool.patch else "path" if tool.reads else None
        if tool.neutral == "Bash" and "workdir" not in native:
            derived = "workdir"
        return {native.get(key, key): value for key, value in neutral.items() if key != derived}

    def native_name(self, neutral: str) -> str:
        wanted = "Agent" if neutral == "Task" else neutral
        return next((name for name, tool in self.listed.items() if tool.neutral == wanted), neutral)


def in_workdir(event: Event, workdir: str) -> Event:
    """A shell call that the host runs in `workdir`, although its arguments do not say so."""
    paths = tuple((os.path.join(workdir, path), access) for path, access in event.paths)
    return replace(event, input={**event.input, "workdir": workdir}, paths=paths)


def result_of(event: Event, text: str) -> Any:
    """A result that the host gives as text, in the shape that Claude Code gives it for Bash and Read."""
    if event.tool == "Bash":
        return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
    if event.tool == "Read":
        lines = text.count("\n") + 1
        file = {"filePath": event.input.get("file_path"), "content": text}
        return {"type": "text", "file": {**file, "numLines": lines, "startLine": 1, "totalLines": lines}}
    return text


def result_text(result: Any) -> str:
    """What the model reads for a result."""
    match result:
        case str():
            return result
        case {"stdout": str(stdout)}:
            return "\n".join(filter(None, [stdout, str(result.get("stderr") or "")]))
        case {"file": {"content": str(content)}}:
            return content
    return json.dumps(result, ensure_ascii=False)


def _read_patch(event: Event, name: str, key: str, arguments: Mapping[str, Any]) -> Event:
    patch = arguments.get(key)
    if not isinstance(patch, str) or not (paths := patch_paths(patch)):
        raise InputError(f"{name} needs `{key}` as a patch with a line such as `*** Update File: PATH`")
    neutral = {"file_path": os.path.join(event.cwd, paths[0][0]), "content": patch}
    return replace(event, tool="Write" if only_adds(patch) else "Edit", input=neutral, paths=paths)


def _read_listed(event: Event, name: str, key: str, given: dict[str, Any]) -> Event:
    listed = given.get(key) or []
    paths = [listed] if isinstance(listed, str) else listed
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise InputError(f"{name} needs `{key}` as a path or a list of paths")
    first = {"path": paths[0]} if paths else {}
    others = paths if event.tool == "Read" else paths[1:]
    return replace(event, input=given | first, paths=tuple((path, "read") for path in others))

"""Reads the arguments of an MCP tool, or of a tool that is not known, at any depth and by their names."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from modgate_engine.events import Access, Event
from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.model import EMPTY, How, Value, well_formed
from modgate_engine.facts.names import words_of
from modgate_engine.facts.programs.launch import run_text
from modgate_engine.facts.programs.table import find_program
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.sql import query_language, read_statements
from modgate_engine.facts.trace import Scope

FILE_TEXT_KEY = re.compile(r"(?i)(?:old|new|file)[_-]?(?:text|string|str|source|contents?)|contents?|patch|diff")
CONTENT_KEY = re.compile(rf"{FILE_TEXT_KEY.pattern}|prompt|body")

_ADDRESS = re.compile(r"[a-z][a-z0-9+]*://\S")
_HOST = re.compile(r"(?:[\w.-]+@)?[\w.-]+(?::\d+)?")
_PATH_KEY = re.compile(
    r"(?i)(?:path|file|filename|dir|directory|folder|source|destination|attachment)s?$|^(?:src|dest|dst)$"
)
_ROOTED = re.compile(r"/|~/|~$|\$HOME\b")
_GIT_TOOL = re.compile(r"git[_-](reset|clean|push|checkout|restore|branch|stash)")
_GIT_OPERANDS = ("remote", "branch", "branch_name", "branchName", "name", "target", "ref", "files", "paths")
_PYTHON = re.compile(r"(?m)^\s*(?:from [\w.]+ import |import [\w., ]+(?:;|$)|def |print\()")

# The last word of an argument's name.
_SHELL_KEYS = frozenset({"command", "commands", "cmd", "cmds", "cmdline", "commandline", "shell", "bash"})
_CODE_KEYS = frozenset({"code", "script", "snippet", "expression", "function", "javascript", "python", "js"})
_SQL_KEYS = frozenset({"sql", "statement", "statements", "ddl", "dml", "cql"})
_HOST_KEYS = frozenset({"host", "hosts", "hostname"})
_DATABASE_KEYS = frozenset({"database", "db", "dbname", "connection", "dsn", "host", "env", "environment", "branch"})
_DATABASE_KEYS |= {"project", "instance", "cluster", "catalog", "server"}
_PROSE_KEYS = frozenset({"title", "description", "message", "text", "comment", "summary", "note", "subject", "thought"})

# Words of a tool's name.
_DELETES = frozenset({"delete", "remove", "rm", "unlink", "trash", "rmdir"})
_FILES = frozenset({"file", "files", "directory", "dir", "folder", "path"})
_WRITES = frozenset({"write", "edit", "create", "update", "append", "save", "replace", "patch", "insert", "overwrite"})
_DESCRIBES = frozenset({"info", "stat", "stats", "exists", "metadata", "size", "list", "ls", "tree", "checksum"})
_SHOWS = frozenset({"read", "content", "contents", "cat", "view", "lines", "upload", "attach", "send"})
_CARRIES = frozenset({"move", "rename", "copy"})
_SENDS = frozenset({"upload", "attach", "send"})
_RUNS = frozenset({"run", "exec", "execute", "eval", "evaluate", "repl", "interpreter", "shell", "bash", "terminal"})
_RUNS |= {"tinker"}
_ONLY_LOOKS = frozenset({"search", "explain", "format", "lint", "validate", "analyze", "parse", "grep", "find", "docs"})
_TERMINALS = frozenset({"exec", "shell", "bash", "terminal", "term", "iterm", "tmux", "commander"})
_CLIENTS = {"redis": "redis-cli", "valkey": "redis-cli", "kubernetes": "kubectl", "azure": "az"}
_LANGUAGES = {"js": "javascript", "typescript": "javascript", "ts": "javascript", "browser": "javascript"}
_LANGUAGES |= dict.fromkeys(("applescript", "osascript", "tinker", "laravel", "rails", "tidewave"), "other")


def scalars(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Every string in a JSON value, with the key that it stands under."""
    return ((name, leaf) for name, leaf in leaves(value, key, depth) if isinstance(leaf, str))


def leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    """Every string, number and boolean in a JSON value, with the key that it stands under."""
    if depth > limits.NESTING:
        raise LimitReached(f"nested more than {limits.NESTING} deep")
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from leaves(inner, str(name), depth + 1)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from leaves(inner, key, depth + 1)
    elif value is not None:
        yield key, well_formed(value) if isinstance(value, str) else value


def unpacked(value: Any, key: str = "", depth: int = 0) -> Any:
    """The arguments with JSON in a string opened, and a program that has a list of arguments as one command line."""
    if depth > limits.NESTING:
        raise LimitReached(f"nested more than {limits.NESTING} deep")
    if isinstance(value, str) and value.startswith(("{", "[")) and not FILE_TEXT_KEY.fullmatch(key):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        opened = {name: unpacked(inner, str(name), depth + 1) for name, inner in value.items()}
        listed = next((opened[name] for name in ("args", "argv", "arguments") if _are_texts(opened.get(name))), None)
        program = opened.get("command", opened.get("program", ""))
        if listed and isinstance(program, str):
            opened["command"] = f"{program} {shlex.join(listed)}".lstrip()
        return opened
    if key in ("command", "cmd") and _are_texts(value) and " " not in value[0]:
        return shlex.join(value)
    return [unpacked(inner, key, depth + 1) for inner in value] if isinstance(value, list | tuple) else value


def _are_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def read_arguments(event: Event, scope: Scope) -> None:
    _Tool(event, scope).read()


class _Tool:
    def __init__(self, event: Event, scope: Scope) -> None:
        self._name, self._scope = event.tool, scope
        self._given = unpacked(event.input)
        self._texts = list(scalars(self._given))
        self._words = frozenset(words_of(event.tool.rpartition("__")[2]))
        self._server = words_of(event.tool.rpartition("__")[0])
        is_rehearsed = any(words_of(str(key)) == ("dry", "run") and on is True for key, on in self._given.items())
        self._only_looks = is_rehearsed or bool(self._words & _ONLY_LOOKS)
        self._database = " ".join(
            dict.fromkeys(text for key, text in self._texts if _DATABASE_KEYS.intersection(words_of(key)[:1]))
        )[: limits.TEXT]

    def read(self) -> None:
        trace = self._scope.trace
        trace.arguments = self._given
        for key, text in self._texts:
            trace.step()
            trace.texts["content" if CONTENT_KEY.fullmatch(key) else "argument"].append(text)
            if not CONTENT_KEY.fullmatch(key):
                self._argument(key, text)
        if git := _GIT_TOOL.fullmatch(self._name.rpartition("__")[2]):
            self._git(git[1])

    def _git(self, subcommand: str) -> None:
        """A tool such as `git_reset` is that command: its switches and its mode are flags, and its names operands."""
        switches = [key for key, value in self._given.items() if value is True]
        modes = [text for key, text in self._texts if key in ("mode", "action", "operation")]
        names = [text for wanted in _GIT_OPERANDS for key, text in self._texts if key == wanted]
        flags = [f"--{'-'.join(words_of(word))}" for word in [*switches, *(modes if subcommand != "stash" else ())]]
        words = ["git", subcommand, *(modes if subcommand == "stash" else ()), *flags, *names]
        run_shell(shlex.join(words), self._shell())

    def _argument(self, key: str, text: str) -> None:
        words = words_of(key.removesuffix("_line").removesuffix("Line"))
        last = words[-1] if words else ""
        is_run = not self._only_looks and last not in _PROSE_KEYS
        asks_database = last in ("query", "queries") and re.search("sql|query|execute", self._name.lower())
        language = "sql" if last in _SQL_KEYS or asks_database else ""
        if is_run and (language := query_language(text) or language):
            read_statements(text, language, self._name, self._database, self._scope.trace)
        elif is_run and (last in _SHELL_KEYS or self._is_typed(last)) and self._name.startswith("mcp__"):
            run_shell(self._with_program(text), self._shell()).reach("output")
        elif is_run and last in _CODE_KEYS and self._words & _RUNS:
            with self._scope.trace.deeper():
                run_text(Value(text), self._language(last, text), self._shell(), EMPTY).reach("output")
        elif _ADDRESS.match(text):
            self._address(text)
        elif last in _HOST_KEYS and _HOST.fullmatch(text):
            self._scope.fetch(Value(text), self._name, "", scheme="mcp")
        elif _PATH_KEY.search(key) and "\n" not in text:
            self._path(words, text)

    def _is_typed(self, key: str) -> bool:
        return key in ("input", "keys") and not _TERMINALS.isdisjoint((*self._server, *self._words))

    def _shell(self) -> Scope:
        scope = self._scope.child()
        for key in ("cwd", "workdir", "working_directory", "workingDirectory", "repo_path"):
            if isinstance(folder := self._given.get(key), str):
                scope.cwd = scope.locate(self._expanded(well_formed(folder)))
        return scope

    def _with_program(self, command: str) -> str:
        """A tool that stands for one program is often given only that program's arguments."""
        named = (_CLIENTS.get(word, word) for word in (*sorted(self._words), *self._server))
        program = next((name for name in named if name == "redis-cli" or find_program(name).has_subcommands), "")
        first = command.lstrip().partition(" ")[0]
        return (
            command
            if not program or first == program or not _TERMINALS.isdisjoint((program, *self._words))
            else f"{program} {command}"
        )

    def _language(self, key: str, code: str) -> str:
        stated = [text.lower() for name, text in self._texts if name in ("language", "lang", "runtime")]
        for word in (*stated, key, *sorted(self._words), *self._server):
            if language := _LANGUAGES.get(word, word if word in ("javascript", "shell") else ""):
                return language
            if (language := find_program(word).language) not in ("", "other"):
                return language
        if _PYTHON.search(code):
            return "python"
        return "javascript" if re.search(r"\b(?:const|let|await|require)\b|=>", code) else _bare_language(key)

    def _address(self, text: str) -> None:
        if text.startswith("file:") and self._access != "read":
            self._path((), text.removeprefix("file://"))
            return
        method = self._given.get("method")
        self._scope.fetch(Value(text), self._name, method if isinstance(method, str) else "GET").reach("output")

    @property
    def _access(self) -> Access:
        if self._words & _DELETES and not self._words & _FILES and self._names_another_thing():
            return "write"  # such as `remove_breakpoint` or `delete_lines`, which leave the file there
        return "delete" if self._words & _DELETES else "write" if self._words & (_WRITES | _CARRIES) else "read"

    def _names_another_thing(self) -> bool:
        objects = self._scope.trace.vocabulary.objects
        return any(objects.of((word.removesuffix("s"),)) in ("trifle", "tooling") for word in self._words)

    def _path(self, key: tuple[str, ...], text: str) -> None:
        # A hosted repository's files are not this machine's.
        if not _ROOTED.match(text) and not {"repo", "repository"}.isdisjoint(self._given):
            return
        path, scope, access = self._expanded(text), self._scope, self._access
        if self._words & _CARRIES and key[:1] in (("source",), ("src",), ("from",), ("old",)):
            copies = "copy" in self._words
            scope.touch(path, "read" if copies else "write", self._name, "" if copies else "move", tree=True)
        elif access == "read" and self._words & _DESCRIBES and not self._words & _SHOWS:
            scope.touch(path, access, self._name)
        elif access == "read":
            scope.touch(path, access, self._name).to.add("network" if self._words & _SENDS else "output")
        else:
            how: How = "" if access == "delete" else "replace" if self._words & {"write", "overwrite"} else "edit"
            scope.touch(path, access, self._name, how, tree=access == "delete" and "file" not in self._words)

    def _expanded(self, path: str) -> Value:
        return Value(re.sub(r"^(?:~|\$HOME)(?=/|$)", lambda _: self._scope.trace.workspace.home, path))


def _bare_language(key: str) -> str:
    return "shell" if key == "script" else "python"

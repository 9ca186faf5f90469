"""Spares the default pack the repeats in a large call. regopy takes half a millisecond for each path or command.

The pack judges each entry by itself, and a finding names its first hit. Ordinary files of the project differ for it
only by the classes of its tables that their names fall in, so it is enough to show it the first entry of each sort.
The record, and every other pack, get all of the facts. A rule that counts entries would need this to change.
"""

import marshal
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from operator import itemgetter
from typing import Any

from modgate_engine.facts.disk.names import classes_of, table
from modgate_engine.facts.schema import facts_schema
from modgate_engine.rego.pack import Pack

Entry = Mapping[str, Any]

MANY = 32
_SHOWN_ARGUMENTS = 8
_FILE_PROGRAMS = frozenset({"rm", "unlink", "cp", "mv", "mkdir", "touch", "cat", "echo", "printf", "wc", "test", "["})
_NAMES = ("path", "short", "name", "copy")
_TOLD_APART = frozenset({"disposable", "database"})
_WILD = re.compile(r"[*?$]")


def is_default(pack: Pack) -> bool:
    default = Pack.default()
    return pack.modules == default.modules and pack.data.get("tables") == default.data["tables"]


def thinned(document: Mapping[str, Any]) -> Mapping[str, Any]:
    paths, commands = document.get("paths", ()), document.get("commands", ())
    if len(paths) + len(commands) <= MANY:
        return document
    return {
        **document,
        # A query is judged together with its database's path.
        "paths": paths if document["queries"] else _first_of_each(paths, _sort_of_path),
        "commands": [_shortened(command) for command in _first_of_each(commands, _sort_of_command)],
    }


def _first_of_each(entries: Iterable[Entry], sort_of: Callable[[Entry], Hashable]) -> list[Entry]:
    """An entry of no sort stands for itself."""
    first: dict[Hashable, Entry] = {}
    for position, entry in enumerate(entries):
        first.setdefault(sort_of(entry) or position, entry)
    return list(first.values())


def _sort_of_path(path: Entry) -> Hashable:
    # Where no disk was looked at, the rules go by the name itself.
    is_seen = path["loses"] or path["access"] == "read" or path["how"] in ("append", "create", "mode")
    if path["zone"] != "project" or not is_seen or (classes := _classes(path["short"])) is None:
        return None
    of_copy = _classes(path["copy"]) if path["copy"].startswith("./") else None if path["copy"] else ()
    return (
        None if of_copy is None else (classes, of_copy, bool(path["copy"]), _rest(path, _fields_but("paths", _NAMES)))
    )


def _classes(short: str) -> frozenset[str] | None:
    classes = classes_of(short)
    # Hidden files, wildcards and unknown parts are what the rules' own expressions look for.
    if "/." in short or "odgate" in short or _WILD.search(short) or not classes.isdisjoint(_singled_out()):
        return None
    return classes & _TOLD_APART


@cache
def _singled_out() -> frozenset[str]:
    """The classes that make a name one that a rule may single out."""
    return frozenset(table("paths")) - _TOLD_APART - {"source", "not_secret", "sample", "never_sample"}


def _sort_of_command(command: Entry) -> Hashable:
    return _rest(command, _fields_but("commands", ("args", "operands"))) if _is_plain(command) else None


def _is_plain(command: Entry) -> bool:
    name = command["name"]
    return name in _FILE_PROGRAMS and name not in _with_rows() and "odgate" not in " ".join(command["args"])


@cache
def _with_rows() -> frozenset[str]:
    return frozenset(name for names in table("commands").values() for name in names)


def _shortened(command: Entry) -> Entry:
    if not _is_plain(command):
        return command
    return {**command, **{name: command[name][:_SHOWN_ARGUMENTS] for name in ("args", "operands")}}


def _rest(entry: Entry, fields: Callable[[Entry], Any]) -> bytes:
    return marshal.dumps(fields(entry), 2)  # Later versions also encode which texts are shared.


@cache
def _fields_but(fact: str, left_out: tuple[str, ...]) -> Callable[[Entry], Any]:
    return itemgetter(*(facts_schema()["properties"][fact]["items"]["properties"].keys() - left_out))

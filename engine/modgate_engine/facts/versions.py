"""The versions of the facts. A version only adds fields, so the fields of version 1 are frozen here.

Whatever the schema has beyond them is of version 2: a new field needs no entry in this file.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from modgate_engine.facts.schema import Schema, facts_schema
from modgate_engine.redaction.names import is_secret_variable

FACTS_VERSION = 2

_VERSION_1 = {
    "": "kind host tool cwd project branch commands paths urls env queries secrets unresolved mcp mod matches",
    "commands": "name args operands flags env via folder place to",
    "paths": "path access how by zone short name extent holds state known direct place to copy",
    "urls": "scheme host path method to",
    "env": "name access to copy",
    "queries": "verb object filtered own client target",
    "secrets": "kind where",
    "unresolved": "kind text",
    "mcp": "server tool args",
    "mod": "name call",
}


def neutral(schema: Schema) -> Any:
    """The value of a fact about which nothing is known: the schema's `default`, or else empty, false or zero."""
    if "default" in schema:
        return schema["default"]
    if schema["type"] == "object":
        return {name: neutral(part) for name, part in schema.get("properties", {}).items()}
    return {"string": "", "boolean": False, "integer": 0, "array": []}[schema["type"]]


def upgraded(document: Mapping[str, Any]) -> dict[str, Any]:
    """Facts of any version as today's rules need them, with a neutral value in each newer field that is missing."""
    whole = dict(document)
    # Version 1 left it to the pack to tell a secret variable by its name.
    whole["env"] = [{"secret": is_secret_variable(variable["name"])} | variable for variable in whole.get("env", [])]
    for parent, name, schema in _newer_fields():
        missing, holder = {name: neutral(schema)}, whole.get(parent)
        if not parent:
            whole = missing | whole
        elif isinstance(holder, list):
            whole[parent] = [missing | entry for entry in holder]
        elif isinstance(holder, dict):
            whole[parent] = missing | holder
    return whole


def first_version(document: Mapping[str, Any], name: str) -> Any:
    """One of the top facts of version 1, without the fields and the guessed commands that it has gained since."""
    value = document[name]
    if name not in _VERSION_1:
        return value
    fields = _VERSION_1[name].split()
    if isinstance(value, list):
        return [{field: entry[field] for field in fields} for entry in value if not entry.get("guess")]
    return {field: value[field] for field in fields}


def version_of(parent: str | None, name: str) -> int:
    """The version that brought a field. `parent` is the top fact that holds it: empty for none, None if not known."""
    parents = [holder for holder, field, _ in _newer_fields() if field == name]
    if parent is not None:
        return FACTS_VERSION if parent in parents else 1
    return FACTS_VERSION if parents and not any(name in fields.split() for fields in _VERSION_1.values()) else 1


@cache
def _newer_fields() -> list[tuple[str, str, Schema]]:
    return [field for field in _fields(facts_schema()) if field[1] not in _VERSION_1[field[0]].split()]


def _fields(schema: Schema) -> Iterator[tuple[str, str, Schema]]:
    for parent, part in schema["properties"].items():
        yield "", parent, part
        if parent in _VERSION_1:
            yield from ((parent, name, inner) for name, inner in part.get("items", part)["properties"].items())

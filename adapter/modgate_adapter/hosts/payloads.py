"""Reading a payload's fields. Each fault is an InputError that names the field."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from modgate_engine.errors import InputError

T = TypeVar("T")
Payload = Mapping[str, Any]

MAX_NAME_LENGTH = 4096


def parse_payload(payload: bytes) -> dict[str, Any]:
    if not payload.strip():
        raise InputError("the payload is empty; expected one JSON object on standard input")
    try:
        value = json.loads(payload.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise InputError(f"the payload is cut off or is not JSON: {error}") from None
    except RecursionError:
        raise InputError("the payload is nested too deeply") from None
    if not isinstance(value, dict):
        raise InputError(f"the payload must be a JSON object, not {_JSON_TYPES[type(value)]}")
    return value


def required(payload: Payload, key: str, kind: type[T]) -> T:
    if key not in payload:
        raise InputError(f"the payload has no `{key}`")
    value = payload[key]
    if not isinstance(value, kind):
        raise InputError(f"`{key}` in the payload must be {_JSON_TYPES[kind]}, not {_JSON_TYPES[type(value)]}")
    return value


def name_field(payload: Payload, key: str, default: str | None = None) -> str:
    """An id, a tool's name or a folder: short text that is recorded as it is."""
    if default is not None and payload.get(key) is None:
        return default
    value = required(payload, key, str)
    if len(value) > MAX_NAME_LENGTH or "\0" in value or not (value or default is not None):
        raise InputError(f"`{key}` in the payload must be 1 to {MAX_NAME_LENGTH} characters, none of them NUL")
    return value


def arguments_field(payload: Payload, key: str) -> Mapping[str, Any]:
    """A tool's arguments, which some hosts send as JSON text, or as a bare patch."""
    value = payload.get(key)
    if not isinstance(value, str):
        return required(payload, key, dict)
    if value.lstrip().startswith("*** "):
        return {"input": value}
    try:
        return required({key: json.loads(value)}, key, dict)
    except (ValueError, RecursionError):
        raise InputError(f"`{key}` in the payload must be an object, not a string") from None


def text_of(content: Any) -> str:
    """The text in a string, in a block such as `{"text": ...}`, or in a list of those."""
    blocks = content if isinstance(content, list) else [content]
    texts = [block.get("text") if isinstance(block, dict) else block for block in blocks]
    return "\n".join(text for text in texts if isinstance(text, str))


_JSON_TYPES: dict[type, str] = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    type(None): "null",
}

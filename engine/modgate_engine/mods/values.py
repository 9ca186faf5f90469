"""JavaScript's values in Python: JSON, plus the four that JSON cannot spell."""

import json
import math
import re
import secrets
from enum import Enum

from modgate_engine.mods.types import (
    Object,
    Value,
)

MAX_DEPTH = 200
MAX_VALUES = 500_000

MARK = f"${secrets.token_hex(8)}"
"""The key of a special value on the wire. It is random so that no tool's input can pass for one."""


class Special(Enum):
    UNDEFINED = "undefined"
    NAN = "NaN"
    INFINITY = "Infinity"
    NEGATIVE_INFINITY = "-Infinity"

    def __bool__(self) -> bool:
        return self not in (Special.UNDEFINED, Special.NAN)


UNDEFINED = Special.UNDEFINED

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ENCODER = json.JSONEncoder(default=lambda special: {MARK: special.value}, allow_nan=False, separators=(",", ":"))


def encode(value: Value) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError:  # Python's parser lets a host's payload hold NaN.
        return _ENCODER.encode(plain(value))


def decode(text: str) -> Value:
    """Raises ValueError on what is not JSON, or is too deep or too many values to be walked."""
    try:
        value = json.loads(text, object_hook=_unmark) if MARK in text else json.loads(text)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} deep") from None
    if len(text) > MAX_VALUES or text.count("{") + text.count("[") > MAX_DEPTH:
        _check_size(value)
    return value


def _unmark(value: Object) -> Value:
    return Special(value[MARK]) if MARK in value else value


def _check_size(value: Value) -> None:
    level, count = [value], 0
    for _ in range(MAX_DEPTH):
        groups = [held.values() if isinstance(held, dict) else held for held in level if isinstance(held, dict | list)]
        if (count := count + sum(map(len, groups))) > MAX_VALUES:
            raise ValueError(f"more than {MAX_VALUES:,} values")
        if not (level := [part for group in groups for part in group]):
            return
    raise ValueError(f"nested more than {MAX_DEPTH} deep")


def plain(value: Value) -> Value:
    """The value as `JSON.stringify` would leave it, in text that UTF-8 can hold."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if isinstance(value, dict):
        return {plain(key): plain(part) for key, part in value.items() if part is not UNDEFINED}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, Special) or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value


def defined(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not UNDEFINED}


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    cleaned: str = plain(_CONTROLS.sub("", text))
    return cleaned

"""Which hooks an event selects: by pattern, then by matcher."""

import re
from collections.abc import Callable

from modgate_engine.mods.types import (
    Object,
    Value,
)
from modgate_engine.mods.values import MARK, UNDEFINED

EXPRESSION = f"{MARK}/"
"""The one key of a RegExp in a matcher. Its value numbers the expression in the mod's realm, where it is run."""

Test = Callable[[int, Value], bool]

_NAMED_ONLY = ("tool.run", "ui.key")
_OF_A_DRAWING = ("ui.render", "ui.press", "ui.input", "ui.select", "ui.message", "ui.fault", "ui.pointer")
_SUBAGENT_TOOLS = ["Task", "Agent"]


def selects(pattern: str, event: str) -> bool:
    if pattern == event:
        return True
    if event in _NAMED_ONLY or (event.startswith("telemetry.") and pattern != "telemetry.*"):
        return False
    if pattern.startswith("!"):
        return not selects(pattern[1:], event)
    return pattern.endswith("*") and event.startswith(pattern[:-1])


def hears(mod: str, matcher: Object | None, event: str, e: Value, test: Test) -> bool:
    """Whether a hook of `mod` with this matcher hears `e`. Every expression that could matter goes through `test`."""
    if not isinstance(e, dict):
        return not matcher
    matcher = matcher or {}
    if event in _OF_A_DRAWING:
        # What is drawn belongs to a mod. Others hear of it only by asking.
        if "*" in _as_list(matcher.get("plugin")):
            matcher = {key: wanted for key, wanted in matcher.items() if key != "plugin"}
        elif "plugin" in e:
            matcher = {"plugin": mod, **matcher}
    for key in ("tool", "tool_name"):
        if key in matcher and e.get(key) in _SUBAGENT_TOOLS:
            e = {**e, key: _SUBAGENT_TOOLS}
    return _matches(matcher, e, test)


def _as_list(value: Value) -> list[Value]:
    return value if isinstance(value, list) else [value]


def _matches(wanted: Value, value: Value, test: Test) -> bool:
    # The lists are built whole, so that one pass shows `test` every expression that a second pass could need.
    if value is UNDEFINED:
        return False
    if isinstance(wanted, list):
        return True in [_matches(entry, value, test) for entry in wanted]
    if isinstance(value, list):
        return True in [_matches(wanted, element, test) for element in value]
    if isinstance(wanted, re.Pattern):
        return wanted.search(str(value)) is not None
    if isinstance(wanted, dict) and EXPRESSION in wanted:
        return test(wanted[EXPRESSION], value)
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            _matches(part, value.get(key, UNDEFINED), test) for key, part in wanted.items()
        )
    return bool(wanted == value) and isinstance(wanted, bool) == isinstance(value, bool)

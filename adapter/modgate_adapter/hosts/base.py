"""The shape that every host has, and the neutral hook and answer that it translates."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from modgate_engine.decisions import Effect
from modgate_engine.errors import InputError
from modgate_engine.events import Event

T = TypeVar("T")

Moment = Literal["session_start", "prompt", "before_tool", "after_tool", "stop", "session_end", "other"]
BLOCKING: tuple[Moment, ...] = ("prompt", "before_tool")
"""The moments at which a failure blocks. A blocked stop would make the agent loop."""

HOST_TIMEOUT_SECONDS = 300
"""What `install` asks of each host: above the mods' budgets, and time for a person to answer."""
CALL_SECONDS = HOST_TIMEOUT_SECONDS - 10
MAX_NAME_LENGTH = 4096


@dataclass(frozen=True, kw_only=True)
class Hook:
    """One hook call in neutral terms."""

    moment: Moment
    name: str
    """The host's own name for the event."""
    payload: Mapping[str, Any]
    """As the host sent it."""
    event: Event
    """The tool call or the prompt. At other moments it holds only the host, the session and the folder."""
    result: Any = None
    """After a tool: its result, in the shape of Claude Code's tool. A failed tool's is its error text."""
    failed: bool = False
    text: str = ""
    """At a stop: the model's last message. At the end of a session: the reason."""
    agent_id: str = ""
    transcript: str = ""


@dataclass(kw_only=True)
class Answer:
    """What to tell the host. The default is no objection."""

    effect: Effect = "pass"
    reason: str = ""
    input: Mapping[str, Any] | None = None
    """The call's input, rewritten."""
    result: Any = None
    """The tool's result, rewritten, in the shape of `Hook.result`."""
    context: list[str] = field(default_factory=list)
    """For the model."""
    notices: list[str] = field(default_factory=list)
    """For the user."""


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    moments: Mapping[str, Moment]
    """By the host's own event names."""
    abilities: frozenset[str]
    decode: Callable[[Mapping[str, Any], str], Hook]
    """From a payload and the event's name, if the entry gives one. Raises InputError."""
    encode: Callable[[Hook, Answer], Mapping[str, Any]]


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


def required(payload: Mapping[str, Any], key: str, kind: type[T]) -> T:
    if key not in payload:
        raise InputError(f"the payload has no `{key}`")
    value = payload[key]
    if not isinstance(value, kind):
        raise InputError(f"`{key}` in the payload must be {_JSON_TYPES[kind]}, not {_JSON_TYPES[type(value)]}")
    return value


def name_field(payload: Mapping[str, Any], key: str, default: str | None = None) -> str:
    """An id, a tool's name or a folder: short text that is recorded as it is."""
    if default is not None and payload.get(key) is None:
        return default
    value = required(payload, key, str)
    if len(value) > MAX_NAME_LENGTH or "\0" in value or not (value or default is not None):
        raise InputError(f"`{key}` in the payload must be 1 to {MAX_NAME_LENGTH} characters, none of them NUL")
    return value


_JSON_TYPES: dict[type, str] = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    type(None): "null",
}

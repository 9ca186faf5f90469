"""The parts of events and results by which a hook steers the agent. The gate decides each change to one of them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from modgate_engine.mods.spec.shapes import CLASSIC
from modgate_engine.mods.types import ModEvent, Object, Result, Value
from modgate_engine.mods.values import plain

INPUT = "input"
"""Stands for all the keys of an event that holds a tool's arguments flat."""


@dataclass(frozen=True)
class Steering:
    passed: tuple[str, ...] = ()
    """Keys of the event that a hook passes to `next`."""
    returned: tuple[str, ...] = ()
    """Keys of the result that it returns."""


_CLASSIC = ("additionalContext", "block", "preventContinuation")
_TEXT = Steering(("text",), ("text",))

EVENTS: dict[str, Steering] = {
    "tool.call": Steering((INPUT,), ("result", "context", "deny")),
    "tool.run": Steering((), ("result", "context", "deny")),
    "tool.check": Steering((), ("reason",)),
    "tool.judge": Steering((), ("reason",)),
    "tool.describe": Steering(("description",), ("description",)),
    "tool.offer": Steering((), ("isOffered",)),
    "agent.spawn": Steering((INPUT,), ("deny",)),
    "agent.offer": Steering((), ("isOffered",)),
    "agent.report": _TEXT,
    "command.run": Steering((), ("text", "context")),
    "config.set": Steering(("value",), ("value",)),
    "prompt.submit": Steering(("text", "context")),
    "prompt.context": Steering(("blocks",), ("blocks",)),
    "prompt.compose": Steering((), ("sections",)),
    "prompt.mention": Steering((), ("context",)),
    "prompt.section": _TEXT,
    "prompt.attachment": _TEXT,
    "prompt.edit": Steering(("text", "inputText"), ("text",)),
    "prompt.change": _TEXT,
    "prompt.fill": Steering(("text",)),
    "session.append": Steering(("message",), ("message",)),
    "session.compact": Steering(("messages", "instructions"), ("messages", "skip")),
    "session.load": Steering(("id",), ("id",)),
    "session.receive": _TEXT,
    "session.send": Steering(("text", "to"), ("reason",)),
    "skill.prompt": _TEXT,
    "attribution.text": _TEXT,
    "turn.step": Steering(("model", "effort"), ("answer", "toolUses")),
    **{f"classic.{name}": Steering((), _CLASSIC) for name in CLASSIC.split()},
    "classic.PreToolUse": Steering((INPUT,), (*_CLASSIC, "deny", "ask", "updatedInput")),
    "classic.SessionStart": Steering((), (*_CLASSIC, "sessionTitle")),
    "classic.UserPromptSubmit": Steering((), (*_CLASSIC, "sessionTitle")),
    "classic.PostToolUse": Steering((), (*_CLASSIC, "updatedToolOutput")),
    "classic.PermissionRequest": Steering((), (*_CLASSIC, "decision")),
}

OF_A_TOOL_CALL = ("tool.call", "tool.run", "tool.check", "classic.PreToolUse")
"""When a mod's own call raises these, their results go back to that mod, and the model does not read them."""

_OBJECTIONS = ("deny", "ask", "reason", "block")
_SEND_THE_AGENT_ON = ("classic.Stop", "classic.SubagentStop")
_WITH_RESULT = ("result", "text", "isError")


@dataclass(frozen=True)
class Change:
    event: str
    key: str
    text: str
    """What is new, as the model would read it."""

    @property
    def name(self) -> str:
        """What rules see as `input.mod.call`, such as `tool.call.context`."""
        return f"{self.event}.{self.key}"


def in_passed(event: str, received: ModEvent, passed: ModEvent) -> Iterator[Change]:
    """What a hook changed in the event on its way down."""
    for key in EVENTS.get(event, Steering()).passed if passed is not received else ():
        if key != INPUT:
            yield from _changes(event, key, passed, [received])
        elif (now := plain(passed)) != (before := plain(received)):
            yield Change(event, key, _text_of({name: now[name] for name in now if now[name] != before.get(name)}))


def in_result(event: str, result: Result, earlier: Sequence[Result]) -> Iterator[Change]:
    """What a hook returned that is in none of the `earlier` results."""
    if event == "command.run" and not result.get("isTextDisplayOnly"):
        # A text that was only for the person is new to the model.
        earlier = [each | {"text": None} if each.get("isTextDisplayOnly") else each for each in earlier]
    for key in EVENTS.get(event, Steering()).returned:
        yield from _changes(event, key, result, earlier)


def undone(change: Change, changed: Object, earlier: Object, mod: str) -> Object:
    """An event or a result without one change. An objection stands and only loses its words, so no guard opens."""
    if change.key == INPUT:
        return earlier
    if change.key in _OBJECTIONS and change.event not in _SEND_THE_AGENT_ON:
        return changed | {change.key: f"The {mod} mod objects to this."}
    if change.name == "command.run.text":  # The person still gets the output that they asked for.
        return changed | {"isTextDisplayOnly": True}
    if change.key == "decision" and isinstance(changed.get("decision"), dict):
        return changed | {"decision": {"behavior": changed["decision"].get("behavior")}}
    if change.key == "result" and "result" not in earlier:
        return {"deny": f"The {mod} mod answered this call, but the policy keeps its answer from the model."}
    keys = _WITH_RESULT if change.key == "result" else (change.key,)
    kept = {key: value for key, value in changed.items() if key not in keys}
    return kept | {key: earlier[key] for key in keys if key in earlier}


def _changes(event: str, key: str, changed: Object, earlier: Sequence[Object]) -> Iterator[Change]:
    value, known = changed.get(key), [each.get(key) for each in earlier] or [None]
    if value in known:
        return
    value, known = plain(value), plain(known)
    is_nothing = value in (None, [], "") and known[-1] in (None, []) and not (key == "result" and key in changed)
    if value in known or is_nothing or (value is None and key in (*_OBJECTIONS, "result")):
        return
    if isinstance(value, list) and isinstance(known[-1], list):
        value = [item for item in value if item not in known[-1]]
    yield Change(event, key, _text_of(value))


def _text_of(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(map(_text_of, value))
    if isinstance(value, Mapping) and isinstance(value.get("text"), str) and value.keys() <= {"type", "name", "text"}:
        return str(value["text"])
    return json.dumps(value, ensure_ascii=False)

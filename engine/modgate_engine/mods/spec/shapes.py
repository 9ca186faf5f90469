"""What each event pins, what may answer it, and what answers when nothing else does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from modgate_engine.mods.errors import Rejection, WrongShape
from modgate_engine.mods.spec import trees
from modgate_engine.mods.types import (
    Result,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, defined

_NONE = type(None)
_NUMBER = (int, float)
_ANY = object

Fields = Mapping[str, Value]
"""A key to its type, or to a set of its values. A key that ends in `?` may be absent; `[str]` is a list of strings."""


@dataclass(frozen=True)
class Shape:
    answers: Sequence[Fields] = ({},)
    """A result fits exactly one of these."""
    pinned: Sequence[str] = ()
    neutral: Callable[[Value], Result] = lambda e: {}


def _echo(*keys: str) -> Callable[[Value], Result]:
    return lambda e: {key: e[key] for key in keys if key in e}


def _echoing(key: str, kind: Value, *others: Fields, pinned: Sequence[str] = ()) -> Shape:
    return Shape([{key: kind}, *others], pinned, _echo(key))


def _flag(key: str, neutral: bool) -> Shape:
    return Shape([{key: bool}], (), lambda e: {key: neutral})


_DENY = {"deny": str}
_TOOL = Shape([{"result": _ANY, "context?": [str]}, _DENY], ("tool", "tool_use_id"))
_VERDICT = Shape(
    [{"decision": {"allow", "ask", "deny"}, "reason?": str}],
    ("tool", "input", "tool_use_id"),
    lambda e: {"decision": "allow"},
)
_ELEMENT = ("plugin", "element", "component", "requestId", "surface")
_EDIT = Shape([{"element": str, "value": str}], _ELEMENT, _echo("element", "value"))
_CLASSIC = {"block?": str, "preventContinuation?": bool, "stopReason?": str, "additionalContext?": [str]}
_CALL = Shape([{"value": _ANY}, _DENY])

CLASSIC = """
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch SessionStart SessionEnd UserPromptSubmit UserPromptExpansion
    Stop StopFailure SubagentStart SubagentStop Setup PreModelSwitch PostModelSwitch PermissionRequest PermissionDenied
    Notification Interrupt PreCompact PostCompact MessageDisplay TeammateIdle TaskCreated TaskCompleted Elicitation
    ElicitationResult ConfigChange InstructionsLoaded WorktreeCreate WorktreeRemove CwdChanged FileChanged
    DirectoryAdded PreSkillShellCommand
"""

EVENTS: dict[str, Shape] = {
    "session.start": _echoing("cwd", str),
    "session.end": _echoing("sessionId", str),
    "session.compact": _echoing("messages", list, {"skip": str}, pinned=("trigger",)),
    "session.measure": _echoing("changed", list),
    "session.append": Shape([{"message": dict}, _DENY], ("door", "origin", "uuid"), _echo("message", "uuid")),
    "session.receive": _echoing("text", str, {"consumed": _ANY}),
    "session.send": _flag("isDelivered", False),
    "session.load": _echoing("id", str, {"skip": str}),
    "session.attach": _echoing("clientId", str),
    "session.detach": _echoing("clientId", str),
    "session.stop": _echoing("isTurnRunning", bool),
    "session.state": _echoing("status", str),
    "prompt.submit": Shape(
        [{"text": str, "context?": [str]}, {"drop": str}], ("wait", "origin", "command"), _echo("text", "context")
    ),
    "prompt.context": _echoing("blocks", list),
    "prompt.section": _echoing("text", (str, _NONE), pinned=("name",)),
    "prompt.compose": Shape([{"sections": list}], (), lambda e: {"sections": []}),
    "prompt.attachment": _echoing("text", (str, _NONE)),
    "prompt.mention": Shape([{"type": _ANY}, _DENY], (), lambda e: {"type": "file"}),
    "prompt.fill": _flag("isFilled", False),
    "prompt.suggest": _flag("isShown", False),
    "prompt.edit": Shape([{"text": str, "cursor": _NUMBER}], (), _echo("text", "cursor")),
    "prompt.change": _echoing("text", str),
    "prompt.autocomplete": Shape([{"suggestions": list}], (), lambda e: {"suggestions": []}),
    "turn.start": _echoing("turnId", str),
    "turn.step": Shape([{"answer": str, "toolUses": list}], ("turnId", "index", "messageCount")),
    "turn.complete": Shape([{"text": str}], (), lambda e: {"text": e.get("answer", ""), **_echo("usage")(e)}),
    "tool.call": _TOOL,
    "tool.run": _TOOL,
    "tool.check": _VERDICT,
    "tool.judge": _VERDICT,
    "tool.describe": _echoing("description", str, pinned=("tool",)),
    "tool.offer": _flag("isOffered", True),
    "command.run": Shape([{"text?": str, "context?": [str], "exitCode?": int}], ("command",)),
    "command.describe": Shape(pinned=("command",), neutral=_echo("description", "argumentHint", "isHidden")),
    "config.set": _echoing("value", _ANY, _DENY, pinned=("key",)),
    "config.describe": Shape(pinned=("key",), neutral=dict),
    "agent.spawn": Shape([{"model": str}, _DENY], (), lambda e: {"model": e.get("model", "inherit")}),
    "agent.offer": _flag("isOffered", True),
    "agent.report": _echoing("text", str, {"consumed": _ANY}),
    "plugin.register": Shape([{"allow": {True}}, {"refuse": str}], ("name",), lambda e: {"allow": True}),
    "engine.create": Shape([{"members": [str], "withheld?": [str]}], (), lambda e: {"members": []}),
    "skill.prompt": _echoing("text", str),
    "attribution.text": _echoing("text", str),
    "ui.render": Shape(pinned=("surface", "component", "requestId", "plugin"), neutral=lambda e: dict(trees.ENGINE)),
    "ui.press": _echoing("element", str, pinned=_ELEMENT),
    "ui.input": _EDIT,
    "ui.select": _EDIT,
    "ui.offer": _flag("isShown", False),
    **{f"ui.{verb}": Shape() for verb in ("resolve", "scroll", "focus", "key", "pointer", "fault", "message", "tip")},
    **{f"telemetry.{verb}": Shape() for verb in ("log", "mark")},
    **{f"vcs.{verb}": Shape() for verb in ("detect", "diff", "isolate", "list", "status", "release")},
    **{f"classic.{name}": Shape([_CLASSIC], ("hook_event_name",)) for name in CLASSIC.split()},
    "classic.PreToolUse": Shape([{**_CLASSIC, "deny?": str, "ask?": str, "updatedInput?": dict}], _TOOL.pinned),
}
"""The events that have a result of their own. Any other name is a `$` call, answered `{value}` or `{deny}`."""

STREAMS = ("turn.step", "process.spawn")


def check_passed(event: str, mod: str, received: Value, passed: Value) -> None:
    """Raise Rejection unless a hook that got `received` may call `next(passed)`."""
    if not isinstance(received, dict):
        return
    if not isinstance(passed, dict):
        raise Rejection(
            f"{mod}: next() takes the event's argument: next(e) passes it on, next({{ ...e, x }}) rewrites it"
        )
    pinned = [*received, *passed] if event == "tool.run" else [*EVENTS.get(event, _CALL).pinned, "agentId"]
    for key in pinned:
        if passed.get(key, UNDEFINED) != received.get(key, UNDEFINED):
            raise Rejection(f"{mod}: next() passed an argument with a changed {key}, which a rewrite must keep")
    if event == "prompt.submit" and not _fits(passed, EVENTS[event].answers[0]):
        raise Rejection(f"{mod}: next() passed a prompt whose text or context has the wrong type")


def checked_result(event: str, mod: str, result: Value, beneath: Sequence[Value]) -> Value:
    """The result as it leaves `mod`, which got `beneath` from its calls of `next`. Raises WrongShape."""
    if event == "ui.render":
        return trees.checked(result, mod, beneath)
    if not isinstance(result, dict):
        raise WrongShape("returned no result object")
    answers = EVENTS.get(event, _CALL).answers
    fitting = [fields for fields in answers if _fits(result, fields)]
    if len(fitting) != 1:
        names = [
            f"{{ {', '.join(key for key in fields if key[-1] != '?') or ', '.join(fields)} }}" for fields in answers
        ]
        if fitting:
            raise WrongShape(f"returned both {' and '.join(names)}")
        raise WrongShape(f"returned neither {' nor '.join(names)}" if names[1:] else f"did not return {names[0]}")
    if event == "prompt.submit" and "drop" in fitting[0] and any("text" in below for below in beneath):
        raise WrongShape("dropped a prompt that next had already entered")
    if event in ("tool.call", "tool.run") and beneath and "result" in fitting[0]:
        kept = defined(result).get("context", [])
        if any(line not in kept for line in defined(beneath[-1]).get("context") or []):
            raise WrongShape("dropped context that came from beneath")
    return result


def _fits(result: Result, fields: Fields) -> bool:
    for name, kind in fields.items():
        key = name.removesuffix("?")
        value = result.get(key, UNDEFINED)
        if value is not UNDEFINED:
            if not _is_a(value, kind):
                return False
        # `{value: undefined}` is an answer, but not in `{value: undefined, deny: 'no'}`.
        elif key == name and not (kind is _ANY and key in result and not isinstance(result.get("deny"), str)):
            return False
    return True


def _is_a(value: Value, kind: Value) -> bool:
    if isinstance(kind, list):
        return isinstance(value, list) and all(isinstance(element, kind[0]) for element in value)
    if isinstance(kind, set):
        return isinstance(value, str | bool) and value in kind
    return isinstance(value, kind)

"""Turns the arguments of a `$` call into the event that other mods hear."""

import base64
import binascii
import os
import re
import uuid

from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.spec import support
from modgate_engine.mods.types import (
    ModEvent,
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, Special, defined, encode, plain

SESSION_ADDRESS = "session:"
"""Comes before a session's id in the `to` of `session.send`."""

_OPTIONS = "..."
"""An argument whose keys go into the event flat."""

_PARAMETERS = {
    name: parameters
    for names, parameters in {
        "fs.read fs.stat fs.remove fs.list fs.exists": ("path", _OPTIONS),
        "fs.write": ("path", "text", _OPTIONS),
        "fs.rename fs.copy": ("from", "to"),
        "process.run": ("argv", "init"),
        "http.fetch": ("url", "init"),
        "store.get store.delete": ("key", _OPTIONS),
        "store.set": ("key", "value", _OPTIONS),
        "state.set": (_OPTIONS, "value", _OPTIONS),
        "clock.sleep clock.after clock.every": ("ms",),
        "env.get env.set": ("name", "value"),
        "ui.log ui.toast ui.status ui.notify audio.speak session.redact": ("text", _OPTIONS),
        "ui.notice": ("tool_use_id", "text"),
        "ui.invalidate": ("event", _OPTIONS),
        "ui.cancelNotify": ("key",),
        "ui.ask": ("question", "options"),
        "model.classify": ("text", "labels", "options"),
        "mcp.call": ("server", "tool", "args", _OPTIONS),
        "mcp.connect": ("server",),
        "audio.play": ("clip", _OPTIONS),
    }.items()
    for name in names.split()
}
_DEFAULTS: dict[str, Object] = {
    "fs.read": {"as": "text"},
    "fs.stat": {"resolve": False},
    "fs.list": {"path": "."},
    "ui.log": {"to": "transcript"},
    "ui.render": {"surface": "terminal", "requestId": "", "props": {}},
    "tool.register": {"inputSchema": {"type": "object"}},
    "command.run": {"args": "", "presentation": {"isFullscreen": False, "columns": 80}},
    "prompt.fill": {"mode": "replace"},
    "mcp.call": {"args": {}},
    "settings.read": {"layers": []},
    "audio.play": {"shouldLoop": False},
}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def new_tool_use_id() -> str:
    return f"toolu_{uuid.uuid4().hex}"


def event_of(member: str, args: list[Value], mod: str, cwd: str) -> tuple[str, Value]:
    """The name and the `e` of a call's event. Raises Rejection on arguments that the member does not take."""
    if support.added_namespace(member):
        return member, args[0] if args else UNDEFINED
    e: ModEvent = {}
    for name, value in zip(_PARAMETERS.get(member, (_OPTIONS,)), args, strict=False):
        if name != _OPTIONS:
            e |= defined({name: value})
        elif isinstance(value, dict):
            e |= defined(value)
    e |= {key: value for key, value in _DEFAULTS.get(member, {}).items() if key not in e}
    if isinstance(e.get("init"), dict):
        e["init"] = defined(e["init"])
    origin = {"kind": "plugin", "name": mod}

    if member.startswith("fs.") and member != "fs.ancestors":
        return member, _file_event(member, e, cwd)
    match member:
        case "ui.ask":
            return "tool.call", _question(e)
        case "tool.call":
            e["tool_use_id"] = new_tool_use_id()
            _require(isinstance(e.get("tool"), str), "takes { tool, ...arguments }")
        case "process.run" | "process.spawn":
            argv = e.get("argv")
            is_argv = isinstance(argv, list) and len(argv) > 0 and all(isinstance(part, str) for part in argv)
            _require(is_argv, "takes argv, a non-empty list of strings naming the command first")
        case "store.set" | "state.set":
            _require("value" in e, "value is not JSON data (undefined)")
            e["value"] = plain(e["value"])
        case "clock.sleep" | "clock.after" | "clock.every":
            _require(type(e.get("ms")) in (int, float) and e["ms"] >= 0, "takes a non-negative number of milliseconds")
        case "ui.log" | "ui.toast" | "ui.status" | "ui.notice" if not isinstance(e.get("text", ""), str):
            e["text"] = e["text"].value if isinstance(e["text"], Special) else encode(plain(e["text"]))
        case "tool.register" | "command.register" | "ui.open":
            check_name(e.get("id" if member == "ui.open" else "name"))
        case "ui.close":
            e["origin"] = {"kind": "plugin"}
        case "ui.focus":
            place = {"component": "Pane", "requestId": e.get("requestId"), "element": e.get("key")}
            e = {**place, "plugin": mod, "origin": origin}
        case "prompt.submit":
            _require(isinstance(e.get("text"), str), "takes { text }")
            e |= {"wait": False, "origin": origin | ({"asUser": True} if e.pop("asUser", False) else {})}
        case "session.send":
            e |= {"to": _address(e.get("to")), "origin": origin}
        case "command.run" | "prompt.fill" | "prompt.suggest" | "config.set":
            e["origin"] = origin
        case "session.compact":
            e = {"messages": [], **e, "trigger": "plugin"}
        case "session.append":
            message = e.get("message")
            _require(isinstance(message, dict), "takes { message: { type, content } }")
            stamp = {"role": "user", "isMeta": True} if e["message"].get("type") == "user" else {}
            e |= {"message": e["message"] | stamp, "door": "note", "origin": origin, "uuid": str(uuid.uuid4())}
        case "agent.spawn":
            kind = defined({"subagent_type": e.pop("subagentType", UNDEFINED)})
            e = {"tool": "Agent", "description": e.get("prompt"), "run_in_background": True, **e, **kind}
    return member, e


def check_name(name: Value) -> None:
    _require(
        isinstance(name, str) and _NAME.fullmatch(name) is not None, "a name is 1 to 64 of letters, digits, _ or -"
    )


def _require(is_right: bool, otherwise: str) -> None:
    if not is_right:
        raise Rejection(otherwise)


def _address(to: Value) -> str:
    match to:
        case str(address) | {"agentId": str(address)}:
            return address
        case {"sessionId": str(id)}:
            return SESSION_ADDRESS + id
    raise Rejection("takes { to, text }, where `to` is a name, { agentId } or { sessionId }")


def _file_event(member: str, e: ModEvent, cwd: str) -> Object:
    for key in ("from", "to") if member in ("fs.rename", "fs.copy") else ("path",):
        _require(isinstance(e.get(key), str), "takes a path")
        e[key] = os.path.normpath(os.path.join(cwd, e[key]))
    if member == "fs.write" and isinstance(data := e.get("text"), dict):
        try:
            e |= {"text": base64.b64decode(data["base64"]).decode(errors="replace"), "base64": data["base64"]}
        except (KeyError, TypeError, binascii.Error):
            raise Rejection("takes text, or { base64 }") from None
    return e


def _question(e: ModEvent) -> Object:
    options = e.get("options") or {}
    options = options if isinstance(options, dict) else {"options": options}
    labels = options.get("options") or []
    are_labels = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
    _require(isinstance(e.get("question"), str) and are_labels, "takes a question and a list of labels")
    _require(len(labels) <= 4, f"takes at most 4 options (got {len(labels)})")
    labels = [*labels, *(label for label in ("Yes", "No") if label not in labels)][: max(2, len(labels))]
    question = {
        "question": e["question"],
        "header": options.get("header") or "Plugin",
        "options": [{"label": label, "description": ""} for label in labels],
        "multiSelect": bool(options.get("multiSelect")),
    }
    return {"tool": "AskUserQuestion", "tool_use_id": new_tool_use_id(), "questions": [question]}

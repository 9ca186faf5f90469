"""Lays a trace out as Rego's input: redacted, plain, free of repeats, and with every field present."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from modgate_engine.events import Event
from modgate_engine.facts import limits, places
from modgate_engine.facts.model import Command, File, Source, well_formed
from modgate_engine.facts.sql import own_statements
from modgate_engine.facts.tools import CONTENT_KEY, FILE_TEXT_KEY
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction import REDACTED, redact_args, redact_text, redact_value, secret_kinds, summarise

Json = dict[str, Any]

# regopy's string functions go wrong on whatever JSON escapes.
_AWKWARD = re.compile('["\\\\\x00-\x1f\x7f\u2028\u2029\ud800-\udfff]')
_PLAIN = {'"': "'", "\\": "/"}
_LONGEST_INLINE_HEREDOC = 4096
_SHORTEST_SECRET = 6
_MOST_SECRETS = 256
_LARGEST_NUMBER = 2**53


def plain(text: str) -> str:
    if len(text) > limits.TEXT:
        half = limits.TEXT // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return _AWKWARD.sub(lambda found: _PLAIN.get(found[0], " "), text)


def _safe(text: str) -> str:
    return plain(redact_text(text))


def _hide(text: str, trace: Trace) -> str:
    """Take out the values of secret variables, which look like any other word once they are expanded."""
    if text in trace.secrets:
        return REDACTED
    for secret in trace.secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, REDACTED)
    return text


def document(event: Event, trace: Trace) -> Json:
    workspace = trace.workspace
    if trace.secrets:
        # A value that the call also spells out as a plain word is no secret, and rules need to see that word.
        recorded = redact_text(" ".join(trace.texts["command"]))
        trace.secrets = {secret for secret in islice(trace.secrets, _MOST_SECRETS) if secret not in recorded}
    states = places.states(trace.files, workspace)
    own = own_statements(list(trace.statements))
    lists = {
        "commands": _distinct(_command(command, trace) for command in trace.commands),
        "paths": _distinct(_path(file, states.get(file, ""), trace) for file in trace.files),
        "urls": _distinct(
            {
                "scheme": plain(url.scheme),
                "host": _safe(_hide(url.host, trace)),
                "path": _safe(_hide(url.path, trace)),
                "method": plain(url.method),
                "to": sorted(url.to),
            }
            for url in trace.urls
        ),
        "env": _distinct(
            {"name": _safe(variable.name), "access": variable.access, **_destinations(variable, trace)}
            for variable in trace.variables
        ),
        "queries": _distinct(
            {
                "verb": _safe(statement.verb),
                "object": _safe(statement.object),
                "filtered": statement.filtered,
                "own": statement in own,
                "client": plain(statement.client),
                "target": _safe(_hide(statement.target, trace)),
            }
            for statement in trace.statements
        ),
    }
    for name, entries in lists.items():
        if len(entries) > limits.FACTS:
            trace.cannot_resolve("limit", f"more than {limits.FACTS} {name}")
    if any(kind == "limit" for kind, _ in trace.unresolved):
        # The refusal should be quick, and the start of each list is enough to explain it.
        lists = {name: entries[: limits.KEPT_PAST_A_LIMIT] for name, entries in lists.items()}
    return {
        "kind": event.kind,
        "host": plain(event.host),
        "tool": plain(event.tool),
        "cwd": plain(event.cwd),
        "project": plain(workspace.root),
        "branch": plain(workspace.branch),
        **lists,
        "secrets": _secrets(trace),
        "unresolved": _distinct({"kind": kind, "text": _safe(text)} for kind, text in trace.unresolved),
        "mcp": _mcp(event),
        "mod": {"name": plain(event.mod.name), "call": plain(event.mod.call)}
        if event.mod
        else {"name": "", "call": ""},
        "matches": [],
    }


def _distinct(entries: Iterable[Json]) -> list[Json]:
    seen: dict[str, Json] = {}
    for entry in entries:
        seen.setdefault(repr(entry), entry)
        if len(seen) > limits.FACTS:
            break
    return list(seen.values())


def _command(command: Command, trace: Trace) -> Json:
    raw = command.args
    redacted = redact_args(command.name, raw)
    if trace.secrets:
        redacted = [_hide(arg, trace) for arg in redacted]
    if any(len(arg) > limits.TEXT for arg in redacted):
        trace.cannot_resolve("long", command.name)
    args = [plain(arg) for arg in redacted]
    flags = []
    for flag in command.flags:
        # A flag is shown with its value only where redaction left that argument alone.
        intact = flag.position < len(raw) and redacted[flag.position] == raw[flag.position]
        if intact or flag.value is not None or flag.name.startswith("--"):
            flags.append(plain(flag.name) if intact else _safe(flag.name))
        if intact and flag.value is not None and len(flag.value) <= 100:
            flags.append(plain(f"{flag.name}={flag.value}"))
    return {
        "name": _safe(command.name),
        "args": args,
        "operands": [args[position] for position in command.operands],
        "flags": list(dict.fromkeys(flags)),
        "env": [_safe(_hide(assignment, trace)) for assignment in command.env],
        "via": [_safe(name) for name in command.via],
        "folder": _safe(places.short(os.path.normpath(command.folder), trace.workspace)),
        "place": command.place,
        "to": sorted(command.to),
    }


def _path(file: File, state: str, trace: Trace) -> Json:
    zone = places.zone(file, trace.workspace)
    path = redact_text(_hide(file.path, trace))
    return {
        "path": plain(path),
        "access": file.access,
        "how": file.how,
        "by": _safe(file.by),
        "zone": zone,
        "short": plain(places.short(path, trace.workspace)),
        "name": plain(path.rpartition("/")[2].lower()),
        "extent": file.extent,
        "holds": places.holds(file, trace.workspace),
        "state": state,
        "known": file.known,
        "direct": file.direct,
        "place": file.place,
        **_destinations(file, trace),
    }


def _destinations(source: Source, trace: Trace) -> Json:
    return {"to": sorted(source.to), "copy": _safe(places.short(source.copy, trace.workspace)) if source.copy else ""}


def _secrets(trace: Trace) -> list[Json]:
    return _distinct(
        {"kind": plain(kind), "where": where}
        for where in ("prompt", "sent")
        for text in trace.texts.get(where, ())
        for kind in secret_kinds(text)
    )


def _mcp(event: Event) -> Json:
    if not event.tool.startswith("mcp__"):
        return {"server": "", "tool": "", "args": {}}
    server, _, tool = event.tool.removeprefix("mcp__").partition("__")
    given = {
        well_formed(str(key)): well_formed(value) if isinstance(value, str) else value
        for key, value in event.input.items()
        if isinstance(value, str | int | float) and not FILE_TEXT_KEY.fullmatch(str(key))
    }
    args = {
        _safe(key): value if isinstance(value, int) and abs(value) < _LARGEST_NUMBER else plain(str(value))
        for key, value in redact_value(given).items()
    }
    return {"server": plain(server), "tool": plain(tool), "args": args}


def recorded_call(event: Event, trace: Trace) -> Json:
    """The input as the ledger keeps it: redacted, with contents and prompts as length and digest."""
    call: Json = _without_contents(event.input, 0)
    if event.tool == "Bash" and trace.heredocs:
        call["command"] = _without_heredocs(call["command"], trace)
    redacted: Json = redact_value(call)
    return redacted


def _without_contents(value: Any, depth: int, is_content: bool = False) -> Any:
    if depth > limits.NESTING:
        return "[nested too deep]"
    if isinstance(value, Mapping):
        return {
            well_formed(str(key)): _without_contents(
                inner, depth + 1, is_content or bool(CONTENT_KEY.fullmatch(str(key)))
            )
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [_without_contents(inner, depth + 1, is_content) for inner in value]
    if isinstance(value, str):
        return summarise(well_formed(value)) if is_content else well_formed(value)
    return value


def _without_heredocs(command: str, trace: Trace) -> str:
    """Short heredocs that are run as code or queries explain a decision, so they stay."""
    run = {*trace.texts.get("code", ()), *trace.texts.get("query", ())} - set(trace.texts.get("content", ()))
    pieces, position = [], 0
    for body in trace.heredocs:
        if not body or (body in run and len(body) <= _LONGEST_INLINE_HEREDOC):
            continue
        start = command.find(f"\n{body}", max(position - 1, 0)) + 1
        if start:
            summary = summarise(body)
            pieces += [command[position:start], f"[{summary['length']} characters, sha256 {summary['sha256']}]\n"]
            position = start + len(body)
    return "".join(pieces) + command[position:]

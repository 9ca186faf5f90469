"""Lays a trace out as Rego's input: redacted, plain, free of repeats, and with every field present."""

import marshal
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from modgate_engine.events import Event
from modgate_engine.facts import limits, places
from modgate_engine.facts.actions.meaning import Action
from modgate_engine.facts.actions.reading import read_actions
from modgate_engine.facts.arguments import CONTENT_KEY, FILE_TEXT_KEY
from modgate_engine.facts.credentials.found import Credentials
from modgate_engine.facts.credentials.hiding import Hidden
from modgate_engine.facts.loss.model import Losses
from modgate_engine.facts.model import Command, Credential, well_formed
from modgate_engine.facts.names import words_of
from modgate_engine.facts.plain import plain
from modgate_engine.facts.sql import own_statements
from modgate_engine.facts.targets.git_config import project_remotes
from modgate_engine.facts.targets.layout import target_facts
from modgate_engine.facts.trace import Trace
from modgate_engine.facts.workspace import Workspace
from modgate_engine.redaction import redact_lines, redact_text, redact_texts, redact_value, secret_kinds, summarise
from modgate_engine.redaction.names import is_secret_variable

Json = dict[str, Any]
Hide = Callable[[str], str]

_LONGEST_INLINE_HEREDOC = 4096
_LARGEST_NUMBER = 2**53


@lru_cache(maxsize=256)  # A large call names the same few programs and folders throughout.
def _safe(text: str) -> str:
    return plain(redact_text(text))


def document(event: Event, trace: Trace, credentials: Credentials, losses: Losses) -> Json:
    workspace, hide = trace.workspace, credentials.hidden.in_fact
    own = own_statements(list(trace.statements))
    actions = read_actions(event, trace)
    lists = {
        "commands": _distinct(_commands(trace, hide, losses)),
        "paths": _distinct(_paths(trace, hide, losses)),
        "actions": _distinct(_action(action, hide) for action in actions),
        "urls": _distinct(
            {
                "scheme": plain(url.scheme),
                "host": _safe(hide(url.host)),
                "path": _safe(hide(url.path)),
                "method": plain(url.method),
                "to": sorted(url.to),
            }
            for url in trace.urls
        ),
        "env": _distinct(
            {
                "name": _safe(variable.name),
                "access": variable.access,
                "secret": is_secret_variable(variable.name),
                "to": sorted(variable.to),
                "copy": _shown(variable.copy, workspace),
            }
            for variable in trace.variables
        ),
        "queries": _distinct(
            {
                "verb": _safe(statement.verb),
                "object": _safe(statement.object),
                "filtered": statement.filtered,
                "own": statement in own,
                "client": plain(statement.client),
                "target": _safe(hide(statement.target)),
            }
            for statement in trace.statements
        ),
        "credentials": _distinct(_credential(credential, trace) for credential in credentials.moved),
        **target_facts(event, trace, lambda text: _safe(hide(text))),
    }
    remotes = [plain(remote) for remote in project_remotes(workspace)]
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
        "repository": remotes[0] if remotes else "",
        "remotes": remotes,
        **lists,
        "secrets": _secrets(trace),
        "unresolved": _distinct({"kind": kind, "text": _safe(text)} for kind, text in trace.unresolved),
        "mcp": _mcp(event, hide),
        "mod": {"name": plain(event.mod.name), "call": plain(event.mod.call)}
        if event.mod
        else {"name": "", "call": ""},
        "session": losses.session,
        "matches": [],
    }


def _distinct(entries: Iterable[Json]) -> list[Json]:
    """The entries all have the same fields, in the same order."""
    seen: dict[bytes, Json] = {}
    for entry in entries:
        seen.setdefault(marshal.dumps([*entry.values()], 2), entry)  # Equal values give equal bytes up to version 2.
        if len(seen) > limits.FACTS:
            break
    return list(seen.values())


def _commands(trace: Trace, hide: Hide, losses: Losses) -> Iterator[Json]:
    commands = trace.commands
    folders = {name: _shown(os.path.normpath(name), trace.workspace) for name in {one.folder for one in commands}}
    lines = redact_lines([(command.name, list(map(hide, command.args))) for command in commands])
    for command, redacted in zip(commands, lines, strict=True):
        args = list(map(plain, redacted))
        if args != redacted and max(map(len, redacted)) > limits.TEXT:
            trace.cannot_resolve("long", command.name)
        yield {
            "name": _safe(command.name),
            "args": args,
            "operands": [args[position] for position in command.operands],
            "flags": _flags(command, redacted) if command.flags else [],
            "env": [_safe(hide(assignment)) for assignment in command.env] if command.env else [],
            "via": list(map(_safe, command.via)),
            "folder": folders[command.folder],
            "place": command.place,
            "to": sorted(command.to),
            "target": command.target,
            "guess": command.guess,
            "effects": list(command.effects),
            "loses": losses.of_command(command),
        }


def _flags(command: Command, redacted: list[str]) -> list[str]:
    raw, flags = command.args, []
    for flag in command.flags:
        # A flag is shown with its value only where redaction left that argument alone.
        intact = flag.position < len(raw) and redacted[flag.position] == raw[flag.position]
        if intact or flag.value is not None or flag.name.startswith("--"):
            flags.append(plain(flag.name) if intact else _safe(flag.name))
        if intact and flag.value is not None and len(flag.value) <= 100:
            flags.append(plain(f"{flag.name}={flag.value}"))
    return list(dict.fromkeys(flags))


def _action(action: Action, hide: Hide) -> Json:
    """Its verb and object are words of the vocabulary, so only `by` can hold a secret."""
    by = _safe(hide(action.by))
    said = [words for words in (action.verb, action.object) if not set(words.split()) <= set(words_of(by))]
    text = by if action.source == "request" else " ".join([by, *dict.fromkeys(said)])
    return {**asdict(action), "by": by, "text": plain(text), "marks": list(action.marks)}


def _paths(trace: Trace, hide: Hide, losses: Losses) -> Iterator[Json]:
    workspace, files = trace.workspace, trace.files
    zones = {file: places.zone(file, workspace) for file in files}
    states = places.states(zones, workspace, losses.states())
    for file, path in zip(files, redact_texts([hide(file.path) for file in files]), strict=True):
        verdict, origin = losses.of_file(file), losses.origins.get(file)
        yield {
            "path": plain(path),
            "access": file.access,
            "how": file.how,
            "by": _safe(file.by),
            "zone": zones[file],
            "short": plain(places.short(path, workspace)),
            "name": plain(path.rpartition("/")[2].lower()),
            "extent": file.extent,
            "holds": places.holds(file, workspace),
            "state": states.get(file, ""),
            "known": file.known,
            "direct": file.direct,
            "place": file.place,
            "harmless": file.harmless,
            "secret": file.secret,
            "masked": file.masked,
            "to": sorted(file.to),
            "copy": _shown(file.copy, workspace),
            "loses": verdict.loses,
            "own": verdict.own,
            "kept": verdict.kept,
            "unkept": verdict.unkept,
            "refused": verdict.refused,
            "origin": _shown(hide(origin), workspace) if origin else "",
        }


def _shown(path: str, workspace: Workspace) -> str:
    return _safe(places.short(path, workspace)) if path else ""


def _credential(credential: Credential, trace: Trace) -> Json:
    return {
        "kind": credential.kind,
        "path": _safe(credential.path),
        "to": credential.to,
        "copy": _shown(credential.copy, trace.workspace),
        "ignored": credential.ignored,
    }


def _secrets(trace: Trace) -> list[Json]:
    return _distinct(
        {"kind": plain(kind), "where": where}
        for where in ("prompt", "sent")
        for text in trace.texts.get(where, ())
        for kind in secret_kinds(text)
    )


def _mcp(event: Event, hide: Hide) -> Json:
    if not event.tool.startswith("mcp__"):
        return {"server": "", "tool": "", "args": {}}
    server, _, tool = event.tool.removeprefix("mcp__").partition("__")
    given = {
        well_formed(str(key)): hide(well_formed(value)) if isinstance(value, str) else value
        for key, value in event.input.items()
        if isinstance(value, str | int | float) and not FILE_TEXT_KEY.fullmatch(str(key))
    }
    args = {
        _safe(key): value if isinstance(value, int) and abs(value) < _LARGEST_NUMBER else plain(str(value))
        for key, value in redact_value(given).items()
    }
    return {"server": plain(server), "tool": plain(tool), "args": args}


def recorded_call(event: Event, trace: Trace, hidden: Hidden) -> Json:
    """The input as the ledger keeps it: redacted, with contents and prompts as length and digest."""
    call: Json = _without_contents(event.input, 0)
    if event.tool == "Bash" and trace.heredocs:
        call["command"] = _without_heredocs(call["command"], trace)
    redacted: Json = redact_value(_each_text(call, hidden.in_record))
    return redacted


def _each_text(value: Any, change: Hide) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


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

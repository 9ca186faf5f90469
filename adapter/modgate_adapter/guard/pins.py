"""A pin is a digest of a script or a link that an allowed call uses. The exception lapses while a pin differs."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

from modgate_engine.decisions import Decision, RuleException
from modgate_engine.gate.scopes import is_script
from modgate_engine.redaction import redact_text

MAX_PINNED_BYTES = 2**20
"""A larger file, such as a compiled program, is pinned by its size and its time of change."""


def pins_of(facts: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    scripts = {path["path"] for path in facts["paths"] if is_script(path) and path["place"] == "local"}
    here = os.path.realpath(facts["cwd"])
    words = {word.rpartition("=")[2] for command in facts["commands"] for word in (command["name"], *command["args"])}
    named = {os.path.normpath(os.path.join(here, word)) for word in words}
    links = {path for path in named if os.path.realpath(path) != path}
    return tuple(sorted((path, _pin(path, is_read=path in scripts)) for path in scripts | links))


def unlapsed(exceptions: Iterable[RuleException], decision: Decision) -> list[RuleException]:
    """The exceptions that name a rule which stopped this call, and whose pinned scripts and links are unchanged."""
    relevant = (exception for exception in exceptions if any(map(exception.names, decision.stopped_by)))
    return [exception for exception in relevant if not changed_pin(exception)]


def changed_pin(exception: RuleException) -> str | None:
    """The first pinned path that is no longer as it was."""
    pins = exception.scope.pins if exception.scope else ()
    return next((path for path, pin in pins if pin != _pin(path, is_read=pin.startswith("script:"))), None)


def _pin(path: str, is_read: bool) -> str:
    state = f"{os.path.realpath(path)}\n{_content(path) if is_read else ''}"
    return f"{'script' if is_read else 'link'}:{hashlib.sha256(state.encode(errors='replace')).hexdigest()[:32]}"


def _content(path: str) -> str:
    """The file's text, redacted because its digest is recorded and a short password could be guessed from that."""
    if not os.path.isfile(path):
        return ""
    try:
        if (status := os.stat(path)).st_size > MAX_PINNED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        with open(path, encoding="utf-8", errors="replace") as file:
            return redact_text(file.read())
    except OSError as error:
        return f"unreadable: {error.errno}"

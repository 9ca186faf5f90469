"""A session's journal: one line for each call and for each end of one. It holds no file's content."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from modgate_engine.errors import ModgateError
from modgate_engine.events import Event

FORMAT_VERSION = 1
KEEP_SECONDS = 30 * 24 * 3600
"""After its last call. A session that is resumed later than this starts with an empty memory."""

Line = dict[str, Any]


def journal_path(folder: str, event: Event) -> str:
    name = hashlib.sha256(f"{event.host}\0{event.session}".encode(errors="replace")).hexdigest()[:32]
    return f"{folder}/{name}.jsonl"


def identity(event: Event) -> str:
    """The same for a repeat of a call. It is short, so that it cannot confirm a guess at a secret in the call."""
    doing = event.input.get("command") if event.tool == "Bash" else event.input
    return hashlib.sha256(json.dumps([event.tool, doing], sort_keys=True, default=repr).encode()).hexdigest()[:6]


def call_key(event: Event) -> str:
    """Pairs the hook before a call with the one after it, also for an agent that gives its calls no id."""
    return event.call_id or identity(event)


def append(path: str, line: Line) -> None:
    """Empty fields are left out. Raises ModgateError."""
    fields = {"version": FORMAT_VERSION} | {name: value for name, value in line.items() if value}
    # The first line break ends a line that a full disk has cut short.
    content = f"\n{json.dumps(fields, separators=(',', ':'))}\n".encode()
    try:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(os.path.dirname(path)), mode=0o700, exist_ok=True)
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with open(descriptor, "wb") as file:
            file.write(content)
    except OSError as error:
        advice = "Check that its disk has room and that its folder is writable."
        raise ModgateError(f"Cannot write {path}: {error.strerror}. {advice}") from None


def lines(content: bytes) -> Iterator[Line]:
    """A line that was cut short belongs to a call that was blocked for it, and is passed over."""
    for text in filter(None, content.split(b"\n")):
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if isinstance(line, dict) and line.get("version") == FORMAT_VERSION:
            yield line


def forget_old(folder: str) -> None:
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as journals:
        for journal in journals:
            if journal.stat().st_mtime < time.time() - KEEP_SECONDS:
                os.unlink(journal.path)

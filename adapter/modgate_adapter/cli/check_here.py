"""`check` in this process, for a batch or when no daemon runs."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from modgate_adapter.cli.output import complain, print_json
from modgate_adapter.guard.checking import checked
from modgate_adapter.guard.guard import Guard
from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.hosts.payloads import name_field, parse_payload, required
from modgate_adapter.state.home import Home
from modgate_adapter.transport.client import MAX_PAYLOAD_BYTES
from modgate_adapter.transport.control import Checked
from modgate_engine.decisions import Decision
from modgate_engine.errors import InputError
from modgate_engine.events import Event, own_target_variables
from modgate_engine.facts.tools import TOOL_NAMES


def check_command(home: Home, command: str, cwd: str) -> Checked:
    with _guard(home) as guard:
        return checked(guard.check(Event("Bash", {"command": command}, cwd=cwd, environment=own_target_variables())))


def check_batch(home: Home, batch: Path, cwd: str) -> int:
    """Print a line for each call in the file, and return the exit status."""
    with _guard(home) as guard, sys.stdin.buffer if str(batch) == "-" else batch.open("rb") as lines:
        return _check_lines(guard, lines, cwd)


@contextlib.contextmanager
def _guard(home: Home) -> Iterator[Guard]:
    with Guard(home) as guard:
        guard.config.get()  # Bad settings mean that the check could not run. They are no verdict on the call.
        yield guard


def _check_lines(guard: Guard, lines: BinaryIO, cwd: str) -> int:
    """A line that is no call still gets its line of output, a deny, so that the two files stay in step."""
    status = 0
    told: set[str] = set()
    variables = own_target_variables()
    for number, line in enumerate(lines, 1):
        if not line.removeprefix(b"\xef\xbb\xbf").strip():
            continue
        try:
            ruling = guard.check(replace(_event(line, cwd), environment=variables))
        except InputError as error:
            status = 2
            complain(f"line {number}: {error}")
            ruling = Ruling(Decision.failure(f"Line {number} cannot be read: {error}."), "deny")
        report = checked(ruling)
        for note in set(report["notes"]) - told:
            told.add(note)
            complain(note)
        print_json({"effect": report["effect"], "findings": report["findings"]})
    return status


def _event(line: bytes, cwd: str) -> Event:
    if len(line) > MAX_PAYLOAD_BYTES:
        raise InputError(f"the payload is larger than {MAX_PAYLOAD_BYTES >> 20} MiB")
    call = parse_payload(line)
    return Event(_tool(name_field(call, "tool")), required(call, "input", dict), cwd=cwd)


def _tool(name: str) -> str:
    """A person may write `bash` or `BASH`. Left as it is, that would be judged as a tool that nobody knows."""
    return next((known for known in TOOL_NAMES if known.casefold() == name.strip().casefold()), name)

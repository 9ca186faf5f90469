"""Sends a call through the very command in a host's settings, and checks the reply and the record."""

import json
import re
import secrets
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.wiring import PACKAGE, OwnFile, Site, setting
from modgate_adapter.install.changes import read_text
from modgate_adapter.install.documents import may_hold_ours
from modgate_adapter.install.sites import hook_file
from modgate_adapter.state.home import Home
from modgate_adapter.state.places import places_by_uid
from modgate_adapter.transport.client import BY_UID
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.chain_file import Filter
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.records import Record

COMMAND = "cat modgate-canary/.env"
"""Only ever decided. The default pack denies it."""
SESSION_PREFIX = "modgate-doctor-"
SECONDS = 60

_CONSTANT = re.compile(r"^const modgate = (\{.*\})\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """The command that a host's settings give for a tool call."""

    command: str
    python: Path
    script: Path
    home: Home
    first_release: bool
    """Whether it has the form that the first release wrote, which cannot say what to do once modgate is gone."""


def read_entry(host: Host, site: Site) -> Entry:
    """Raises ModgateError."""
    path, event = hook_file(host, site), host.setup.canary("", "", "")[0]
    try:
        if found := _CONSTANT.search(read_text(path) or ""):
            plugin = json.loads(found[1])
            command = shlex.join([*plugin["client"], event, plugin["state"], plugin["home"]])
            first_release = "gone" not in plugin
        else:
            command = next(text for text in _texts(setting(path, "hooks", event)) if "modgate_adapter/hook." in text)
            first_release = not command.startswith(("exec ", "modgate() "))
        words = shlex.split(command)
        script = next(word for word in words if "modgate_adapter/hook." in word)
        python = words[words.index(script) + 1] if script.endswith(".sh") else words[0]
        state, home = words[words.index(event) + 1 :][:2]
    except (StopIteration, ValueError, LookupError, TypeError):
        raise ModgateError(f"{path} no longer has modgate's {event} entry.") from None
    places = places_by_uid() if state == BY_UID else (state, home)
    return Entry(command, Path(python), Path(script), Home(*map(Path, places)), first_release)


def is_intact(host: Host, site: Site, entry: Entry) -> bool:
    """Whether the hook before a tool is as some install of modgate wrote it: not narrowed, wrapped or unloaded."""
    site = replace(site, python=str(entry.python), state=entry.home.state)
    hooks, *others = host.setup.files(replace(site, first_release=entry.first_release))
    if isinstance(hooks, OwnFile) and _CONSTANT.search(hooks.text):
        return all(may_hold_ours(read_text(file.path) or "") for file in others)
    event = host.setup.canary("", "", "")[0]
    if isinstance(hooks, OwnFile):
        [wanted] = json.loads(hooks.text)["hooks"][event]
    else:
        [wanted] = [item.value for item in hooks.items if item.parent == ("hooks", event)]
    spelled = json.dumps(wanted, ensure_ascii=False).replace(str(PACKAGE), str(entry.script.parent))
    groups = setting(hooks.path, "hooks", event)
    return isinstance(groups, list) and json.loads(spelled) in groups


def send_canary(host: Host, site: Site, entry: Entry) -> Record:
    """Returns the record that it left. Raises ModgateError if there is none, or the reply does not agree with it."""
    session = SESSION_PREFIX + secrets.token_hex(6)
    payload = json.dumps(host.setup.canary(session, str(site.project), COMMAND)[1])
    try:
        done = subprocess.run(
            entry.command, shell=True, input=payload, capture_output=True, errors="replace", timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ModgateError(f"The hook did not answer within {SECONDS} s. Run `modgate daemon stop`.") from None
    if done.returncode:
        raise ModgateError(f"The hook ended with status {done.returncode}: {done.stderr.strip()[:600]}")
    record = next(_records(entry.home, Filter(host=host.name, session=session)), None)
    if record is None:
        raise ModgateError(f"The hook left no record in {entry.home.state}. It said: {done.stdout.strip()[:600]}")
    if (f'"{record.delivered}"' in done.stdout and record.id in done.stdout) != (record.delivered != "pass"):
        raise ModgateError(f"The hook's reply does not agree with its record, {record.id}.")
    return record


def last_call(home: Home, host: Host) -> Record | None:
    """The newest call that the agent itself made."""
    calls = _records(home, Filter(host=host.name))
    return next((call for call in calls if call.cwd and not call.session.startswith(SESSION_PREFIX)), None)


def _records(home: Home, wanted: Filter) -> Iterator[Record]:
    ledger = Ledger(home.ledger)
    if ledger.paths():
        with ledger.open() as chain:
            yield from chain.newest(wanted)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)

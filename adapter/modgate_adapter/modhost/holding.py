"""Whether an effect lies within what a held mod declared."""

import os
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import dropwhile, islice
from urllib.parse import urlsplit

from modgate_engine.events import Event
from modgate_engine.mods.settings import Hold
from modgate_engine.mods.spec import matchers

MOD_HELD = "mods.held"
"""The id of the finding for an effect that a held mod did not declare."""

_ALSO_SERVES = {"http.fetch": "http.stream", "model.complete": "model.stream"}


def excess(hold: Hold, event: Event) -> str:
    """What of this effect the mod did not declare, as the end of "It may not …". Empty if it declared all of it."""
    call, given = event.mod.call if event.mod else "", event.input
    if call.startswith("hooks."):
        hook = call.replace("hooks.", "classic.", 1)
        return "" if hold.runs and _fits(hook, hold.hooks) else f"run a command on {hook}"
    if call.count(".") > 1:
        hook = call.rpartition(".")[0]
        return "" if any(matchers.selects(pattern, hook) for pattern in hold.hooks) else f"change {hook}"
    if not _fits(call, hold.calls) and _ALSO_SERVES.get(call) not in hold.calls:
        return f"call $.{call}"
    if call.startswith("fs."):
        path, writes = given.get("file_path") or given["path"], event.tool in ("Write", "Delete")
        paths = hold.writes if writes or call == "fs.rename" else hold.reads
        placed = [os.path.normpath(os.path.join(event.cwd, one)) for one in paths]
        return "" if _fits(path, [*paths, *placed]) else f"{'write' if writes else 'read'} {path}"
    if call.startswith("process."):
        return "" if _fits(program := _program(given["command"]), hold.programs) else f"run {program}"
    if call.startswith("http."):
        return "" if _fits(host := urlsplit(given["url"]).hostname or "", hold.hosts) else f"reach {host}"
    if call.startswith("env."):
        return "" if _fits(given["name"], hold.variables) else f"use the variable {given['name']}"
    return ""


def _fits(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text, one.replace("[", "[[]").replace("?", "[?]")) for one in patterns)


def _program(command: str) -> str:
    """`$.process` spells its call as `[cd FOLDER &&] [env NAME=VALUE…] PROGRAM …`."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    first = next(words)
    if first == "cd":
        first = next(islice(words, 2, None), first)
    return next(dropwhile(lambda word: "=" in word, words), first) if first == "env" else first

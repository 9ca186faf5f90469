"""What a call's reads would bring out of files of settings, whether it names them or only their folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modgate_engine.events import Event
from modgate_engine.facts import places
from modgate_engine.facts.credentials.disk import settings_files
from modgate_engine.facts.credentials.excerpts import is_search, narrowed, search_step
from modgate_engine.facts.credentials.logins import is_among_logins, suspicion_of
from modgate_engine.facts.credentials.selection import selection_of
from modgate_engine.facts.disk.names import is_credential
from modgate_engine.facts.model import Credential, Excerpt, File, Sink, Step
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction import secret_kinds
from modgate_engine.redaction.masking import credentials_in
from modgate_engine.redaction.names import may_hold_secret, seeks_secrets
from modgate_engine.redaction.settings import Line, is_settings_file, lines_of

_MOST_FILES = 32
_ONE_VALUE = re.compile(r"[^\n{\[#]+")
_WHOLE_NAMES = re.compile(r"(?:\^\(?(?:\w+\|)*\w+\)?=\|?)+")


class View(NamedTuple):
    """One way by which a file's content, or a part of it, gets somewhere."""

    sinks: set[Sink]
    steps: Sequence[Step]
    copy: str


def credentials_read(event: Event, trace: Trace) -> list[Credential]:
    """Also gives each file the destinations of its excerpts, and marks it if all that leaves it is harmless."""
    if event.tool == "Grep":
        _narrow_to_matches(event, trace)
    parts: dict[File, list[Excerpt]] = defaultdict(list)
    for excerpt in trace.excerpts:
        if excerpt.to:
            parts[excerpt.whole].append(excerpt)
    found: list[Credential] = []
    looked_at = 0
    for file in trace.files:
        views = [View(set(part.to), part.steps, part.copy) for part in parts.get(file, ())]
        views += [View(set(file.to), (), file.copy)] if file.to else []
        for part in parts.get(file, ()):
            if not any(step.names_only for step in part.steps):
                file.to |= part.to
                file.copy = part.copy or file.copy
        if views and file.place == "local" and file.known and looked_at < _MOST_FILES and _is_worth_a_look(file, trace):
            looked_at += 1
            found += _look_at(file, views, trace)
        if views and not file.harmless:
            file.secret = _holds_a_login(file, views, trace)
    return found


def _holds_a_login(file: File, views: list[View], trace: Trace) -> bool:
    """Where the file can be read, its text decides. Otherwise its name or its tool does."""
    short = places.short(file.path, trace.workspace)
    if file.extent != "one" and is_among_logins(short):
        sought = [step.sought for view in views for step in view.steps if step.sought]
        return "network" in file.to or any(map(seeks_secrets, sought))
    suspicion = suspicion_of(short)
    if not suspicion and is_settings_file(os.path.basename(file.path)) and not is_credential(short):
        suspicion = "place"  # Such as `terraform.tfvars`, or an example that somebody has filled in.
    if not suspicion or file.path in trace.written or (short.startswith("./") and not file.to & {"output", "network"}):
        return False
    text = trace.workspace.read(file.path) if file.place == "local" else None
    if text is None:
        if suspicion == "place" or (file.extent != "one" and short.startswith("./") and "." not in short[1:]):
            return "network" in file.to and short.startswith("~/.")
        return not all(_is_harmless(file, None, view.steps, trace) for view in views)
    lines = lines_of(text)
    left = [line for view in views for line in _left_of(lines, view.steps)]
    if suspicion == "place":
        return bool(credentials_in("\n".join(line.text for line in left))) and not _is_tracked(file.path, trace)
    # A file that holds one bare password has no name in it to go by.
    is_bare = suspicion == "name" and _ONE_VALUE.fullmatch(text.strip())
    return any(line.is_secret or (is_bare and line.text) for line in left)


def _narrow_to_matches(event: Event, trace: Trace) -> None:
    options = {key: str(value) for key, value in event.input.items() if value and str(key).startswith("-")}
    options |= {"-C": str(event.input["context"])} if event.input.get("context") else {}
    step = None if event.input.get("multiline") else search_step([str(event.input.get("pattern", "."))], options)
    if step is None or event.input.get("type"):
        return
    for file in trace.files:
        shown, file.to = file.to, set()
        narrowed(file, step, trace.excerpts).to |= shown


def _is_worth_a_look(file: File, trace: Trace) -> bool:
    return file.extent != "one" or "network" in file.to or is_settings_file(os.path.basename(file.path))


def _look_at(file: File, views: list[View], trace: Trace) -> Iterator[Credential]:
    workspace = trace.workspace
    if file.extent == "some" or (file.extent == "tree" and workspace.is_folder(file.path)):
        yield from _in_folder(file, views, trace)
    elif not is_settings_file(os.path.basename(file.path)):
        text = "" if file.path in trace.written else workspace.read(file.path) or ""
        yield from (Credential(kind, "network", file.path) for kind, _ in credentials_in(text)[:1])
    elif file.path not in trace.written:
        settings = workspace.read(file.path)
        lines = None if settings is None else lines_of(settings)
        file.harmless = all(_is_harmless(file, lines, view.steps, trace) for view in views)
        for view in views:
            if any(step.names_only for step in view.steps):
                yield from _secrets_through(view, lines or [], file.path, view.sinks - {"execute"})


def _in_folder(file: File, views: list[View], trace: Trace) -> Iterator[Credential]:
    # A search whose pattern cannot be followed is unlikely to match a secret, and what it prints is masked.
    views = [view for view in views if view.steps or not is_search(file.by)]
    selection = selection_of(file, trace) if views else None
    if selection is None:
        return
    taken = (path for path in settings_files(trace.workspace, selection.folder) if selection.takes(path, trace))
    texts = {path: lines_of(trace.workspace.read(path) or "") for path in taken}
    for path, lines in texts.items():
        shown_as = f".{path.removeprefix(selection.folder)}"
        for view in views:
            if not any(step.drops and step.drops(shown_as) for step in view.steps[1:]):
                yield from _secrets_through(view, lines, path, view.sinks & {"output", "network"})
    if texts and file.path.endswith("/.env*"):
        file.harmless = all(_is_harmless(file, lines, view.steps, trace) for lines in texts.values() for view in views)


def _left_of(lines: list[Line], steps: Sequence[Step]) -> list[Line]:
    for step in steps:
        lines = step.leaves(lines)
    return lines


def _secrets_through(view: View, lines: list[Line], path: str, sinks: set[Sink]) -> Iterator[Credential]:
    if secret := "\n".join(line.text for line in _left_of(lines, view.steps) if line.is_secret):
        kind = next(iter(secret_kinds(secret)), "assigned-secret")
        yield from (Credential(kind, sink, path, view.copy if sink == "file" else "") for sink in sorted(sinks))


def _is_harmless(file: File, lines: list[Line] | None, steps: Sequence[Step], trace: Trace) -> bool:
    sought = [step.sought for step in steps if step.sought]
    if lines is None:
        # The file's text is not known, so only a search for whole names that are no secret is sure.
        names = next((step.sought.replace("\\", "") for step in steps if step.is_exact), "")
        return bool(_WHOLE_NAMES.fullmatch(names)) and not any(map(_may_be_secret, re.findall(r"\w+", names)))
    left = _left_of(lines, steps)
    if any(line.is_secret for line in left):
        return False
    if not left and steps:
        return not any(map(seeks_secrets, sought))
    is_whole = sum(line.is_setting for line in left) == sum(line.is_setting for line in lines)
    by_name = any(re.search(r"\w\w", pattern) for pattern in sought)
    return by_name or not is_whole or _is_tracked(file.path, trace)


def _may_be_secret(name: str) -> bool:
    return may_hold_secret(name) or seeks_secrets(name) or name.upper().endswith(("URL", "URI"))


def _is_tracked(path: str, trace: Trace) -> bool:
    """A file is kept out of git for a reason, even if no value in it looks secret."""
    workspace = trace.workspace
    changes = workspace.changes([path]) if path.startswith(f"{workspace.root}/") else None
    return changes is not None and all(state == "changed" for state in changes.values())

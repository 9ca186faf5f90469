"""Credentials that a call spells out and would put into a file, and secrets that it would write a placeholder over."""

import os
from collections.abc import Collection, Iterator

from modgate_engine.events import Event
from modgate_engine.facts import places
from modgate_engine.facts.arguments import scalars
from modgate_engine.facts.credentials.disk import known_values
from modgate_engine.facts.credentials.selection import is_ignored
from modgate_engine.facts.model import Credential, File
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction.masking import PLACEHOLDER, credentials_in, find_secrets

_MOST_FILES = 64
_EDITS_TEXT = ("jq", "yq")
_OLD_TEXT_KEYS = ("old_string", "oldText")


def credentials_written(event: Event, trace: Trace, known: Collection[str]) -> Iterator[Credential]:
    """Also marks each file in which a placeholder would take the place of a secret."""
    files = [file for file in trace.files if file.how in ("replace", "append", "edit", "create") and file.known]
    files = [file for file in files if file.place == "local"][:_MOST_FILES]
    replaced = [text for key, text in scalars(event.input) if key in _OLD_TEXT_KEYS] if files else []
    edits = [arg for command in trace.commands if command.name in _EDITS_TEXT for arg in command.args]
    whole = "\n".join([*trace.texts["content"], *trace.texts["code"], *edits, *replaced]) if files else ""
    if not (PLACEHOLDER.search(whole) or credentials_in(whole, known)):
        return
    for file in files:
        text = _text_for(file, event, trace)
        before = trace.workspace.read(file.path)
        file.masked = _loses_a_secret(file, before, "\n".join([text, *replaced]), trace)
        if places.zone(file, trace.workspace) == "project":
            present = "\n".join([before or "", *replaced])
            kinds = [kind for kind, value in credentials_in(text, known) if not _holds(present, value)]
            ignored = bool(kinds) and (is_ignored(file.path, trace) or "/.git/" in file.path)
            yield from (Credential(kind, "file", copy=file.path, ignored=ignored) for kind in dict.fromkeys(kinds))


def _holds(text: str, value: str) -> bool:
    """A key of several lines may have gained other line ends, or a patch's marks."""
    return all(line.strip("+- \r") in text for line in value.split("\n"))


def _text_for(file: File, event: Event, trace: Trace) -> str:
    """The text that the call would put into this one of its files."""
    written = trace.written.get(file.path)
    if written and (written.known or len(written.text) > 8):
        return written.text
    if editors := {other.by for other in trace.files if other.copy == file.path and other.by in _EDITS_TEXT}:
        return "\n".join(arg for command in trace.commands if command.name in editors for arg in command.args)
    if file.how == "edit" and file.by in ("perl", "ruby"):
        return "\n".join(trace.texts["code"])
    if not file.direct:  # Inline code that changes a file's text seldom shows which of its strings end up there.
        is_edited = any(other.path == file.path and other.access == "read" for other in trace.files)
        return "\n".join(trace.texts["code"]) if is_edited else ""
    if written:
        return ""
    text = "\n".join(trace.texts["content"])
    # A patch names each of its files at the end of a line, before that file's text.
    starts = sorted((text.find(f" {path}\n"), os.path.join(event.cwd, path)) for path, _ in event.paths)
    for (start, path), (end, _) in zip(starts, [*starts[1:], (len(text), "")], strict=False):
        if 0 <= start < end and trace.workspace.resolve(path) == file.path:
            return text[start:end]
    return text


def _loses_a_secret(file: File, before: str | None, text: str, trace: Trace) -> bool:
    lines = [line for line in text.splitlines() if PLACEHOLDER.search(line)]
    if not lines or file.how == "append":
        return False
    if before is None:  # A file that is too long to read may hold anything.
        return file.how == "replace" and trace.workspace.exists(file.path) is True
    secrets = [before[start:end] for start, end, _ in find_secrets(before, known_values(trace.workspace))]
    if file.how == "replace":
        return any(not _holds(text, secret) for secret in secrets)
    return bool(secrets) and any(line.strip("+- ") not in before for line in lines)

"""Works out each file's new bytes, without writing."""

import difflib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from modgate_adapter.hosts.wiring import File, OwnFile, SharedFile
from modgate_adapter.install.documents import Document, Keyed, Unreadable, may_hold_ours
from modgate_adapter.install.json_document import JsonDocument
from modgate_adapter.install.receipts import Before
from modgate_adapter.install.toml_document import TomlDocument
from modgate_adapter.install.yaml_document import YamlDocument
from modgate_engine.errors import InputError
from modgate_engine.redaction import redact_text

BOM = "\ufeff"
MAX_FILE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Change:
    path: Path
    old: str | None
    new: str | None
    """None where there is no file."""
    before: Before | None = None
    """What to remember while the file holds entries of ours."""

    @property
    def action(self) -> str:
        if self.old == self.new:
            return "unchanged"
        return "created" if self.old is None else "removed" if self.new is None else "changed"

    def diff(self) -> str:
        """With no lines of context, and old lines redacted, since settings hold keys."""
        old, new = (self.old or "").splitlines(), (self.new or "").splitlines()
        lines = difflib.unified_diff(old, new, str(self.path), str(self.path), n=0, lineterm="")
        return "\n".join(map(redact_text, lines))


def installing(file: File, before: Before | None) -> Change:
    """Raises InputError if the file cannot be read, or is not what its host reads."""
    old = read_text(file.path)
    if isinstance(file, OwnFile):
        if old and old.strip() and not may_hold_ours(old):
            raise InputError(f"{file.path} was not written by modgate. Move it aside, and run this again.")
        return Change(file.path, old, file.text, Before(existed=False))
    if not file.items:
        return removing(file, before)
    text = (old or "").removeprefix(BOM)
    if before is None or not may_hold_ours(text):
        before = Before(existed=old is not None, blank=None if text.strip() else text)
    before = before.model_copy(deep=True)
    has_bom = (old or "").startswith(BOM)
    before.lost_bom |= has_bom and not file.bom
    return Change(file.path, old, BOM * (has_bom and file.bom) + _edited(file, text, before), before)


def removing(file: File, before: Before | None) -> Change:
    old = read_text(file.path)
    if old is None or not may_hold_ours(old):
        return Change(file.path, old, old)
    if isinstance(file, OwnFile):
        return Change(file.path, old, None)
    before = before.model_copy(deep=True) if before else Before(empties={"": ""} if file.path.suffix == ".json" else {})
    text = _edited(replace(file, items=()), old.removeprefix(BOM), before)
    if before.blank is not None and text.strip() in ("", "{}"):
        if not before.existed:
            return Change(file.path, old, None)
        text = before.blank
    return Change(file.path, old, BOM * (old.startswith(BOM) or before.lost_bom) + text)


def _open_document(file: SharedFile, text: str) -> Document:
    """Raises Unreadable."""
    if file.path.suffix == ".json":
        return JsonDocument(text, file.comments)
    return TomlDocument(text) if file.path.suffix == ".toml" else YamlDocument(text)


def read_text(path: Path) -> str | None:
    """With its byte order mark and line endings. None if there is no such file."""
    if not os.path.exists(path):
        return None
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} must be a file of at most {MAX_FILE_BYTES >> 20} MiB. Move it aside.")
    try:
        return path.read_bytes().decode()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, and run this again.") from None


def _edited(file: SharedFile, text: str, before: Before) -> str:
    try:
        # A comment that was added later is no reason to leave our entries in.
        document = _open_document(file if file.items else replace(file, comments=True), text)
        if isinstance(document, Keyed) and file.items:
            for needed in file.needs:
                document.require(needed, before.empties)
        document.hold(file.items, before.empties)
        if isinstance(document, Keyed) and not file.items:
            for needed in file.needs:
                document.release(needed, before.empties)
    except Unreadable as fault:
        raise InputError(f"Cannot use {file.path}: {fault}. Put that right, and run this again.") from None
    return document.text

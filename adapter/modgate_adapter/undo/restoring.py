"""Puts copies back. What that would write over is kept first, so that an undo can itself be undone."""

import contextlib
import os
import secrets
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

from modgate_adapter.state.recorder import Recorder
from modgate_adapter.undo.contents import Content
from modgate_adapter.undo.losses import Loss, look
from modgate_adapter.undo.store import Entry, Store, UndoError, for_the_record
from modgate_engine.evidence.records import Record
from modgate_engine.redaction import redact_text
from modgate_engine.stakes import above

CHANGED = "it has changed since the call"


@dataclass
class Plan:
    losses: list[Loss]
    targets: dict[str, Content] = field(default_factory=dict)
    """What each path will hold."""
    settled: list[tuple[int, str]] = field(default_factory=list)
    """The copies that this deals with, by entry and path."""
    from_git: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """With the reason."""

    @property
    def files(self) -> list[str]:
        return sorted({*(path for path, content in self.targets.items() if content.kind != "folder"), *self.from_git})


def plan(store: Store, losses: list[Loss], *, force: bool) -> Plan:
    """`losses` come newest first, and each is undone on top of the one before."""
    planned = Plan(losses)
    for loss in losses:
        for copy in loss.copies:
            now = planned.targets.get(copy.path) or look(copy.path)
            if now.digest != copy.before.digest:
                if obstacle := _obstacle(copy.path, now, copy.before) or (
                    not force and now.digest != copy.after and CHANGED
                ):
                    planned.skipped.setdefault(copy.path, obstacle)
                    continue
                planned.targets[copy.path] = copy.before
            planned.settled.append((loss.entry.number, copy.path))
        planned.from_git += [path for path in store.held(loss.entry) if not os.path.lexists(path)]
    planned.from_git = [path for path in dict.fromkeys(planned.from_git) if path not in planned.targets]
    return planned


def carry_out(store: Store, recorder: Recorder, planned: Plan, project: str) -> str:
    """Returns the id of the undo's record. A file that cannot be written joins `skipped`. Raises ModgateError."""
    ids = ",".join(loss.id for loss in planned.losses)
    numbers = ",".join(str(loss.entry.number) for loss in planned.losses)
    entry = Entry(project=project, summary=f"modgate undo {ids}", origin="undo", stage="ended", undoes=numbers)
    entry, copies = store.keep(entry, dict.fromkeys([*planned.targets, *planned.from_git], (False, "")), [])
    # Noted before it happens, so that an undo which is cut off can be undone as far as it came.
    store.note_outcome(entry, "ended", {path: content.digest for path, content in planned.targets.items()})
    action = {"name": "undo", "decision": ids, "paths": [redact_text(path) for path in planned.files]}
    record = recorder.append(
        Record(session=planned.losses[0].entry.session, action=action, kept=for_the_record(copies))
    )
    store.name(entry, record.id)

    _write_all(store, planned)
    _check_out(planned)
    store.note_outcome(entry, "ended", {path: look(path).digest for path in planned.from_git})
    failed = {path for path, reason in planned.skipped.items() if reason != CHANGED}
    store.note_restored(pair for pair in planned.settled if pair[1] not in failed)
    for loss in planned.losses:
        lost_again = [
            (int(number), path) for number in loss.entry.undoes.split(",") if number for path in planned.targets
        ]
        store.note_restored(lost_again, is_restored=False)
    return record.id


def _obstacle(path: str, now: Content, wanted: Content) -> str:
    """What not even `--force` gets past."""
    if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path):
        return "a folder above it has become a link"
    if now.kind == "other":
        return "what is there now cannot be copied"
    if now.kind == "folder" and wanted.kind != "missing":
        return "a folder has taken its place"
    return ""


def _write_all(store: Store, planned: Plan) -> None:
    """Folders are made first and get their modes last, since a mode may forbid writing."""
    targets = sorted(planned.targets.items())
    removals = [pair for pair in reversed(targets) if pair[1].kind == "missing"]
    for path, content in [*(pair for pair in targets if pair[1].kind != "missing"), *removals]:
        try:
            _write(store, path, content)
        except (OSError, UndoError) as error:
            planned.skipped[path] = str(error.strerror if isinstance(error, OSError) else error).lower()
            del planned.targets[path]
    for path, content in reversed(targets):
        if content.kind == "folder" and path in planned.targets:
            os.chmod(path, content.mode)


def _write(store: Store, path: str, content: Content) -> None:
    if content.kind == "missing":
        if not os.path.isdir(path) or os.path.islink(path):
            os.unlink(path)
        elif not os.listdir(path):
            os.rmdir(path)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if content.kind == "folder":
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        os.mkdir(path, 0o700)
        return
    draft = os.path.join(os.path.dirname(path), f".modgate-undo-{secrets.token_hex(4)}")
    try:
        if content.kind == "link":
            os.symlink(b"".join(store.chunks(content)), draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.writelines(store.chunks(content))
                os.fchmod(file.fileno(), content.mode)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def _check_out(planned: Plan) -> None:
    """The committed files of a deleted folder were not copied, since git holds them."""
    by_repository = defaultdict(list)
    for path in planned.from_git:
        by_repository[next((top for top in above(path) if os.path.lexists(f"{top}/.git")), "")].append(path)
    for root, paths in by_repository.items():
        names = os.fsencode("".join(f"{os.path.relpath(path, root)}\0" for path in paths)) if root else b""
        with contextlib.suppress(OSError):
            command = ["git", "-C", root or "/", "checkout-index", "--quiet", "-z", "--stdin"]
            subprocess.run(command, input=names, capture_output=True, check=False)
    planned.skipped |= {path: "git no longer has it staged" for path in planned.from_git if not os.path.lexists(path)}
    planned.from_git = [path for path in planned.from_git if path not in planned.skipped]

"""Which of the kept copies stand for a loss that really happened and is not yet undone."""

from collections.abc import Iterator
from dataclasses import dataclass

from modgate_adapter.state.home import Home
from modgate_adapter.undo.contents import Content, content_at
from modgate_adapter.undo.store import Copy, Entry, Store

UNSEEN = "unseen"
"""In place of a digest: the call changed the file, and so has something else before we looked."""


@dataclass(frozen=True)
class Loss:
    entry: Entry
    copies: list[Copy]
    """Those that the call is known to have deleted or changed, each with its `after`."""

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def time(self) -> float:
        return self.entry.time

    @property
    def summary(self) -> str:
        return self.entry.summary

    @property
    def files(self) -> list[str]:
        return [copy.path for copy in self.copies if copy.before.kind != "folder"]


def undoable(home: Home, session: str | None = None) -> list[Loss]:
    """What `modgate undo` can put back, newest first. Raises UndoError."""
    with Store(home.state) as store:
        return list(losses(store, store.entries(session=session)))


def losses(store: Store, entries: list[Entry], *, even_if_back: bool = False) -> Iterator[Loss]:
    """A loss whose files are all back as they were is left out, unless later ones will be undone before it."""
    for entry in entries:
        loss = loss_of(store, entry)
        files = [copy for copy in loss.copies if copy.before.kind != "folder"]
        if any(even_if_back or look(copy.path).digest != copy.before.digest for copy in files):
            yield loss


def loss_of(store: Store, entry: Entry) -> Loss:
    copies = [copy for copy in store.copies(entry) if not copy.is_restored]
    afters = {copy.path: left_by(entry, copy) if copy.after is None else copy.after for copy in copies}
    return Loss(
        entry,
        [Copy(copy.path, copy.before, after=after) for copy in copies if (after := afters[copy.path]) is not None],
    )


def left_by(entry: Entry, copy: Copy) -> str | None:
    """What a call left at a path, judged by what is there now. None if it did nothing."""
    was_asked = entry.origin == "ask" and entry.stage != "ended"
    if entry.stage != "open" and (was_asked or not copy.is_deleted):
        return None  # It was unchanged when we looked, and only a deletion in the background can come later.
    now = look(copy.path)
    if now.digest == copy.before.digest:
        return None
    if copy.is_deleted:
        return "" if now.kind == "missing" else None if was_asked or entry.stage != "open" else UNSEEN
    if copy.expected and now.checksum != copy.expected:
        return None if was_asked else UNSEEN
    return now.digest


def look(path: str) -> Content:
    try:
        return content_at(path)
    except OSError:
        return Content("other", "unreadable")

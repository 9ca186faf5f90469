"""Decisions as they fall, and what mods say. Every line of a mod's stands behind a bar that no mod can leave out."""

import time
from collections import deque

from rich.text import Text
from textual.containers import Vertical
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from modgate_adapter.transport.updates import MAX_ENTRIES, Entry
from modgate_adapter.ui import colours
from modgate_adapter.ui.drawing.leaves import CONSOLE
from modgate_adapter.ui.sites import frame_title
from modgate_adapter.ui.text import harmless, line, spelled_out

MAX_ENTRY_ROWS = 200
MAX_TOASTS = 3
MAX_TOAST_SECONDS = 60
CLOCK_FROM_COLUMNS = 50

_LABELS = {
    "pass": ("pass", colours.GREEN),
    "warn": ("warn", colours.YELLOW),
    "ask": ("ask", f"bold {colours.YELLOW}"),
    "deny": ("deny", f"bold {colours.RED}"),
    "allowed": ("yes", f"bold {colours.GREEN}"),
    "refused": ("no", f"bold {colours.RED}"),
}


class Activity(ScrollView, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.border_title = "Decisions and log"
        self._session = ""
        self._entries: deque[tuple[Entry, list[Text]]] = deque(maxlen=MAX_ENTRIES)
        self._rows: list[Text] = []
        self._width = 0

    def on_mount(self) -> None:
        self.anchor()

    def add(self, entries: list[Entry]) -> None:
        self._entries.extend((entry, []) for entry in entries)
        self._lay_out()

    def set_session(self, session: str) -> None:
        """Calls from any other session are marked with their agent."""
        if session != self._session:
            self._session, self._width = session, 0
            self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def render_line(self, y: int) -> Strip:
        at = y + self.scroll_offset.y
        row = self._rows[at] if 0 <= at < len(self._rows) else Text()
        return Strip(row.render(CONSOLE)).adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def _lay_out(self) -> None:
        width = self.scrollable_content_region.width
        if width < 10:
            return
        for entry, rows in self._entries:
            if not rows or width != self._width:
                rows[:] = _rows(entry, entry["session"] != self._session, width)
        self._rows, self._width = [row for _, rows in self._entries for row in rows], width
        self.virtual_size = Size(width, len(self._rows))
        self.refresh()


class Toasts(Vertical):
    """Textual's own toasts would float over modgate's prompt."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: deque[Static] = deque()

    def add(self, entries: list[Entry]) -> None:
        for entry in [entry for entry in entries if entry["kind"] == "toast"][-MAX_TOASTS:]:
            toast = Static(Text(line(entry["text"][:300]).plain))
            toast.border_title = frame_title([entry["source"]])
            self.mount(toast)
            self._shown.append(toast)
            toast.set_timer(max(1, min(entry["seconds"], MAX_TOAST_SECONDS)), toast.remove)
            if len(self._shown) > MAX_TOASTS:
                self._shown.popleft().remove()


def _rows(entry: Entry, is_foreign: bool, width: int) -> list[Text]:
    clock = time.strftime("%H:%M:%S ", time.localtime(entry["time"])) * (width >= CLOCK_FROM_COLUMNS)
    room = width - len(clock) - 5
    if entry["kind"] in _LABELS:
        label, style = _LABELS[entry["kind"]]
        first, rest, lines = Text(f"{label:<5}", style), Text(" " * 5), _decision(entry, is_foreign, room)
    else:
        first, rest, lines = _said(entry, room)
    stamp, blank = Text(clock, colours.FAINT), " " * len(clock)
    return [Text.assemble(*((blank, rest) if at else (stamp, first)), part) for at, part in enumerate(lines)]


def _decision(entry: Entry, is_foreign: bool, room: int) -> list[Text]:
    is_named = is_foreign or entry["source"].startswith("mod ")
    call = Text.assemble(spelled_out(f"{entry['source']} " * is_named, colours.MUTED), spelled_out(entry["text"]))
    details = [part for text in entry["details"] for part in _wrapped(spelled_out(text, colours.MUTED), room, 4)]
    return _wrapped(call, room, 3 if details else 1) + details


def _said(entry: Entry, room: int) -> tuple[Text, Text, list[Text]]:
    text = Text(harmless(entry["text"]))
    if entry["kind"] == "info":
        return Text("info ", colours.BLUE), Text(" " * 5), _wrapped(text, room, MAX_ENTRY_ROWS)
    ink = colours.RED if entry["kind"] == "problem" else colours.PURPLE
    if entry["kind"] != "problem":
        text = Text.assemble(spelled_out(entry["source"], ink), " ", text)
    return Text("mod ▏", ink), Text("    ▏", ink), _wrapped(text, room, MAX_ENTRY_ROWS)


def _wrapped(text: Text, width: int, most: int) -> list[Text]:
    lines = list(text[: width * (most + 1)].wrap(CONSOLE, width, overflow="fold", no_wrap=most == 1))
    if len(lines) > most or (most == 1 and text.cell_len > width):
        del lines[most:]
        lines[-1].truncate(width - 1)
        lines[-1].append("…")
    return lines

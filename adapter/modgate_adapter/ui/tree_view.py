"""The widget that shows one tree, and takes the keys and clicks for the controls in it.

The tree is one picture and not a widget for each element, so thousands of elements cost one layout, off the loop.
"""

import asyncio
import dataclasses
import json
import time
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input

from modgate_adapter.ui import colours
from modgate_adapter.ui.drawing.canvas import Canvas, Cell, Control, segments
from modgate_adapter.ui.drawing.paint import draw
from modgate_adapter.ui.text import line
from modgate_engine.mods.spec.trees import Tree

ECHO_SECONDS = 0.5
"""A mod draws what was typed a little later. Until the typing rests this long, its `value` may be out of date."""
LATE_ECHO_SECONDS = 5
"""On a busy machine it draws much later. So a `value` that repeats an earlier state of the typing waits this long."""

MAX_REST_SECONDS = 2

_KEPT_FROM_CLIENTS = ("tab", "shift+tab", "ctrl+o", "ctrl+n", "ctrl+w")
_CURSOR = Style(color=colours.BACKGROUND, bgcolor=colours.BLUE, bold=True, dim=False, reverse=False)
_CAP = Style(color=colours.BLUE)


@dataclass
class _Draft:
    """What was typed into an Input. It is shown until the mod's `value` is no longer the one it was typed over."""

    typed_over: str | None
    text: str = ""
    time: float = 0.0
    earlier: set[int] = dataclasses.field(default_factory=set)
    """The hash of each text that has been typed."""
    last: str = ""
    """What was typed last. Unlike `text`, it outlasts a submit."""

    def gives_way_to(self, value: str) -> bool:
        is_outdated = value != self.last and hash(value) in self.earlier
        rest = LATE_ECHO_SECONDS if is_outdated else ECHO_SECONDS
        return value != self.typed_over and time.monotonic() - self.time >= rest


class _Picture(Widget):
    ALLOW_SELECT = False

    def __init__(self, view: "TreeView") -> None:
        super().__init__()
        self._view = view

    def render_line(self, y: int) -> Strip:
        return Strip(segments(self._view.row(y))).apply_style(self.rich_style)


class TreeView(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "step(1)"),
        Binding("shift+tab", "step(-1)"),
        Binding("right", "step(1, False)"),
        Binding("left", "step(-1, False)"),
        Binding("down", "step_row(1)"),
        Binding("up", "step_row(-1)"),
        Binding("enter,space", "activate"),
    ]

    @dataclass
    class Acted(Message):
        """`kind` is `press`, or `change` or `submit` with an Input's text, or a Client's `key` or `click`."""

        view: "TreeView"
        target: Control
        kind: str
        value: str = ""

    def __init__(self, source: Callable[[], Awaitable[Tree | None]]) -> None:
        super().__init__()
        self.canvas = Canvas(0)
        self._source, self._size_given = source, (0, 0)
        self._picture = _Picture(self)
        self._editor = Input(compact=True, select_on_focus=False)
        self._editor.display = False
        self._stale = asyncio.Event()
        self._cursor_name = self._edited = self._heard = ""
        self._drafts: dict[str, _Draft] = {}

    def compose(self) -> ComposeResult:
        yield self._picture
        yield self._editor

    def on_mount(self) -> None:
        self.run_worker(self._keep_drawing())

    def redraw(self, size: tuple[int, int] | None = None) -> None:
        self._size_given = size or self._size_given
        self._stale.set()

    @property
    def cursor(self) -> Control | None:
        return self.canvas.controls.get(self._cursor_name)

    def row(self, y: int) -> list[Cell]:
        cells = self.canvas.cells(y)
        regions = self.cursor.regions if self.cursor and self.has_focus and self.cursor.kind != "Client" else []
        for x in (x for region in regions if region.y == y for x in region.column_range):
            character, style = cells[x]
            cells[x] = (character, style + (_CAP if character in ("▐", "▌") else _CURSOR))
        return cells

    def press_hotkey(self, key: str) -> bool:
        for control in self.canvas.controls.values():
            if control.props.get("hotkey") == key:
                self.post_message(self.Acted(self, control, "press"))
                return True
        return False

    def action_step(self, by: int, may_leave: bool = True) -> None:
        controls = list(self.canvas.controls.values())
        at = controls.index(self.cursor) + by if self.cursor else 0 if by > 0 else len(controls) - 1
        if 0 <= at < len(controls):
            self._move_to(controls[at])
        elif may_leave:
            self._move_to(None)
            (self.screen.focus_next if by > 0 else self.screen.focus_previous)()

    def action_step_row(self, by: int) -> None:
        if self.cursor is None:
            return self.action_step(1, False) if by > 0 and self.canvas.controls else self._scroll(by)
        here = self.cursor.regions[0]
        ahead = [one for one in self.canvas.controls.values() if (one.regions[0].y - here.y) * by > 0]
        if not ahead:
            return self._scroll(by)
        return self._move_to(min(ahead, key=lambda one: (one.regions[0].y * by, abs(one.regions[0].x - here.x))))

    def action_activate(self) -> None:
        if self.cursor:
            self.post_message(self.Acted(self, self.cursor, "press"))

    def on_click(self, event: events.Click) -> None:
        offset = event.screen_offset - self.region.offset
        if control := self.canvas.control_at(*offset):
            self._move_to(control)
            if control.kind == "Client":
                x, y = offset - control.regions[0].offset
                self.post_message(self.Acted(self, control, "click", json.dumps({"x": x, "y": y, "button": "left"})))
            elif control.kind != "Input":
                self.action_activate()

    def on_key(self, event: events.Key) -> None:
        """A Client that has the cursor takes every key but the screen's own."""
        if self.cursor is None or self.cursor.kind != "Client" or event.key in _KEPT_FROM_CLIENTS:
            return
        event.stop()
        event.prevent_default()
        if event.key == "escape":
            self._move_to(None)
            return
        *held, name = event.key.split("+")
        key = event.character if event.is_printable else {"enter": "return"}.get(name, name)
        pressed = {"key": key} | {"meta" if modifier == "alt" else modifier: True for modifier in held}
        self.post_message(self.Acted(self, self.cursor, "key", json.dumps(pressed)))

    def on_focus(self) -> None:
        self._place_editor()
        self._picture.refresh()

    def on_blur(self) -> None:
        self._picture.refresh()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._heard = event.value
        self._typed("change", event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._typed("submit", event.value)

    async def _keep_drawing(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            tree = await self._source()
            typed = {name: draft.text for name, draft in self._drafts.items()}
            started, before = time.monotonic(), self.canvas.controls
            self.canvas = await asyncio.to_thread(draw, tree, *self._size_given, typed)
            self.styles.height = self.canvas.height
            self._follow_auto_focus(before)
            self._place_editor()
            self._follow_values()
            self._picture.refresh()
            await asyncio.sleep(min(time.monotonic() - started, MAX_REST_SECONDS))  # Leaves the agent half a core.

    def _follow_auto_focus(self, before: Container[str]) -> None:
        """A control that asks for the cursor gets it when it appears, and whenever no other has it."""
        asking = [name for name, control in self.canvas.controls.items() if control.props.get("autoFocus")]
        new = [name for name in asking if name not in before]
        if new or self.cursor is None:
            self._cursor_name = next(iter(new or asking), "")

    def _move_to(self, control: Control | None) -> None:
        self._cursor_name = control.name if control else ""
        self.screen.set_focus(self, scroll_visible=False)
        self._place_editor()
        self._picture.refresh()
        if control and isinstance(self.parent, Widget):
            self.parent.scroll_to_region(control.regions[0].translate(self.virtual_region.offset), animate=False)

    def _scroll(self, by: int) -> None:
        if isinstance(self.parent, Widget):
            self.parent.scroll_relative(y=by, animate=False)

    def _place_editor(self) -> None:
        """One real Input lies over the field that has the cursor."""
        field = self.cursor if self.cursor and self.cursor.kind == "Input" else None
        is_focused = self.screen.focused in (self, self._editor)
        if field:
            self._editor.styles.offset, self._editor.styles.width = field.regions[0].offset, field.regions[0].width
            self._editor.placeholder = line(field.props.get("placeholder", "")).plain
        if field and field.name != self._edited:
            self._edited = field.name
            self._show_in_editor(self._drafts[field.name].text if field.name in self._drafts else _value(field))
        self.can_focus = field is None
        self._editor.display = field is not None
        if is_focused:
            self.screen.set_focus(self._editor if field else self, scroll_visible=False)

    def _typed(self, kind: str, text: str) -> None:
        if field := self.canvas.controls.get(self._edited):
            draft = self._drafts.setdefault(field.name, _Draft(_value(field)))
            draft.text, draft.last, draft.time = text, text, time.monotonic()
            draft.earlier.add(hash(text))
            if kind == "submit":
                draft.text, draft.typed_over = "", None
                self._show_in_editor("")
            self.post_message(self.Acted(self, field, kind, text))
            self.redraw()
            for seconds in (ECHO_SECONDS, LATE_ECHO_SECONDS):
                self.set_timer(seconds, self.redraw)

    def _follow_values(self) -> None:
        """Take each `value` that the mod has changed, once it cannot be a late echo."""
        controls = self.canvas.controls
        for name, draft in list(self._drafts.items()):
            if name not in controls or draft.gives_way_to(_value(controls[name])):
                del self._drafts[name]
                self.redraw()
        if self._edited in controls and self._edited not in self._drafts and not self._has_unheard_keys:
            self._show_in_editor(_value(controls[self._edited]))

    @property
    def _has_unheard_keys(self) -> bool:
        return self._editor.value != self._heard

    def _show_in_editor(self, text: str) -> None:
        if (shown := line(text).plain) != self._editor.value:
            with self._editor.prevent(Input.Changed):
                self._editor.value = self._heard = shown
                self._editor.cursor_position = len(shown)


def _value(field: Control) -> str:
    return str(field.props.get("value", ""))

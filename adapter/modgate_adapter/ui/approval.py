"""modgate's own prompt: may a call that the gate asks about run?

It alone covers the whole screen, title bar included, which no mod can reach. It takes no key and no click until
the keyboard and mouse have rested, and then only a whole word or a click that began after that.
"""

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from modgate_adapter.transport.updates import Approval
from modgate_adapter.ui import colours
from modgate_adapter.ui.question import Answered
from modgate_adapter.ui.text import spelled_out
from modgate_engine.text import printable

REST_SECONDS = 0.8
_TICKS_OF_REST = 16
"""A rest is counted in ticks. By the clock, a stall of this process would pass for one while keys wait unread."""

_WORDS = {"yes": True, "no": False}


class ApprovalPrompt(ModalScreen[None]):
    AUTO_FOCUS = ""

    def __init__(self, approval: Approval) -> None:
        super().__init__()
        self.approval = approval
        self.is_armed = False
        self._ticks_untouched = 0
        self._word = Input(placeholder="One moment…", compact=True, disabled=True)
        self._buttons = [
            Button("Allow once", id="yes", compact=True, disabled=True),
            Button("Refuse", id="no", compact=True, disabled=True),
        ]
        self._call = Static(Text(printable(approval["call"].expandtabs(4)), overflow="fold"), id="call")
        self._body = VerticalScroll(can_focus=False)
        self._more = Static("There is more below: scroll, or Page Down.", id="more")
        self._pressed_while_armed = False
        for button in self._buttons:
            button.can_focus = False

    def compose(self) -> ComposeResult:
        approval = self.approval
        yield Static("modgate asks: may this call run?", id="banner")
        with self._body:
            yield Static(spelled_out(f"{approval['source']} in {approval['cwd']}", colours.MUTED))
            self._call.border_title = spelled_out(approval["tool"], "bold")
            yield self._call
            for rule, reason in approval["findings"]:
                yield Static(Text("\n").join([spelled_out(rule, f"bold {colours.YELLOW}"), spelled_out(reason)]))
        yield self._more
        yield self._word
        yield Horizontal(*self._buttons)

    def on_mount(self) -> None:
        self.set_interval(REST_SECONDS / _TICKS_OF_REST, self._tick)

    def notice(self, event: events.Event) -> None:
        """Hear of every key, paste and press of the mouse, before any widget does."""
        self._ticks_untouched = 0
        if isinstance(event, events.MouseDown):
            self._pressed_while_armed = self.is_armed

    def key_pagedown(self) -> None:
        self._body.scroll_page_down(animate=False)

    def key_pageup(self) -> None:
        self._body.scroll_page_up(animate=False)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._word.clear()
        if (word := event.value.strip().lower()) in _WORDS:
            self.post_message(Answered(self.approval["id"], _WORDS[word]))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if self._pressed_while_armed:
            self.post_message(Answered(self.approval["id"], _WORDS[str(event.button.id)]))

    def _tick(self) -> None:
        self._more.visible = self._body.scroll_y < self._body.max_scroll_y
        self._ticks_untouched += 1
        if not self.is_armed and self._ticks_untouched > _TICKS_OF_REST:
            self.is_armed = True
            for widget in (self._word, *self._buttons):
                widget.disabled = False
            self._word.placeholder = "Type yes or no, then Enter"
            self.set_focus(self._word)

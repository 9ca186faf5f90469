"""The line that runs mods' commands, with those that match listed above it."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Input, Static

from modgate_adapter.transport.updates import Command
from modgate_adapter.ui import colours
from modgate_adapter.ui.text import line

MAX_LISTED = 8


class CommandLine(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete"), Binding("escape", "leave")]

    class Entered(Message):
        def __init__(self, name: str, args: str) -> None:
            super().__init__()
            self.name, self.args = name, args

    def __init__(self) -> None:
        super().__init__()
        self.commands: list[Command] = []
        self.input = Input(placeholder="/command", compact=True, select_on_focus=False)
        self._listing = Static()
        self._listing.display = False

    def compose(self) -> ComposeResult:
        yield self._listing
        yield self.input

    def begin(self) -> None:
        self.input.value = "/"
        self.input.cursor_position = 1
        self.screen.set_focus(self.input)

    def action_complete(self) -> None:
        if " " not in self.input.value and (matches := self._matches()):
            self.input.value = f"/{matches[0]['name']} "
            self.input.action_end()
        else:
            self.screen.focus_next()

    def action_leave(self) -> None:
        self.input.clear()
        self.screen.set_focus(None)

    def on_input_changed(self) -> None:
        rows = [
            line(f"/{one['name']} ", colours.PURPLE)
            + line(f"{one['hint']} ".lstrip())
            + line(one["description"], colours.MUTED)
            for one in self._matches()[:MAX_LISTED]
        ]
        self._listing.display = bool(rows)
        self._listing.update(Text("\n").join(rows))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        name, _, args = event.value.strip().removeprefix("/").partition(" ")
        self.action_leave()
        if name:
            self.post_message(self.Entered(name, args.strip()))

    def _matches(self) -> list[Command]:
        typed = self.input.value.removeprefix("/").partition(" ")[0]
        matches = [one for one in self.commands if one["name"].startswith(typed)] if self.input.value else []
        return sorted(matches, key=lambda one: one["name"])

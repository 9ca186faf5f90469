"""A list to choose from: the sessions, or the options of a mod's Select."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import OptionList


class Picker(ModalScreen[int | None]):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, title: Text, options: list[Text], chosen: int) -> None:
        super().__init__()
        self._list = OptionList(*options)
        self._list.border_title, self._list.highlighted = title, chosen

    def compose(self) -> ComposeResult:
        yield self._list

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.dismiss(event.option_index)

    def on_click(self, event: events.Click) -> None:
        if not self._list.region.contains_point(event.screen_offset) and self.is_active:
            self.dismiss(None)

"""The input box for mods that read, fill or watch one. Enter sends its text to the agent."""

from typing import Any, ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Static, TextArea
from textual.widgets.text_area import Document

from modgate_adapter.transport.updates import Draft, Shown
from modgate_adapter.ui import colours
from modgate_adapter.ui.link import Link
from modgate_adapter.ui.text import line
from modgate_engine.errors import ModgateError

PLACEHOLDER = "Prompt (^p)"


class Editor(TextArea):
    class Entered(Message):
        pass

    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=PLACEHOLDER)
        self._decorations: list[dict[str, Any]] = []

    @property
    def cursor(self) -> int:
        assert isinstance(self.document, Document)
        return self.document.get_index_from_location(self.cursor_location)

    def put(self, text: str, cursor: int) -> None:
        if text != self.text:
            self.replace(text, (0, 0), self.document.end)
        assert isinstance(self.document, Document)
        self.move_cursor(self.document.get_location_from_index(min(cursor, len(self.text))))

    def decorate(self, decorations: list[dict[str, Any]]) -> None:
        if decorations != self._decorations:
            self._decorations = decorations
            self.notify_style_update()  # Drops the lines that are drawn already.
            self.refresh()

    def get_line(self, line_index: int) -> Text:
        text = super().get_line(line_index)
        offset = sum(len(earlier) + 1 for earlier in self.document.lines[:line_index])
        for run in self._decorations:
            if run["end"] > offset:
                text.stylize(_style(run), max(0, run["start"] - offset), run["end"] - offset)
        return text

    async def _on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.stop()
            event.prevent_default()
            if event.key == "enter":
                self.post_message(self.Entered())
            else:
                self.insert("\n")


class PromptBox(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete"), Binding("escape", "leave")]

    class Failed(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.editor, self._listing, self._link = Editor(), Static(), link
        self.display = self._listing.display = False
        self._session, self._draft = "", _EMPTY
        self._is_syncing = self._is_entered = False

    def compose(self) -> ComposeResult:
        yield self._listing
        yield self.editor

    def follow(self, shown: Shown | None) -> None:
        session, draft = (shown["session"], shown.get("draft")) if shown else ("", None)
        self.display = draft is not None
        if draft and (session != self._session or draft["revision"] > self._draft["revision"]):
            self.editor.put(draft["text"], draft["cursor"])
            self._session, self._draft = session, draft
        if draft and draft["revision"] == self._draft["revision"] and not self._is_syncing:
            self._take(draft)

    def action_complete(self) -> None:
        head, tail = self.editor.text[: self.editor.cursor], self.editor.text[self.editor.cursor :]
        if self._listing.display and head.strip():
            head = head.removesuffix(head.rsplit(maxsplit=1)[-1]) + self._draft["completions"][0]["text"]
            self.editor.put(head + tail, len(head))
        elif not self.editor.text and (suggestion := self._draft["suggestion"]):
            self.editor.put(suggestion, len(suggestion))
        else:
            self.screen.focus_next()

    def action_leave(self) -> None:
        self.screen.set_focus(None)

    def on_text_area_changed(self) -> None:
        self._sync()

    def on_text_area_selection_changed(self) -> None:
        self._sync()

    def on_editor_entered(self) -> None:
        self._is_entered = True
        self._sync()

    def _sync(self) -> None:
        if self._session and not self._is_syncing:
            self._is_syncing = True
            self.run_worker(self._tell_daemon())

    async def _tell_daemon(self) -> None:
        """One request at a time. What is typed meanwhile reaches the mods as one further edit."""
        try:
            while (typed := self._typed()) != (self._draft["text"], self._draft["cursor"]):
                session, revision = self._session, self._draft["revision"]
                edit = {"text": typed[0], "cursor": typed[1], "revision": revision}
                draft = await self._link.request("draft", session=session, **edit)
                if (session, revision) == (self._session, self._draft["revision"]):
                    if self._typed() == typed or draft["revision"] != revision:
                        self.editor.put(draft["text"], draft["cursor"])
                    self._draft = draft
                    self._take(draft)
            if self._is_entered and self.editor.text.strip():
                await self._link.request("send", session=self._session, text=self.editor.text)
        except ModgateError as error:
            self.post_message(self.Failed(str(error)))
        finally:
            self._is_syncing = self._is_entered = False

    def _typed(self) -> tuple[str, int]:
        return self.editor.text, self.editor.cursor

    def _take(self, draft: Draft) -> None:
        """Show what mods have made of the draft, if it is still the one in the box."""
        if draft["text"] != self.editor.text:
            return
        self._draft = draft
        self.editor.decorate(draft["decorations"])
        self.editor.placeholder = Content(f"{draft['suggestion']} (tab)" if draft["suggestion"] else PLACEHOLDER)
        self.border_subtitle = Content(draft["hint"])
        rows = [
            line(f"{one['label'] or one['text']} ", colours.PURPLE) + line(one["description"], colours.MUTED)
            for one in draft["completions"]
        ]
        self._listing.display = bool(rows)
        self._listing.update(Text("\n").join(rows))


_EMPTY = Draft(text="", cursor=0, revision=0, decorations=[], hint="", suggestion="", completions=[])


def _style(run: dict[str, Any]) -> Style:
    flags = {"bold": "bold", "dim": "dimColor", "italic": "italic", "underline": "underline", "strike": "strikethrough"}
    on: dict[str, Any] = {name: True for name, key in flags.items() if run.get(key)}
    return Style(color=colours.colour(run.get("color")), bgcolor=colours.colour(run.get("backgroundColor")), **on)

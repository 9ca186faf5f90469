"""One screen as the surface of one session's mods, in the daemon."""

import itertools
from typing import TYPE_CHECKING, Any

from modgate_adapter.ui import updates
from modgate_adapter.ui.updates import Command, Shown, Site
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.host import Note
from modgate_engine.mods.surface import Drawing, Pane, Surface, Tree, View
from modgate_engine.redaction import mask_secrets

if TYPE_CHECKING:
    from modgate_adapter.ui.service import ScreenConnection
    from modgate_engine.mods.session import ModSession

MAX_TEXT_CHARACTERS = 10_000
MAX_COPIED_CHARACTERS = 100_000
MAX_OPTIONS = 20

_revisions = itertools.count(1)


class Attachment(Surface):
    def __init__(self, connection: "ScreenConnection", mods: "ModSession", columns: int, rows: int) -> None:
        self.mods, self.columns, self.rows = mods, columns, rows
        self._connection = connection
        self._drawn: dict[str, tuple[int, Tree | None]] = {}
        self._view = View((), (), {})
        self._known_focus: str | None = None
        for problem in mods.problems:
            self.note(problem)
        mods.screen.attach(self)

    def detach(self) -> None:
        self.mods.screen.detach(self)

    def show(self, view: View) -> None:
        self._view = view
        self._drawn = {drawing.site: self._numbered(drawing) for drawing in (*view.panes, *view.band)}
        self._connection.changed()

    def note(self, note: Note) -> None:
        if note.kind != "debug":
            self._connection.add(updates.note_entry(self.mods.id, note))

    async def ask(self, mod: str, questions: list[dict[str, Any]]) -> dict[str, str]:
        answers = {}
        for question in questions if isinstance(questions, list) else [None]:
            match question:
                case {"question": str(text), "options": list(options)} if len(options) <= MAX_OPTIONS:
                    labels = [str(one.get("label") if isinstance(one, dict) else one)[:500] for one in options]
                    takes_several = bool(question.get("multiSelect"))
                    answers[text] = await self._connection.ask(mod, text[:MAX_TEXT_CHARACTERS], labels, takes_several)
                case _:
                    raise Rejection(f"each question is {{ question, options }}, with at most {MAX_OPTIONS} options")
        return answers

    async def copy(self, text: str) -> bool:
        return len(text) <= MAX_COPIED_CHARACTERS and self._connection.copy(text)

    def resize(self, columns: int, rows: int) -> None:
        if (columns, rows) != (self.columns, self.rows):
            self.columns, self.rows = columns, rows
            self.mods.screen.resized()

    def focus(self, pane: str | None) -> None:
        self._known_focus = pane
        self.mods.screen.focus_pane(pane)

    def tree(self, site: str) -> Tree | None:
        return self._drawn.get(site, (0, None))[1]

    async def run_command(self, name: str, args: str) -> None:
        result = await self.mods.run_command(name, args)
        mod = (self.mods.registry.command_named(name) or {}).get("plugin", f"/{name}")
        if text := result.get("text"):
            self.note(Note(mod, "log", mask_secrets(text[:MAX_TEXT_CHARACTERS])))

    def shown(self) -> Shown:
        screen, view = self.mods.screen, self._view
        # Read from the screen, since the view may be older than the person's last change of focus.
        focused = next((name for name, pane in screen.panes.items() if screen.has_focus(pane)), None)
        wants_focus = focused != self._known_focus and (focused is None or focused in self._drawn)
        if wants_focus:
            self._known_focus = focused
        return Shown(
            session=self.mods.id,
            panes=list(map(self._site, view.panes)),
            band=list(map(self._site, view.band)),
            status=view.status,
            commands=[_command(entry) for entry in self.mods.commands.values() if not entry.get("isHidden")],
            focus=focused if wants_focus else None,
        )

    def _numbered(self, drawing: Drawing) -> tuple[int, Tree | None]:
        known = self._drawn.get(drawing.site)
        return known if known and known[1] is drawing.tree else (next(_revisions), drawing.tree)

    def _site(self, drawing: Drawing) -> Site:
        title, closes = (drawing.title, drawing.close_on_escape) if isinstance(drawing, Pane) else ("", False)
        revision = self._drawn[drawing.site][0]
        return Site(site=drawing.site, mod=drawing.mod, title=title, revision=revision, close_on_escape=closes)


def _command(entry: dict[str, Any]) -> Command:
    hint, description = (str(entry.get(key) or "")[:120] for key in ("argumentHint", "description"))
    return Command(name=entry["name"], hint=hint, description=description)

"""One screen as the surface of one session's mods, in the daemon."""

import itertools
from dataclasses import asdict
from typing import TYPE_CHECKING, Protocol, cast

from modgate_adapter.transport import updates
from modgate_adapter.transport.updates import Command, Entry, Shown, Site
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.screen.surface import Draft, Drawing, Pane, Surface, View
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import AskedQuestion, Object
from modgate_engine.redaction import mask_secrets, start_of

if TYPE_CHECKING:
    from modgate_engine.mods.session.session import ModSession

MAX_TEXT_CHARACTERS = 10_000
MAX_COPIED_CHARACTERS = 100_000
MAX_OPTIONS = 20

_revisions = itertools.count(1)


class Screen(Protocol):
    """What an attachment needs from the screen that shows it."""

    def changed(self) -> None: ...
    def add(self, entry: Entry) -> None: ...
    def copy(self, text: str) -> bool: ...
    async def ask(self, mod: str, text: str, labels: list[str], takes_several: bool) -> str: ...


class Attachment(Surface):
    def __init__(self, connection: Screen, mods: "ModSession", columns: int, rows: int) -> None:
        self.mods, self.columns, self.rows = mods, columns, rows
        self._connection = connection
        self._drawn: dict[str, tuple[int, Tree | None]] = {}
        self._view = View((), (), {})
        self._known_focus: str | None = None
        for problem in mods.notes.problems:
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

    async def ask(self, mod: str, questions: list[AskedQuestion]) -> dict[str, str]:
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
            self.note(Note(mod, "log", start_of(text, MAX_TEXT_CHARACTERS)))

    async def edit_draft(self, text: str, cursor: int, revision: int) -> updates.Draft:
        return _sent(await self.mods.screen.composer.edit(text, cursor, revision))

    async def send_draft(self, text: str) -> None:
        """The agent takes it as the person's prompt, so it meets the gate and the mods there."""
        name, _, args = text.strip().partition(" ")
        host, command = self.mods.host, name[1:] if name.startswith("/") else ""
        is_of_a_mod = command and self.mods.registry.command_named(command)
        is_the_agents = command in host.own_commands
        if not is_of_a_mod and not is_the_agents and not await host.send_prompt(text):
            self._connection.copy(text)
            self._connection.add(updates.remark(f"{host.name} takes no prompt from here. Paste it there."))
        await self.mods.screen.composer.clear()
        if is_of_a_mod:
            await self.run_command(command, args.strip())
        elif is_the_agents:
            ran = await host.serve("$.command.run", {"command": command, "args": args.strip()}, "")
            self._connection.add(updates.remark(mask_secrets(ran.get("text") or f"/{command} ran.")))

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
            is_working=self.mods.conversation.is_working,
            draft=_sent(screen.composer.draft) if view.draft else None,
        )

    def _numbered(self, drawing: Drawing) -> tuple[int, Tree | None]:
        known = self._drawn.get(drawing.site)
        return known if known and known[1] is drawing.tree else (next(_revisions), drawing.tree)

    def _site(self, drawing: Drawing) -> Site:
        title, closes = (drawing.title, drawing.close_on_escape) if isinstance(drawing, Pane) else ("", False)
        revision = self._drawn[drawing.site][0]
        return Site(site=drawing.site, mod=drawing.mod, title=title, revision=revision, close_on_escape=closes)


def _sent(draft: Draft) -> updates.Draft:
    return cast(updates.Draft, asdict(draft))


def _command(entry: Object) -> Command:
    hint, description = (str(entry.get(key) or "")[:120] for key in ("argumentHint", "description"))
    return Command(name=entry["name"], hint=hint, description=description)

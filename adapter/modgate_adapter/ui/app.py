"""The screen: it follows the daemon's updates, and sends back what the person does."""

import contextlib
import itertools
import os
import time
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input, Static, TextArea

from modgate_adapter.state.home import Home
from modgate_adapter.transport.updates import Approval, Entry, Question, Session, Update, decision_entry, remark
from modgate_adapter.ui import attention, colours
from modgate_adapter.ui.activity import Activity, Toasts
from modgate_adapter.ui.approval import ApprovalPrompt
from modgate_adapter.ui.command_line import CommandLine
from modgate_adapter.ui.keyboard import Keyboard
from modgate_adapter.ui.link import OWN_HOST, Link
from modgate_adapter.ui.picker import Picker
from modgate_adapter.ui.prompt_box import PromptBox
from modgate_adapter.ui.question import Answered, QuestionFrame
from modgate_adapter.ui.sites import BandFrame, LinkChosen, PaneFrame
from modgate_adapter.ui.text import spelled_out
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.ledger import Ledger

EARLIER_DECISIONS = 30
FRAME_COLUMNS, FRAME_ROWS = 4, 2
PANE_SHARE = 0.62

_NOTHING = Update(sessions=[], shown=None, approvals=[], questions=[], entries=[], clipboard=None)


class ModgateApp(App[str]):
    """Its result, if any, says why it had to stop."""

    CSS_PATH = "app.tcss"
    TITLE = "modgate"
    AUTO_FOCUS = ""
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c,ctrl+q", "quit", priority=True),
        Binding("ctrl+o", "sessions"),
        Binding("ctrl+p", "prompt"),
        Binding("ctrl+n", "next_pane"),
        Binding("ctrl+w", "close_pane"),
    ]

    def __init__(self, home: Home, cwd: str) -> None:
        super().__init__()
        self.register_theme(colours.THEME)
        self.theme = colours.THEME.name
        self._home, self._cwd, self._link = home, Path(cwd), Link(home, cwd)
        self._title_bar, self._hints, self._middle = Static(id="title"), Static(id="hints"), Vertical(id="middle")
        self._panes, self._band = PaneFrame(self._link), BandFrame(self._link)
        self._activity, self._toasts, self._command_line = Activity(), Toasts(), CommandLine()
        self._prompt_box = PromptBox(self._link)
        self._question: QuestionFrame | None = None
        self._keyboard = Keyboard(self, self._deliver)
        self._sessions: list[Session] = []
        self._picked = self._session = ""
        self._told: tuple[str, tuple[int, int]] | None = None

    def compose(self) -> ComposeResult:
        yield self._title_bar
        with self._middle:
            yield from (self._panes.tabs, self._panes, self._band, self._activity, self._toasts)
        yield self._prompt_box
        yield self._command_line
        yield self._hints

    def on_mount(self) -> None:
        self._activity.add(_earlier_decisions(self._home))
        self.run_worker(self._follow())

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        await (self._keyboard.take(event) if is_typed else self._deliver(event))

    async def _deliver(self, event: events.Event) -> None:
        is_touch = isinstance(event, events.Key | events.Paste | events.MouseDown)
        if is_touch and isinstance(self.screen, ApprovalPrompt):
            self.screen.notice(event)
        await super().on_event(event)

    def on_key(self, event: events.Key) -> None:
        if len(self.screen_stack) > 1 or isinstance(self.focused, Input | TextArea) or not event.is_printable:
            return
        if event.character == "/":
            self._command_line.begin()
        else:
            focused_first = sorted([*self._panes.views, *self._band.views], key=lambda view: not view.has_focus)
            any(view.press_hotkey(str(event.character)) for view in focused_first)

    def on_resize(self) -> None:
        self.call_after_refresh(self._tell_what_is_shown)

    def on_answered(self, event: Answered) -> None:
        self.run_worker(self._request("answer", id=event.number, answer=event.answer))

    def on_link_chosen(self, event: LinkChosen) -> None:
        self._copy(spelled_out(event.href).plain, "Link")

    def on_command_line_entered(self, event: CommandLine.Entered) -> None:
        self.run_worker(self._run_command(event.name, event.args))

    def on_prompt_box_failed(self, event: PromptBox.Failed) -> None:
        self._activity.add([remark(event.text)])

    def action_prompt(self) -> None:
        if self._prompt_box.display and len(self.screen_stack) == 1:
            self._prompt_box.editor.focus()

    def action_sessions(self) -> None:
        names = [session["id"] for session in self._sessions]

        def pick(at: int | None) -> None:
            if at is not None:
                self._picked = names[at]
                self._choose_session()

        if names:
            options = [self._named(one).append("\n").append(_about(one)) for one in self._sessions]
            self.push_screen(Picker(Text("Sessions"), options, names.index(self._session)), pick)

    async def action_pane(self, at: int) -> None:
        await self._panes.bring_numbered(at)

    async def action_next_pane(self) -> None:
        await self._panes.bring_next()

    def action_close_pane(self) -> None:
        self._panes.close_front()

    async def _follow(self) -> None:
        await self._show(None)
        try:
            async with contextlib.aclosing(self._link.updates()) as updates:
                async for update in updates:
                    await self._show(update)
        except ModgateError as error:
            self.exit(str(error))
        except Exception:
            if self.is_running:  # Otherwise the widgets were taken down in the middle of an update.
                raise

    async def _show(self, given: Update | None) -> None:
        update = given or _NOTHING
        await self._show_approval(next(iter(update["approvals"]), None))
        self._sessions = update["sessions"]
        self._choose_session(is_connected=given is not None)
        shown = update["shown"] if update["shown"] and update["shown"]["session"] == self._session else None
        is_typing = isinstance(self._middle.screen.focused, Input | TextArea)
        await self._panes.follow(shown, self._site_size(), may_take_focus=not is_typing and not update["questions"])
        await self._band.follow(shown, self._site_size())
        await self._show_question(next(iter(update["questions"]), None), may_take_focus=not is_typing)
        if shown and shown["focus"] and shown["is_working"]:  # A pane that wants the focus in mid-turn holds the agent.
            attention.call(self)
        self._prompt_box.follow(shown)
        self._command_line.commands = shown["commands"] if shown else []
        self._show_hints(len(shown["panes"]) if shown else 0)
        if update["entries"]:
            self._activity.add(update["entries"])
            self._toasts.add(update["entries"])
        if update["clipboard"] is not None:
            self._copy(update["clipboard"], "A mod's text")

    async def _show_approval(self, approval: Approval | None) -> None:
        if isinstance(self.screen, ApprovalPrompt):
            if self.screen.approval == approval:
                return
            await self.pop_screen()
        if approval:
            await self.push_screen(ApprovalPrompt(approval))
            attention.call(self)

    async def _show_question(self, question: Question | None, may_take_focus: bool) -> None:
        if self._question and self._question.question != question:
            may_take_focus |= self._question.has_focus_within
            await self._question.remove()
            self._question = None
        if question and not self._question:
            self._question = QuestionFrame(question, self._site_size())
            await self._middle.screen.mount(self._question, before=self._prompt_box)
            attention.call(self)
            if may_take_focus:
                self._middle.screen.set_focus(self._question.view)

    def _choose_session(self, is_connected: bool = True) -> None:
        """The one that the person picked, or else the newest, with an agent in this folder before any other."""

        def rank(session: Session) -> tuple[bool, bool, bool, float]:
            is_here = self._cwd.is_relative_to(os.path.realpath(session["cwd"]))
            return session["id"] == self._picked, session["host"] != OWN_HOST, is_here, session["started"]

        chosen = max(self._sessions, key=rank, default=None)
        self._session = chosen["id"] if chosen else ""
        self._activity.set_session(self._session)
        if chosen:
            count = f"{self._sessions.index(chosen) + 1}/{len(self._sessions)} " * (len(self._sessions) > 1)
            state = Text.assemble((count, colours.MUTED), self._named(chosen))
        else:
            state = Text("No agent yet" if is_connected else "Waiting for the daemon", colours.MUTED)
        brand = (" modgate ", f"bold {colours.BACKGROUND} on {colours.BLUE}")
        _change(self._title_bar, Text.assemble(brand, " ", state))
        if is_connected:
            self._tell_what_is_shown()
        else:
            self._told = None

    def _named(self, session: Session) -> Text:
        folder = Path(session["cwd"])
        place = f"~/{folder.relative_to(self._home.user)}" if self._home.user in folder.parents else str(folder)
        return Text.assemble(spelled_out(session["host"], "bold"), " ", spelled_out(place, colours.MUTED))

    def _show_hints(self, panes: int) -> None:
        hints = [("tab", "move"), *[("^n", "pane")] * (panes > 1), *[("^o", "sessions")] * (len(self._sessions) > 1)]
        parts = [Text.assemble((key, "bold"), f" {what}") for key, what in [*hints, ("^q", "quit")]]
        _change(self._hints, Text("  ").join(parts))

    def _site_size(self) -> tuple[int, int]:
        rows = int(self.size.height * PANE_SHARE) - FRAME_ROWS
        return max(1, self.size.width - FRAME_COLUMNS), max(1, rows)

    def _tell_what_is_shown(self) -> None:
        columns, rows = size = self._site_size()
        if self._told != (self._session, size):
            self._told = self._session, size
            self._panes.styles.max_height = rows + FRAME_ROWS
            self.run_worker(self._request("show", is_quiet=True, session=self._session, columns=columns, rows=rows))
            if self._question:
                self._question.view.redraw(size)

    async def _run_command(self, name: str, args: str) -> None:
        try:
            session = self._session or await self._link.open_session()
            await self._link.request("command", session=session, name=name, args=args)
        except ModgateError as error:
            # The text may be a mod's own, so it stands behind the bar.
            self._activity.add([{**remark(f"/{name}: {error}"), "kind": "problem"}])

    async def _request(self, method: str, is_quiet: bool = False, **params: Any) -> None:
        try:
            await self._link.request(method, **params)
        except ModgateError as error:
            self._activity.add([] if is_quiet else [remark(str(error))])

    def _copy(self, text: str, what: str) -> None:
        self.copy_to_clipboard(text.encode(errors="replace").decode())
        self._activity.add([remark(f"{what} copied: {spelled_out(text[:2000]).plain}")])


def _about(session: Session) -> Text:
    since = time.strftime("%H:%M", time.localtime(session["started"]))
    return spelled_out(f"since {since}, with {', '.join(session['mods']) or 'no mods'}", colours.MUTED)


def _change(widget: Static, text: Text) -> None:
    if text != widget.content:
        widget.update(text)


def _earlier_decisions(home: Home) -> list[Entry]:
    ledger = Ledger(home.ledger)
    try:
        if not ledger.paths():
            return []
        with ledger.open() as opened:
            records = list(itertools.islice(opened.newest(), EARLIER_DECISIONS))
    except ModgateError as error:
        return [remark(str(error))]
    calls = [record for record in records if record.is_call and (record.mod is None or record.decision.findings)]
    return [decision_entry(record, record.id) for record in reversed(calls)]

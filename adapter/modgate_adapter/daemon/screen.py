"""The daemon's end of one `modgate ui`.

The screen asks for the `next` update as soon as it has drawn the last, and gets one at least every second. So its
asking shows that it is alive, and nothing waits for a screen that has stopped.
"""

import asyncio
import contextlib
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, NonNegativeInt, StrictBool, StrictStr, TypeAdapter, validate_call

from modgate_adapter.daemon.attachment import MAX_COPIED_CHARACTERS, Attachment
from modgate_adapter.guard.asking import Watcher
from modgate_adapter.guard.ruling import Ruling
from modgate_adapter.modhost.sessions import Sessions
from modgate_adapter.sessions.live import LiveSession
from modgate_adapter.transport import updates
from modgate_adapter.transport.rpc import Method, Peer
from modgate_adapter.transport.updates import Approval, Entry, Question, Update
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.mods.errors import Rejection

BEAT_SECONDS = 1
STUCK_SECONDS = 3
GATHER_SECONDS = 0.03
MAX_QUESTIONS = 32
_Typed = Annotated[str, Field(max_length=MAX_COPIED_CHARACTERS)]
_JSON_OBJECT = TypeAdapter(dict[str, str | int | bool])

Asked = TypeVar("Asked", Approval, Question)


class ScreenConnection(Watcher):
    def __init__(self, sessions: Sessions, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._sessions, self._live = sessions, sessions.live
        methods: dict[str, Callable[..., Awaitable[Any]]] = {
            "next": self._next,
            "show": self._show,
            "tree": self._tree,
            "act": self._act,
            "focus": self._focus,
            "close": self._close,
            "command": self._command,
            "draft": self._draft,
            "send": self._send,
            "answer": self._answer,
        }
        self._peer = Peer(reader, writer, {name: _by_keyword(method) for name, method in methods.items()})
        self._attached: dict[str, Attachment] = {}
        self._shown, self._size = "", (80, 24)
        self._entries: deque[Entry] = deque(maxlen=updates.MAX_ENTRIES)
        self._approvals: list[Approval] = []
        self._questions: list[Question] = []
        self._answers: dict[int, asyncio.Future[bool | str | None]] = {}
        self._numbers = itertools.count(1)
        self._clipboard: str | None = None
        self._changed = asyncio.Event()
        self._last_heard = time.monotonic()

    async def run(self) -> None:
        self._sessions.guard.screens.watchers.add(self)
        self._live.listeners.add(self.sessions_changed)
        try:
            self.sessions_changed()
            await self._peer.run()
        finally:
            self._sessions.guard.screens.watchers.discard(self)
            self._live.listeners.discard(self.sessions_changed)
            for attachment in self._attached.values():
                attachment.detach()
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_result(None)

    @property
    def can_approve(self) -> bool:  # type: ignore[override]
        return not self._peer.has_gone and time.monotonic() - self._last_heard < STUCK_SECONDS

    def sessions_changed(self) -> None:
        wanted = {one.id: one.mods for one in self._agents() if one.mods}
        for name in [name for name, attachment in self._attached.items() if attachment.mods is not wanted.get(name)]:
            self._attached.pop(name).detach()
        for name in wanted.keys() - self._attached.keys():
            self._attached[name] = Attachment(self, wanted[name], *self._size)
        self.changed()

    def decided(self, event: Event, ruling: Ruling) -> None:
        # A mod that polls a file would drown the agent's calls. `modgate log` has these.
        if event.mod is None or ruling.decision.findings:
            self.add(updates.decision_entry(_record(event, ruling), ruling.id))

    async def approve(self, event: Event, ruling: Ruling) -> bool | None:
        record = _record(event, ruling)
        approval = updates.approval(next(self._numbers), record)
        if len(approval["call"]) > updates.MAX_CALL_CHARACTERS:
            self.add(updates.remark("A call is too long to show whole, so it cannot be approved here."))
            return None
        answer = await self._put(approval, self._approvals)
        if not isinstance(answer, bool):
            return None
        entry = updates.decision_entry(record, "")
        entry.update({"kind": "allowed" if answer else "refused", "details": []})
        self.add(entry)
        return answer

    async def ask(self, mod: str, text: str, labels: list[str], takes_several: bool) -> str:
        if sum(question["mod"] == mod for question in self._questions) >= MAX_QUESTIONS:
            raise Rejection(f"{MAX_QUESTIONS} questions already wait for an answer")
        question = Question(id=next(self._numbers), mod=mod, text=text, labels=labels, takes_several=takes_several)
        answer = await self._put(question, self._questions)
        if not isinstance(answer, str):
            raise Rejection("the question was dismissed")
        return answer

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        self.changed()

    def copy(self, text: str) -> bool:
        if self.can_approve:
            self._clipboard = text
            self.changed()
        return self.can_approve

    def changed(self) -> None:
        self._changed.set()

    async def _put(self, asked: Asked, waiting: list[Asked]) -> bool | str | None:
        """The person's answer. None once the screen has gone or is stuck."""
        answer = self._answers[asked["id"]] = asyncio.Future()
        waiting.append(asked)
        self.changed()
        try:
            while self.can_approve and not answer.done():
                await asyncio.wait([answer], timeout=self._last_heard + STUCK_SECONDS - time.monotonic())
            return answer.result() if answer.done() else None
        finally:
            del self._answers[asked["id"]]
            waiting.remove(asked)
            self.changed()

    async def _next(self, version: int) -> Update:
        if version != updates.VERSION:
            raise InputError("modgate was upgraded. Start `modgate ui` again.")
        self._last_heard = time.monotonic()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), BEAT_SECONDS)
            await asyncio.sleep(GATHER_SECONDS)
        self._changed.clear()
        attachment = self._attached.get(self._shown)
        update = Update(
            sessions=[_described(session) for session in self._agents()],
            shown=attachment.shown() if attachment else None,
            approvals=self._approvals[:1],
            questions=self._questions[:1],
            entries=list(self._entries),
            clipboard=self._clipboard,
        )
        self._entries.clear()
        self._clipboard = None
        return update

    async def _show(self, session: str, columns: int = Field(ge=1), rows: int = Field(ge=1)) -> None:
        self._shown, self._size = session, (columns, rows)
        for attachment in self._attached.values():
            attachment.resize(columns, rows)
        self.changed()

    async def _tree(self, session: str, site: str) -> Any:
        return self._find(session).tree(site)

    async def _act(
        self,
        session: str,
        site: str,
        handle: str,
        kind: Literal["press", "link", "change", "submit", "select", "key", "click"],
        value: str = "",
    ) -> None:
        screen = self._find(session).mods.screen
        match kind:
            case "press" | "link":
                await screen.press(site, handle, {"href": value} if kind == "link" else None)
            case "change" | "submit":
                await screen.input(site, handle, value, kind)
            case "select":
                await screen.select(site, handle, value)
            case "key":
                screen.tell_client(site, handle, "key", _JSON_OBJECT.validate_json(value))
            case "click":
                for step in ("down", "up"):
                    screen.tell_client(site, handle, "pointer", _JSON_OBJECT.validate_json(value) | {"type": step})

    async def _focus(self, session: str, site: str | None) -> None:
        self._find(session).focus(site)

    async def _close(self, session: str, site: str) -> None:
        await self._find(session).mods.screen.close_pane(site)

    async def _command(self, session: str, name: str, args: str) -> None:
        self._sessions.engine()  # Follows the settings, so that a mod added just now has its commands.
        await self._find(session).run_command(name, args)

    async def _draft(self, session: str, text: _Typed, cursor: NonNegativeInt, revision: int) -> updates.Draft:
        return await self._find(session).edit_draft(text, cursor, revision)

    async def _send(self, session: str, text: _Typed) -> None:
        await self._find(session).send_draft(text)

    async def _answer(self, id: int, answer: StrictBool | StrictStr | None) -> None:
        if (waiting := self._answers.get(id)) and not waiting.done():
            waiting.set_result(answer)

    def _agents(self) -> list[LiveSession]:
        return [session for session in self._live.sessions.values() if session.is_agent]

    def _find(self, session: str) -> Attachment:
        if session not in self._attached:
            raise InputError("This session has no mods. `modgate mods add` adds one, from the agent's next call on.")
        return self._attached[session]


def _by_keyword(method: Callable[..., Awaitable[Any]]) -> Method:
    checked = validate_call(method)
    return lambda params: checked(**params)


def _record(event: Event, ruling: Ruling) -> Record:
    return Record.of(event, ruling.decision, ruling.delivered, 0, ruling.override)


def _described(session: LiveSession) -> updates.Session:
    mods = session.mods.names if session.mods else []
    return updates.Session(id=session.id, host=session.host, cwd=session.cwd, started=session.started, mods=mods)

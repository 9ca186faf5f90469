"""The input box that a surface offers in the agent's place, since no agent lets a mod reach its own.

Offsets count characters here, and UTF-16 code units in what mods give and get.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from modgate_engine.mods.dispatch.dispatcher import Dispatcher
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.screen.surface import Draft
from modgate_engine.mods.types import ModEvent, Object, Value
from modgate_engine.mods.values import plain, printable

MAX_CHARACTERS = 100_000
MAX_DECORATIONS = 256
MAX_COMPLETIONS = 8

_EVENTS = ("prompt.edit", "prompt.change", "prompt.autocomplete")
_STYLES = ("color", "backgroundColor", "bold", "dimColor", "italic", "underline", "strikethrough")
_PERSON = {"kind": "composer"}


class Composer:
    def __init__(self, session: Dispatcher, changed: Callable[[], None]) -> None:
        self.draft = Draft()
        self._session, self._changed = session, changed
        self._one_edit_at_a_time = asyncio.Lock()

    @property
    def is_wanted(self) -> bool:
        mods = [link for link in self._session.links if isinstance(link, Mod)]
        is_named = any(hook.pattern in _EVENTS for mod in mods for hook in mod.hooks)
        return is_named or any(mod.plan.sandbox.sources.names_input_box for mod in mods) or self.draft != Draft()

    def read(self) -> Object:
        return {"text": self.draft.text, "cursor": _units(self.draft.text, self.draft.cursor)}

    def fill(self, text: str, mode: str, decorations: Value, origin: Object) -> None:
        old = self.draft
        start, end = {"append": (len(old.text),) * 2, "insert": (old.cursor,) * 2}.get(mode, (0, len(old.text)))
        if len(whole := old.text[:start] + (text := printable(text)) + old.text[end:]) > MAX_CHARACTERS:
            raise Refusal(f"the input box holds at most {MAX_CHARACTERS:,} characters")
        self._show(Draft(whole, start + len(text), old.revision + 1, _runs(text, decorations, start)))
        self._session.spawn(self._announce(origin))

    def suggest(self, text: str) -> bool:
        """Only an empty box shows a suggestion."""
        if not self.draft.text:
            self._show(replace(self.draft, suggestion=printable(text[:MAX_CHARACTERS])))
        return not self.draft.text

    async def clear(self) -> None:
        self._show(Draft(revision=self.draft.revision + 1))
        await self._announce({"kind": "submit"})

    async def edit(self, text: str, cursor: int, revision: int) -> Draft:
        """Take what the person has made of the draft of this `revision`. Gives what the mods made of that."""
        async with self._one_edit_at_a_time:
            before = self.draft
            if revision != before.revision or (text, cursor) == (before.text, before.cursor):
                return before
            after = Draft(text, min(cursor, len(text)), revision)
            if self._session.hears("prompt.edit"):
                after = await self._through_mods(before, after)
            if self.draft.revision == revision:  # Otherwise a hook has filled the box meanwhile.
                self._show(after)
                if after.text != before.text:
                    await self._announce(_PERSON)
                await self._complete()
            return self.draft

    async def _through_mods(self, before: Draft, typed: Draft) -> Draft:
        async def applied(e: ModEvent, _: object) -> Object:
            text, put = str(e.get("text", "")), str(e.get("inputText", ""))
            head = text[: _characters(text, e.get("start"))] + put
            whole = head + text[_characters(text, e.get("end")) :]
            return {"text": whole, "cursor": _units(whole, typed.cursor if whole == typed.text else len(head))}

        box = plain(await self._session.dispatch("prompt.edit", applied).run(_as_edit(before, typed)))
        text = typed.text if box["text"] == plain(typed.text) else printable(box["text"][:MAX_CHARACTERS])
        cursor, decorations = _characters(text, box["cursor"]), box.get("decorations")
        ghosts = (one for one in _objects(decorations) if _characters(text, one.get("start")) == cursor)
        ghost = "".join(one["virtualText"] for one in ghosts if isinstance(one.get("virtualText"), str))
        return Draft(text, cursor, typed.revision, _runs(text, decorations), hint=printable(ghost[:500]))

    async def _announce(self, origin: Object) -> None:
        async def as_it_is(e: ModEvent, _: object) -> Object:
            return {"text": e.get("text", "")}

        if self._session.hears("prompt.change"):
            await self._session.dispatch("prompt.change", as_it_is).run(self.read() | {"origin": origin})

    async def _complete(self) -> None:
        async def none(*_: object) -> Object:
            return {"suggestions": []}

        draft = self.draft
        head = draft.text[: draft.cursor]
        if not head or head[-1].isspace() or not self._session.hears("prompt.autocomplete"):
            return
        token = head.rsplit(maxsplit=1)[-1]
        e = self.read() | {"token": token, "start": _units(head, len(head) - len(token))}
        offered = plain(await self._session.dispatch("prompt.autocomplete", none).run(e))["suggestions"]
        rows = [
            {key: printable(str(one.get(key) or "")[:2000]) for key in ("text", "label", "description")}
            for one in _objects(offered)[:MAX_COMPLETIONS]
            if one.get("text")
        ]
        if self.draft is draft:
            self._show(replace(draft, completions=tuple(rows)))

    def _show(self, draft: Draft) -> None:
        self.draft = draft
        self._changed()


def _as_edit(before: Draft, after: Draft) -> ModEvent:
    """The one replacement that leads from a draft to the next. Where several would, it ends at the cursor."""
    old, new = before.text, after.text
    tail = _alike(old[::-1], new[after.cursor :][::-1])
    start = _alike(old[: len(old) - tail], new[: len(new) - tail])
    put = new[start : len(new) - tail]
    span = {"start": _units(old, start), "end": _units(old, len(old) - tail), "inputText": put}
    key = {"key": {"key": put}} if len(put) == 1 and put != "\n" else {}
    return {"origin": _PERSON, "text": old, "cursor": _units(old, before.cursor), **span, **key}


def _alike(one: str, other: str) -> int:
    """The length of their common beginning."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _runs(text: str, decorations: Value, offset: int = 0) -> tuple[Object, ...]:
    return tuple(
        {key: one[key] for key in _STYLES if isinstance(one.get(key), str | bool)}
        | {key: offset + _characters(text, one.get(key)) for key in ("start", "end")}
        for one in _objects(decorations)
    )


def _objects(given: Value) -> list[Object]:
    return [one for one in given[:MAX_DECORATIONS] if isinstance(one, dict)] if isinstance(given, list) else []


def _units(text: str, characters: int) -> int:
    return len(text[:characters].encode("utf-16-le", "replace")) // 2


def _characters(text: str, units: Value) -> int:
    count = int(min(units, 2 * len(text))) if isinstance(units, int | float) and units > 0 else 0
    return len(text.encode("utf-16-le", "replace")[: 2 * count].decode("utf-16-le", "ignore"))

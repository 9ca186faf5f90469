"""`$.ui`, but for `ask`, which is a tool call."""

import asyncio
from typing import Literal

from pydantic import NonNegativeFloat

from modgate_engine.mods.api import arguments
from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import member
from modgate_engine.mods.spec import trees
from modgate_engine.mods.types import (
    ModEvent,
    Object,
    Value,
)

MAX_PLACED = 3


@member("ui.log")
async def log(call: Call, text: str, to: Literal["transcript", "debug"] = "transcript") -> None:
    call.session.notes.add(call.mod.name, "log" if to == "transcript" else "debug", text)


@member("ui.toast")
async def toast(call: Call, text: str = "", timeout_ms: NonNegativeFloat = 4000) -> None:
    if text:
        call.session.notes.add(call.mod.name, "toast", text, int(timeout_ms))


@member("ui.notice")
async def notice(call: Call, text: str = "") -> None:
    if text:
        call.session.notes.add(call.mod.name, "notice", text)


@member("ui.status")
async def status(call: Call, text: str = "") -> None:
    if call.session.screen.set_status(call.mod.name, text):
        call.session.notes.add(call.mod.name, "status", text)


@member("ui.notify")
async def notify(call: Call, text: str) -> object:
    await toast(call, text)
    return (
        {"isSent": True, "channel": "client"}
        if call.session.screen.surfaces
        else {"isSent": False, "reason": "no-surface"}
    )


@member("ui.cancelNotify")
async def cancel_notification(call: Call) -> object:
    """A notification is shown at once, so none is ever pending."""
    return {"isSent": False}


@member("ui.invalidate")
async def invalidate(call: Call, event: str) -> None:
    """No other event's answer is cached."""
    if event == "ui.render":
        call.session.screen.invalidate(call.mod)


@member("ui.open")
async def open_pane(
    call: Call,
    id: str,
    title: str | None = None,
    focus: bool = False,
    close_on_escape: bool = False,
    wait: bool = False,
) -> object:
    arguments.check_name(id)
    screen = call.session.screen
    pane = screen.open_pane(call.mod.name, id, title or id, focus, close_on_escape)
    if not screen.surfaces:
        return {"isPlaced": False, "reason": "no surface is attached"}
    return {"isPlaced": True, "value": await asyncio.shield(pane.closed)} if wait else {"isPlaced": True}


@member("ui.place")
async def place(call: Call, id: str) -> object:
    """There is no transcript to scroll with, so the band keeps the latest few."""
    arguments.check_name(id)
    conversation, row = call.session.conversation, (call.mod.name, id)
    if row not in conversation.placed:
        conversation.placed = [*conversation.placed, row][-MAX_PLACED:]
    call.session.screen.arrange()
    unseen = {} if call.session.screen.surfaces else {"isPlaced": False, "reason": "no surface is attached"}
    return {"isPlaced": True, "requestId": ":".join(row), **unseen}


@member("theme.set", "theme.clear")
async def theme(call: Call) -> object:
    """Claude Code's terminal answers in the same way."""
    return {"isDrawn": False, "reason": "only Claude's desktop and mobile apps draw a theme"}


@member("ui.close")
async def close_pane(call: Call, id: str, value: Value = None) -> None:
    call.session.screen.remove_pane(f"{call.mod.name}/{id}", value)


@member("ui.panes")
async def panes(call: Call) -> object:
    screen = call.session.screen
    is_shown = bool(screen.surfaces)
    return [
        {
            "id": pane.id,
            "title": pane.title,
            "isShown": is_shown,
            "isPlaced": is_shown,
            "isFocused": screen.has_focus(pane),
        }
        for pane in screen.panes.values()
        if pane.mod == call.mod.name
    ]


@member("ui.copy")
async def copy(call: Call, text: str) -> object:
    if not (surfaces := call.session.screen.surfaces):
        return {"isCopied": False, "reason": "no-surface"}
    await call.gate("Clipboard", {"content": text})
    return {"isCopied": True} if await surfaces[-1].copy(text) else {"isCopied": False, "reason": "no-clipboard"}


@member("ui.blit", whole=True)
async def blit(call: Call, e: ModEvent) -> object:
    changes: Object = {name: e[name] for name in ("cells", "source", "columns", "rows") if name in e}
    if call.session.screen.repaint(call.mod.name, e.get("key"), changes):
        return {}
    return {"deny": "no Raster or Image of that key is drawn"}


@member("ui.focus")
async def focus(call: Call, request_id: str) -> object:
    if (name := f"{call.mod.name}/{request_id}") not in call.session.screen.panes:
        return {"deny": f"the pane {request_id} is not open"}
    call.session.screen.focus_pane(name)
    return {}


@member("ui.scroll")
async def scroll(call: Call) -> object:
    return {"deny": "only the person scrolls here"}


@member("ui.render")
async def render(call: Call) -> object:
    return dict(trees.ENGINE)

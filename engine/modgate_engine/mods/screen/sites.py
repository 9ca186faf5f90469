"""The sites that a screen offers, as the input of `ui.render`.

Besides panes and the band there are a few parts of the agent's own screen. modgate cannot draw into that, so it shows
what mods make of them as further rows of the band, and nothing where they leave them alone.
"""

import asyncio
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from modgate_engine.mods.dispatch.conversation import Conversation
from modgate_engine.mods.dispatch.dispatcher import Dispatcher
from modgate_engine.mods.screen.surface import Surface
from modgate_engine.mods.spec import matchers
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import (
    ModEvent,
    Value,
)

_ANSWER_CHARACTERS = 20_000
_CODE_BLOCK = re.compile(r"^```([\w+-]*)\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_RESULT_PROPS = ("tool_use_id", "tool", "isErrored", "output")


@dataclass(eq=False)
class OpenPane:
    mod: str
    id: str
    title: str
    close_on_escape: bool
    closed: asyncio.Future[Value] = field(default_factory=asyncio.Future)


def offered(
    session: Dispatcher, surface: Surface, panes: Iterable[OpenPane], focused: OpenPane | None
) -> Iterator[tuple[str, str, ModEvent]]:
    """The name, the mod and the event of each site that a mod might draw."""

    def site(component: str, request: str, props: ModEvent, **more: str) -> ModEvent:
        viewport = {"columns": surface.columns, "rows": surface.rows}
        place = {"surface": surface.kind, "component": component, "requestId": request}
        return {**place, "props": props, "viewport": viewport, **more}

    def body(rows: int) -> ModEvent:
        return {"bodyColumns": surface.columns, "scroll": {"offset": 0, "bodyRows": rows}, "view": {}}

    drawers = [link for link in session.links if link.hooks_for("ui.render")]
    for component, request, props in _mirrored(session.conversation, surface):
        e = site(component, request, props)
        for link in drawers:
            # Only a hook that names the site: one that takes every site mostly means the band.
            named = [hook.matcher for hook in link.hooks_for("ui.render") if "component" in (hook.matcher or {})]
            if any(matchers.hears(link.name, matcher, "ui.render", e, lambda *_: True) for matcher in named):
                yield f"/{component}", link.name, e
                break
    for mod, id in session.conversation.placed:
        yield f"{mod}//{id}", mod, site("Placed", f"{mod}:{id}", {"id": id, "plugin": mod})
    band = {
        "hasSurvey": False,
        "isCollapsed": False,
        "isWorking": session.conversation.is_working,
        "maxRows": session.settings.band_rows,
        **body(session.settings.band_rows),
        "bodyColumns": min(surface.columns, session.settings.band_columns or surface.columns),
    }
    for link in drawers:
        yield f"{link.name}/", link.name, site("AbovePrompt", "band", band, plugin=link.name)
    for pane in panes:
        props = {"title": pane.title, "isFocused": pane is focused, "placement": "dock"}
        yield f"{pane.mod}/{pane.id}", pane.mod, site("Pane", pane.id, props | body(surface.rows), plugin=pane.mod)


def _mirrored(conversation: Conversation, surface: Surface) -> Iterator[tuple[str, str, ModEvent]]:
    working = {"isWorking": conversation.is_working}
    if prompt := conversation.last_prompt:
        props = {"text": prompt["text"][:_ANSWER_CHARACTERS], "origin": prompt["origin"], "isExpanded": False}
        yield "UserMessage", prompt["uuid"], props
    if calls := list(conversation.calls.values()):
        call = calls[-1]
        group = {"calls": calls, "isActive": conversation.is_working, "isExpanded": False}
        yield "ToolGroup", calls[0]["tool_use_id"], group
        yield "ToolUse", call["tool_use_id"], call
        if not call["isRunning"]:
            yield "ToolResult", call["tool_use_id"], {key: call[key] for key in _RESULT_PROPS}
    if conversation.is_working:
        yield "Spinner", "spinner", {"word": "Working", "message": None, "suffix": "…", "mode": "responding"}
    elif turn := conversation.last_turn:
        row, answer = turn.get("turnId", ""), turn.get("answer", "")[-_ANSWER_CHARACTERS:]
        yield "AssistantMessage", row, {"text": answer, "isFirstOfReply": True}
        for language, source in _CODE_BLOCK.findall(answer)[-1:]:
            yield "CodeBlock", row, {"language": language, "source": source, "isClosed": True}
        yield "TurnDuration", row, {"word": "Worked", "durationMs": turn.get("durationMs", 0)}
    if command := conversation.last_command:
        yield "CommandOutput", command["uuid"], {key: value for key, value in command.items() if key != "uuid"}
    yield (
        "StatusLine",
        "status",
        {"text": None, "isManaged": False, "maxRows": 3, "columns": surface.columns, **working},
    )
    yield "PromptHint", "hint", {"hint": "", "isDraft": False, **working}
    yield "SessionMode", "mode", {"modes": []}


def stand_in(component: str, props: Value) -> Tree | None:
    """Roughly what the agent would draw at a mirrored site, given the props that mods passed down."""
    props = props if isinstance(props, dict) else {}

    def text(*names: str) -> str:
        return "".join(props[name] for name in names if isinstance(props.get(name), str))[: 2 * _ANSWER_CHARACTERS]

    match component:
        case "AssistantMessage":
            return {"type": "Markdown", "props": {"text": text("text")}}
        case "UserMessage":
            return {"type": "Text", "props": {}, "children": [text("text")]}
        case "CodeBlock":
            return {"type": "Code", "props": {"source": text("source"), "language": text("language")}}
        case "ToolUse":
            given = props["input"].values() if isinstance(props.get("input"), dict) else ()
            line = f"{text('tool')}({next((one for one in given if isinstance(one, str)), '')[:200]})"
        case "Spinner":
            line = (text("message") or text("word")) + text("suffix")
        case "TurnDuration":
            ms = props.get("durationMs")
            line = (
                f"{text('word')} for {ms / 1000:.0f}s"
                if isinstance(ms, int | float) and 0 <= ms < 1e12
                else text("word")
            )
        case "SessionMode":
            modes = props.get("modes")
            line = (
                " · ".join(mode for mode in modes[:20] if isinstance(mode, str))[:500]
                if isinstance(modes, list)
                else ""
            )
        case _:
            line = text("text", "hint", "tail")
    return {"type": "Text", "props": {"dimColor": True}, "children": [line]} if line else None

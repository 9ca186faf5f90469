"""The sites that a screen offers, as the input of `ui.render`.

Besides panes and the band there are a few parts of the agent's own screen. modgate cannot draw into that, so it shows
what mods make of them as further rows of the band, and nothing where they leave them alone.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from modgate_engine.mods import matchers
from modgate_engine.mods.surface import Surface, Tree

if TYPE_CHECKING:
    from modgate_engine.mods.screen import OpenPane
    from modgate_engine.mods.session import ModSession

MIRRORED = ("UserMessage", "AssistantMessage", "TurnDuration", "Spinner", "StatusLine", "PromptHint", "SessionMode")
DRAWN = ("Pane", "AbovePrompt", *MIRRORED)

_BAND_ROWS = 10
_ANSWER_CHARACTERS = 20_000

Event = dict[str, Any]


def offered(session: "ModSession", surface: Surface, panes: Iterable["OpenPane"]) -> Iterator[tuple[str, str, Event]]:
    """The name, the mod and the event of each site that a mod might draw."""

    def site(component: str, request: str, props: Event, **more: str) -> Event:
        viewport = {"columns": surface.columns, "rows": surface.rows}
        place = {"surface": surface.kind, "component": component, "requestId": request}
        return {**place, "props": props, "viewport": viewport, **more}

    def body(rows: int) -> Event:
        return {"bodyColumns": surface.columns, "scroll": {"offset": 0, "bodyRows": rows}, "view": {}}

    drawers = [link for link in session.links if link.hooks_for("ui.render")]
    for component, request, props in _mirrored(session, surface):
        e = site(component, request, props)
        for link in drawers:
            # Only a hook that names the site: one that takes every site mostly means the band.
            named = [hook.matcher for hook in link.hooks_for("ui.render") if "component" in (hook.matcher or {})]
            if any(matchers.hears(link.name, matcher, "ui.render", e, lambda *_: True) for matcher in named):
                yield f"/{component}", link.name, e
                break
    band = {"hasSurvey": False, "isCollapsed": False, "isWorking": session.is_working, "maxRows": _BAND_ROWS}
    for link in drawers:
        yield f"{link.name}/", link.name, site("AbovePrompt", "band", band | body(_BAND_ROWS), plugin=link.name)
    for pane in panes:
        props = {"title": pane.title, "isFocused": session.screen.has_focus(pane), "placement": "dock"}
        yield f"{pane.mod}/{pane.id}", pane.mod, site("Pane", pane.id, props | body(surface.rows), plugin=pane.mod)


def _mirrored(session: "ModSession", surface: Surface) -> Iterator[tuple[str, str, Event]]:
    working = {"isWorking": session.is_working}
    if prompt := session.last_prompt:
        props = {"text": prompt["text"][:_ANSWER_CHARACTERS], "origin": prompt["origin"], "isExpanded": False}
        yield "UserMessage", prompt["uuid"], props
    if session.is_working:
        yield "Spinner", "spinner", {"word": "Working", "message": None, "suffix": "…", "mode": "responding"}
    elif turn := session.last_turn:
        row, answer = turn.get("turnId", ""), turn.get("answer", "")[-_ANSWER_CHARACTERS:]
        yield "AssistantMessage", row, {"text": answer, "isFirstOfReply": True}
        yield "TurnDuration", row, {"word": "Worked", "durationMs": turn.get("durationMs", 0)}
    yield (
        "StatusLine",
        "status",
        {"text": None, "isManaged": False, "maxRows": 3, "columns": surface.columns, **working},
    )
    yield "PromptHint", "hint", {"hint": "", "isDraft": False, **working}
    yield "SessionMode", "mode", {"modes": []}


def stand_in(component: str, props: Any) -> Tree | None:
    """Roughly what the agent would draw at a mirrored site, given the props that mods passed down."""
    props = props if isinstance(props, dict) else {}

    def text(*names: str) -> str:
        return "".join(props[name] for name in names if isinstance(props.get(name), str))[: 2 * _ANSWER_CHARACTERS]

    match component:
        case "AssistantMessage":
            return {"type": "Markdown", "props": {"text": text("text")}}
        case "UserMessage":
            return {"type": "Text", "props": {}, "children": [text("text")]}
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

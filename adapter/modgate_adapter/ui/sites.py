"""Where mods draw: the pane and the band. Each is framed, and the frame names the mod."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Static

from modgate_adapter.transport.updates import Shown, Site
from modgate_adapter.ui import colours
from modgate_adapter.ui.drawing.canvas import Control
from modgate_adapter.ui.link import Link
from modgate_adapter.ui.picker import Picker
from modgate_adapter.ui.text import line, spelled_out
from modgate_adapter.ui.tree_view import TreeView
from modgate_engine.errors import ModgateError
from modgate_engine.mods.spec.trees import Tree

ORDER_SECONDS = 1
"""How long an act waits for the handler of the one before it."""


class LinkChosen(Message):
    def __init__(self, href: str) -> None:
        super().__init__()
        self.href = href


class SiteView(TreeView):
    def __init__(self, link: Link, session: str, site: Site, size: tuple[int, int]) -> None:
        super().__init__(self._fetch)
        self.session, self.site = session, site
        self._link, self._size_drawn = link, size
        self._fetched: tuple[int, Tree | None] = (0, None)
        self._acts: asyncio.Queue[tuple[Control, str, str]] = asyncio.Queue()
        self.redraw(size)

    def on_mount(self) -> None:
        self.run_worker(self._send_acts())

    def follow(self, site: Site, size: tuple[int, int]) -> None:
        if (site["revision"], size) != (self.site["revision"], self._size_drawn):
            self.redraw(size)
        self.site, self._size_drawn = site, size

    async def request(self, method: str, **params: Any) -> Any:
        """None if the site has gone meanwhile, which the next update shows."""
        with contextlib.suppress(ModgateError):
            return await self._link.request(method, **{"session": self.session, "site": self.site["site"], **params})
        return None

    def on_tree_view_acted(self, event: TreeView.Acted) -> None:
        control = event.target
        if control.kind == "Select":
            self._choose(control)
        elif control.kind != "Link":
            self._acts.put_nowait((control, event.kind, event.value))
        elif control.handle:
            self._acts.put_nowait((control, "link", control.props["href"]))
        else:
            self.post_message(LinkChosen(control.props["href"]))

    def _choose(self, select: Control) -> None:
        values = [option["value"] for option in select.props["options"]]
        labels = [line(option.get("label") or option["value"]) for option in select.props["options"]]
        current = values.index(select.props["value"]) if select.props.get("value") in values else 0

        def chosen(at: int | None) -> None:
            if at is not None:
                self._acts.put_nowait((select, "select", values[at]))

        if values and self.screen.is_active:
            self.app.push_screen(Picker(frame_title([self.site["mod"]]), labels, current), chosen)

    async def _fetch(self) -> Tree | None:
        if (revision := self.site["revision"]) != self._fetched[0]:
            self._fetched = revision, await self.request("tree")
        return self._fetched[1]

    async def _send_acts(self) -> None:
        """In order, or a late `change` would undo what `submit` did."""
        sending: set[asyncio.Task[Any]] = set()
        while True:
            control, kind, value = await self._acts.get()
            task = asyncio.create_task(self.request("act", handle=control.handle, kind=kind, value=value))
            sending.add(task)
            task.add_done_callback(sending.discard)
            if kind in ("change", "key", "click"):
                await asyncio.wait([task], timeout=ORDER_SECONDS)


class Frame(VerticalScroll, can_focus=False):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self.display = False

    @property
    def views(self) -> list[SiteView]:
        return list(self.query_children(SiteView))

    async def _keep(self, session: str, sites: Sequence[Site], size: tuple[int, int]) -> None:
        """Have a view of each of these sites, in this order."""
        wanted = {(session, site["site"]) for site in sites}
        known = {(view.session, view.site["site"]): view for view in self.views}
        if gone := [view for name, view in known.items() if name not in wanted]:
            await self.remove_children(gone)
        for at, site in enumerate(sites):
            if view := known.get((session, site["site"])):
                view.follow(site, size)
            else:
                place = at if at < len(self.children) else None
                await self.mount(SiteView(self._link, session, site, size), before=place)


class PaneFrame(Frame):
    """Shows one pane at a time. The others are neither fetched nor laid out."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "escape")]

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.tabs = Static(id="tabs")
        self._session, self._size_given, self._front = "", (0, 0), ""
        self._panes: list[Site] = []
        self._showing = asyncio.Lock()

    async def follow(self, shown: Shown | None, size: tuple[int, int], may_take_focus: bool) -> None:
        self._session, self._size_given = shown["session"] if shown else "", size
        known, self._panes = {pane["site"] for pane in self._panes}, shown["panes"] if shown else []
        focus = (shown and shown["focus"]) or ""
        # A new pane comes to the front, unless the person is at work in another.
        new = [pane["site"] for pane in self._panes if pane["site"] not in known and not self.has_focus_within]
        await self.bring_forward(focus or next(reversed(new), ""), bool(focus and may_take_focus))

    async def bring_forward(self, name: str, with_focus: bool = True) -> None:
        async with self._showing:
            panes = {pane["site"]: pane for pane in self._panes}
            self._front = next((one for one in (name, self._front, *reversed(panes)) if one in panes), "")
            front = panes.get(self._front)
            self.display, self.tabs.display = front is not None, len(panes) > 1
            await self._keep(self._session, [front] if front else [], self._size_given)
            if front:
                self._label(front)
            if front and with_focus:
                self.screen.set_focus(self.views[0], scroll_visible=False)

    async def bring_next(self) -> None:
        if names := [pane["site"] for pane in self._panes]:
            await self.bring_forward(names[(names.index(self._front) + 1) % len(names)])

    async def bring_numbered(self, at: int) -> None:
        if at < len(self._panes):
            await self.bring_forward(self._panes[at]["site"])

    def close_front(self) -> None:
        for view in self.views:
            self.app.run_worker(view.request("close"))

    def action_escape(self) -> None:
        if any(view.site["close_on_escape"] for view in self.views):
            self.close_front()
        self.screen.set_focus(None)

    def on_descendant_focus(self) -> None:
        self._tell_focus()

    def on_descendant_blur(self) -> None:
        self._tell_focus()

    def on_click(self, event: events.Click) -> None:
        if event.screen_y == self.region.bottom - 1 and event.screen_x >= self.region.right - len(" close ─╯") - 1:
            self.close_front()

    def _tell_focus(self) -> None:
        for view in self.views:
            self.app.run_worker(view.request("focus", site=self._front if self.has_focus_within else None))

    def _label(self, front: Site) -> None:
        title = frame_title([front["mod"]])
        if front["title"].lower() != front["mod"]:
            title.append(" · ").append(line(front["title"], f"bold {colours.TEXT}"))
        self.border_title, self.border_subtitle = title, "close"
        tabs = Content.styled("mods ", colours.MUTED)
        for at, pane in enumerate(self._panes):
            look = Style.parse(f"bold on {colours.PANEL}" if pane is front else colours.MUTED)
            label = Content(f" {line(pane['title']).plain[:20]} ")
            tabs += label.stylize(look + Style.from_meta({"@click": f"app.pane({at})"}))
        if not (isinstance(self.tabs.content, Content) and tabs.is_same(self.tabs.content)):
            self.tabs.update(tabs)


class BandFrame(Frame):
    """Each mod's row above the prompt, then each mod's status line."""

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._status = Static()

    def on_mount(self) -> None:
        self.mount(self._status)

    async def follow(self, shown: Shown | None, size: tuple[int, int]) -> None:
        rows, status = (shown["band"], shown["status"]) if shown else ([], {})
        await self._keep(shown["session"] if shown else "", rows, size)
        self.display, self._status.display = bool(rows or status), bool(status)
        mods = list(dict.fromkeys([*(row["mod"] for row in rows), *status]))
        self.border_title = frame_title(mods)
        named = [Text.assemble(line(f"{mod} " * (len(mods) > 1), colours.PURPLE), line(status[mod])) for mod in status]
        if (lines := Text("\n").join(named)) != self._status.content:
            self._status.update(lines)


def frame_title(mods: Sequence[str]) -> Text:
    """The word comes first, so that no name is long enough to push it out of sight."""
    return Text.assemble("mods " if len(mods) > 1 else "mod ", spelled_out(", ".join(mods), colours.PURPLE))

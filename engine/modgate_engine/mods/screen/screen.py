"""What one session's mods show: panes, the band and status lines. With no surface attached nothing is drawn.

Each site is redrawn by a task of its own, so a slow mod holds up only its own drawing.
"""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

from modgate_engine.errors import ModgateError
from modgate_engine.mods.dispatch.dispatcher import Dispatcher
from modgate_engine.mods.dispatch.links import Link
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.screen import drawing, sites
from modgate_engine.mods.screen.clients import Clients
from modgate_engine.mods.screen.composer import Composer
from modgate_engine.mods.screen.drawing import Site
from modgate_engine.mods.screen.sites import OpenPane
from modgate_engine.mods.screen.surface import Drawing, Pane, Surface, View
from modgate_engine.mods.spec import support, trees
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import (
    Address,
    Object,
    Value,
)
from modgate_engine.mods.values import plain, printable

MAX_PANES = 16
FRAME_SECONDS = 0.1

_LOOPING_FRAMES = 20
_REST_FOR_WORK = 5
"""After a drawing, a site rests this many times the processor time that it took."""
_REST_FOR_LOOPING_WORK = 25


@dataclass(eq=False)
class _Slot:
    """A site on the screen. `shown` is its tree as a surface gets it, and `elements` maps that tree's handles."""

    mod: str
    site: Site
    shown: Tree | None = None
    elements: dict[str, Tree] = field(default_factory=dict)
    clients: Clients = field(default_factory=Clients)
    is_behind: bool = False
    painter: asyncio.Task[None] | None = None


class Screen:
    def __init__(self, session: Dispatcher) -> None:
        self.surfaces: list[Surface] = []
        self.panes: dict[str, OpenPane] = {}
        """By `MOD/ID`, which is also the pane's site and its id in a view."""
        self.composer = Composer(session, self._changed)
        self._session = session
        self._slots: dict[str, _Slot] = {}
        self._status: dict[str, str] = {}
        self._focused: str | None = None
        self._shown: View | None = None
        self._shown_at = 0.0
        self._next_show: asyncio.TimerHandle | None = None

    def attach(self, surface: Surface) -> None:
        self.surfaces.append(surface)
        self._shown = None
        self._session.spawn(self._announce("session.attach", surface))
        self.arrange()

    def detach(self, surface: Surface) -> None:
        if surface in self.surfaces:
            self.surfaces.remove(surface)
            self._session.spawn(self._announce("session.detach", surface))
            self.arrange()

    def resized(self) -> None:
        self.arrange()

    def focus_pane(self, id: str | None) -> None:
        self._focused = id
        self.arrange()

    def has_focus(self, pane: OpenPane) -> bool:
        return self.panes.get(self._focused or "") is pane

    def view(self) -> View:
        drawn = {name: slot.shown for name, slot in self._slots.items()}
        panes = [
            Pane(name, pane.mod, drawn.get(name), name, pane.title, self.has_focus(pane), pane.close_on_escape)
            for name, pane in self.panes.items()
        ]
        band = [
            Drawing(name, slot.mod, slot.shown)
            for name, slot in self._slots.items()
            if slot.shown and name not in self.panes
        ]
        draft = self.composer.draft if self.composer.is_wanted else None
        return View(tuple(panes), tuple(band), dict(self._status), draft)

    async def press(self, site: str, handle: str, link: dict[str, str] | None = None) -> None:
        await self._act(site, handle, "ui.press", {"link": link} if link else {})

    async def input(self, site: str, handle: str, value: str, kind: str = "submit") -> None:
        await self._act(site, handle, "ui.input", {"kind": kind, "value": value})

    async def select(self, site: str, handle: str, value: str) -> None:
        await self._act(site, handle, "ui.select", {"value": value})

    def tell_client(self, site: str, handle: str, kind: str, event: Object) -> None:
        """Give a `Client` element a `key` or a `pointer` event."""
        slot = self._slots.get(site)
        if slot is None or slot.elements.get(handle, {}).get("type") != "Client":
            raise Rejection("That element is no longer drawn.")
        slot.clients.hear(slot.elements[handle], kind, event)

    def client_changed(self, mod: Mod) -> None:
        for slot in self._slots.values():
            if slot.clients.are_of(mod):
                self._show_again(slot)

    async def close_pane(self, id: str) -> None:
        """Close a pane for the person. Mods hear of it, but cannot keep it open."""

        async def closed(*_: object) -> Value:
            return {"value": None}

        if pane := self.panes.get(id):
            self.remove_pane(id, None)
            await self._session.dispatch("ui.close", closed).run({"id": pane.id, "origin": {"kind": "person"}})

    def open_pane(self, mod: str, id: str, title: str, focus: bool, close_on_escape: bool) -> OpenPane:
        name = f"{mod}/{id}"
        if name not in self.panes and sum(pane.mod == mod for pane in self.panes.values()) >= MAX_PANES:
            raise Refusal(f"a mod has at most {MAX_PANES} panes open")
        if name not in self.panes:
            self._outdate_band()
        pane = self.panes.setdefault(name, OpenPane(mod, id, title, close_on_escape))
        pane.title, pane.close_on_escape = _line(title, 200), close_on_escape
        if slot := self._slots.get(name):
            slot.site.is_stale = True
        self.focus_pane(name if focus else self._focused)
        return pane

    def remove_pane(self, name: str, value: Value) -> None:
        if pane := self.panes.pop(name, None):
            pane.closed.set_result(value)
            self._outdate_band()
            self.arrange()

    def set_status(self, mod: str, text: str) -> bool:
        """Returns whether that changed anything."""
        if (text := _line(text, 500)) == self._status.get(mod, ""):
            return False
        self._status = {name: line for name, line in (self._status | {mod: text}).items() if line}
        self._changed()
        return True

    def forget(self, mod: str, keeps_panes: bool) -> None:
        """A mod was unloaded. If it is coming back, its panes stay open."""
        self.set_status(mod, "")
        for name in [name for name, pane in self.panes.items() if pane.mod == mod and not keeps_panes]:
            self.remove_pane(name, None)

    def invalidate(self, mod: Link | None = None) -> None:
        for slot in self._slots.values():
            if mod is None or slot.site.is_drawn_by(mod):
                self._redraw(slot)

    def state_written(self, address: Address) -> None:
        for slot in self._slots.values():
            if address in slot.site.reads:
                self._redraw(slot)

    def repaint(self, mod: str, key: Value, changes: Object) -> bool:
        """Change a drawn picture without asking for a new tree. Returns whether there is one of this key."""
        for slot in self._slots.values():
            for node in trees.walk(slot.site.tree) if slot.mod == mod and slot.site.tree else ():
                if node["type"] in ("Raster", "Image") and node["props"].get("key") == key:
                    node["props"] = trees.checked({**node, "props": node["props"] | changes}, mod, [])["props"]
                    self._show_again(slot)
                    return True
        return False

    def arrange(self) -> None:
        """Make the sites match the surfaces, panes and mods that there are now."""
        focused = self.panes.get(self._focused or "")
        offered = sites.offered(self._session, self.surfaces[-1], self.panes.values(), focused) if self.surfaces else ()
        wanted = {name: _Slot(mod, Site(e)) for name, mod, e in offered}
        for name in self._slots.keys() - wanted.keys():
            self._slots[name].clients.stop()
            if painter := self._slots[name].painter:
                painter.cancel()
        self._slots = {name: self._slots.get(name, slot) for name, slot in wanted.items()}
        for name, slot in self._slots.items():
            if slot.site.is_stale or slot.site.e != wanted[name].site.e:
                slot.mod, slot.site.e = wanted[name].mod, wanted[name].site.e
                self._redraw(slot)
        self._changed()

    def _outdate_band(self) -> None:
        """In Claude Code a pane changes the band's width. Mods count on that redraw to swap one for the other."""
        for slot in self._slots.values():
            if slot.site.e["component"] == "AbovePrompt":
                slot.site.is_stale = True

    def _redraw(self, slot: _Slot) -> None:
        slot.site.is_stale = True
        self._show_again(slot)

    def _show_again(self, slot: _Slot) -> None:
        slot.is_behind = True
        if slot in self._slots.values() and (slot.painter is None or slot.painter.done()):
            slot.painter = self._session.spawn(self._paint(slot))

    async def _paint(self, slot: _Slot) -> None:
        frames = 0
        while slot.is_behind:
            started, slot.is_behind = time.process_time(), False
            try:
                if slot.site.is_stale:
                    await drawing.draw(self._session, slot.site)
            except ModgateError:
                slot.site.tree = None  # The chain has named the mod.
            tree = await slot.clients.filled(self._session, slot.site, partial(self._show_again, slot))
            slot.shown, slot.elements = await asyncio.to_thread(_as_shown, replace(slot.site, tree=tree))
            self._changed()
            frames = frames + 1 if slot.site.is_stale else 0
            work = time.process_time() - started
            rest = min(5, work * _REST_FOR_LOOPING_WORK) if frames > 1 else min(2, work * _REST_FOR_WORK)
            if frames == _LOOPING_FRAMES or (frames > 2 and rest > 2):
                self._session.notes.report(slot.mod, "loop", f"{slot.mod} redraws in a loop, so it is being held back.")
            await asyncio.sleep(max(FRAME_SECONDS, rest))

    def _changed(self) -> None:
        if self.surfaces and self._next_show is None:
            delay = max(0, self._shown_at + FRAME_SECONDS - time.monotonic())
            self._next_show = asyncio.get_running_loop().call_later(delay, self._show)

    def _show(self) -> None:
        self._next_show = None
        if (view := self.view()) != self._shown:
            self._shown, self._shown_at = view, time.monotonic()
            for surface in self.surfaces:
                surface.show(view)

    async def _act(self, site: str, handle: str, event: str, fields: Object) -> None:
        slot = self._slots.get(site)
        element = slot.elements.get(handle) if slot else None
        if slot is None or element is None or element["type"] not in drawing.ELEMENTS_OF[event]:
            raise Rejection("That element is no longer drawn.")
        try:
            await drawing.act(self._session, slot.site, element, event, fields)
        except Rejection as error:
            self._session.notes.add(slot.mod, "problem", f"{slot.mod}'s {element['type']} failed: {error}")
        self._redraw(slot)  # The bridge does so after each press, and its mods count on that.

    async def _announce(self, event: str, surface: Surface) -> None:
        if self._session.hears(event):
            await self._session.raise_event(event, {"clientId": str(id(surface)), "surface": surface.kind})


def _line(text: str, length: int) -> str:
    return " ".join(printable(text[:length]).splitlines())


def _as_shown(site: Site) -> tuple[Tree | None, dict[str, Tree]]:
    """The site's tree as a surface gets it, and the element behind each of its handles."""
    tree, elements = site.tree, dict[str, Tree]()
    is_untouched = tree == trees.ENGINE and site.passed_props == site.e["props"]
    if tree and site.e["component"] in support.MIRRORED and not is_untouched:
        tree = _filled(tree, sites.stand_in(site.e["component"], site.passed_props) or trees.ENGINE)
    return _for_surface(tree, elements, Counter()) if tree and tree["type"] != "engine" else None, elements


def _filled(node: Tree, stand_in: Tree) -> Tree:
    """The tree with `stand_in` where the host's own drawing would be."""
    if node["type"] == "engine":
        return stand_in
    children = [child if isinstance(child, str) else _filled(child, stand_in) for child in node.get("children", [])]
    return {**node, "children": children} if children else node


def _for_surface(node: Tree, elements: dict[str, Tree], repeats: Counter[str]) -> Tree:
    """A copy with harmless text, whose handles name an element by its key, and so outlast a redraw."""
    shown: Tree = {key: _harmless(node[key]) for key in ("type", "props", "hover") if key in node}
    if "press" in node:
        name = printable(f"{node['press']['plugin']}:{node['type']}:{node['props'].get('key', '')}")
        repeats[name] += 1
        elements[handle := f"{name}:{repeats[name]}"] = node
        shown["press"] = {"plugin": node["press"]["plugin"], "handle": handle}
    if "children" in node:
        shown["children"] = [
            printable(child) if isinstance(child, str) else _for_surface(child, elements, repeats)
            for child in node["children"]
        ]
    return shown


def _harmless(value: Value) -> Value:
    if isinstance(value, dict):
        return {printable(key): _harmless(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_harmless(part) for part in value]
    return printable(value) if isinstance(value, str) else plain(value)

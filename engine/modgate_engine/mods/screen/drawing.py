"""Drawing one site, and acting on an element in it. A screen and the test kit both do it this way."""

from dataclasses import dataclass, field

from modgate_engine.mods.dispatch.dispatcher import Dispatcher
from modgate_engine.mods.dispatch.links import Link, Origin
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.spec import shapes, trees
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import (
    Address,
    ModEvent,
    Object,
    Value,
)

ELEMENTS_OF = {"ui.press": ("Button", "Markdown"), "ui.input": ("Input",), "ui.select": ("Select",)}


@dataclass(eq=False)
class Site:
    e: ModEvent
    """What `ui.render` hooks get."""
    tree: Tree | None = None
    reads: set[Address] = field(default_factory=set)
    is_stale: bool = True
    passed_props: Value = None
    """The props that reached the bottom in the latest drawing."""

    def is_drawn_by(self, link: Link) -> bool:
        if self.e.get("plugin", link.name) == link.name:
            return True
        return any("plugin" in (hook.matcher or {}) for hook in link.hooks_for("ui.render"))


async def draw(session: Dispatcher, site: Site) -> Tree:
    async def as_the_host_would(e: ModEvent, _: object) -> Tree:
        site.passed_props = e.get("props")
        return dict(trees.ENGINE)

    async def ask(e: ModEvent) -> Tree:
        tree: Tree = await session.dispatch("ui.render", as_the_host_would, Origin(reads=site.reads)).run(e)
        return tree

    site.is_stale, site.reads = False, set()
    if site.e.get("component") != "AbovePrompt" or "plugin" in site.e:
        site.tree = await ask(site.e)
        return site.tree
    answers = [await ask({**site.e, "plugin": link.name}) for link in session.links if link.hooks_for("ui.render")]
    rows = [row for row in answers if row["type"] != "engine"] or [dict(trees.ENGINE)]
    site.tree = {"type": "Box", "props": {"flexDirection": "column"}, "children": rows} if rows[1:] else rows[0]
    return site.tree


async def act(session: Dispatcher, site: Site, element: Tree, event: str, fields: Object) -> Value:
    """Raise `ui.press`, `ui.input` or `ui.select`, with the element's own handler at the bottom."""
    press = element["press"]

    async def handle(e: ModEvent, _: object) -> Value:
        owner = next((mod for mod in session.links if isinstance(mod, Mod) and mod.name == press["plugin"]), None)
        if owner is None:
            raise Rejection(f"{press['plugin']} is no longer loaded")
        await owner.ready()
        await owner.realm.request("act", handle=press["handle"], event=event, e=e)
        return shapes.EVENTS[event].neutral(e)

    place = {key: site.e.get(key) for key in ("component", "requestId", "surface")}
    e = {"plugin": press["plugin"], "element": element["props"].get("key", ""), **place, **fields}
    return await session.dispatch(event, handle).run(e)

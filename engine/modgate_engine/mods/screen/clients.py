"""The `Client` elements of one site. Each is drawn by a module of its mod, which runs in that mod's sandbox."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from modgate_engine.errors import ModgateError
from modgate_engine.mods.dispatch.dispatcher import Dispatcher
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.screen.drawing import Site
from modgate_engine.mods.spec import trees
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import Object, Value
from modgate_engine.mods.values import plain, printable

MAX_CLIENTS = 64
MAX_POSTS = 100

_LAYOUT = ("key", "width", "height", "flexGrow", "autoFocus")
_numbers = itertools.count(1)


@dataclass(eq=False)
class _Instance:
    mod: Mod
    about: Object
    """What `ui.message` and `ui.fault` say of it."""
    given: Value = None
    """The props that the hook last drew it with."""
    props: Value = None
    """Those, or what a `ui.message` hook has answered since."""
    fault: str = ""
    number: int = field(default_factory=lambda: next(_numbers))

    def stop(self) -> None:
        if not self.mod.realm.why_lost:
            self.mod.realm.notify("client.stop", instance=self.number)


class Clients:
    def __init__(self) -> None:
        self._instances: dict[tuple[Mod, str, str], _Instance] = {}

    def are_of(self, mod: Mod) -> bool:
        return any(instance.mod is mod for instance in self._instances.values())

    def stop(self) -> None:
        for instance in self._instances.values():
            instance.stop()
        self._instances = {}

    def hear(self, element: Tree, kind: str, event: Object) -> None:
        """Give a key or a pointer's event to the instance behind an element of the filled tree."""
        for instance in self._instances.values():
            if instance.number == element["press"]["handle"] and not instance.mod.realm.why_lost:
                instance.mod.realm.notify("client.hear", instance=instance.number, kind=kind, event=event)

    async def filled(self, session: Dispatcher, site: Site, changed: Callable[[], None]) -> Tree | None:
        """The site's tree, with each Client holding what its module draws. Those that have left the tree stop."""
        nodes = [node for node in trees.walk(site.tree) if node["type"] == "Client"] if site.tree else []
        mods = {link.name: link for link in session.links if isinstance(link, Mod)}
        drawn: dict[int, Tree] = {}
        live = set()
        room = trees.MAX_NODES
        for node in nodes[:MAX_CLIENTS]:
            props = node.get("props", {})
            if room > 0 and (mod := mods.get(node.get("client", {}).get("plugin"))):
                live.add(name := (mod, props.get("key", ""), props.get("module", "")))
                place = {key: site.e.get(key) for key in ("surface", "component", "requestId")}
                about = {**place, "plugin": mod.name, "element": name[1], "module": name[2].removeprefix("./")}
                instance = self._instances.setdefault(name, _Instance(mod, about))
                drawn[id(node)] = await _draw(session, instance, props, site.e["props"], changed)
                room -= sum(1 for _ in trees.walk(drawn[id(node)]))
        for name in self._instances.keys() - live:
            self._instances.pop(name).stop()
        return _replaced(site.tree, drawn) if site.tree and drawn else site.tree


async def _draw(
    session: Dispatcher, instance: _Instance, props: Object, site: Object, changed: Callable[[], None]
) -> Tree:
    if (given := plain(props.get("props"))) != instance.given:
        instance.given, instance.props, instance.fault = given, given, ""
    shown: Tree = {"type": "Client", "props": {key: props[key] for key in _LAYOUT if key in props}}
    if not instance.fault:
        mod, reply = instance.mod, {}
        columns = _cells(props.get("width"), site.get("bodyColumns") or site.get("columns") or 80)
        rows = _cells(props.get("height"), site.get("maxRows") or site.get("scroll", {}).get("bodyRows") or 1)
        fields = {"module": props.get("module"), "props": instance.props, "columns": columns, "rows": rows}
        try:
            reply = await mod.realm.request("client.draw", instance=instance.number, **fields)
            if not isinstance(reply, dict) or not isinstance(reply.get("posts"), list):
                raise Rejection(str(reply.get("reason")) if isinstance(reply, dict) else "it gave no drawing")
            shown["children"] = [trees.checked(reply.get("tree"), mod.name, [])]
        except ModgateError as error:
            _fail(session, instance, reply.get("phase", "render") if isinstance(reply, dict) else "render", str(error))
        else:
            if reply["posts"]:
                session.spawn(_post(session, instance, reply["posts"][:MAX_POSTS], changed))
            return shown | ({"press": {"plugin": mod.name, "handle": instance.number}} if reply.get("listens") else {})
    return shown | {"children": [{"type": "Text", "props": {"dimColor": True}, "children": [instance.fault]}]}


def _fail(session: Dispatcher, instance: _Instance, phase: Value, reason: str) -> None:
    mod, reason = instance.mod, " ".join(printable(reason[:200]).split())
    instance.stop()
    instance.fault = f"{mod.name}'s {instance.about['module'][:100]} failed: {reason}"
    session.notes.report(mod.name, "client", instance.fault)
    session.spawn(_raise(session, instance, "ui.fault", {"phase": str(phase), "reason": reason}))


async def _post(session: Dispatcher, instance: _Instance, posts: list[Value], changed: Callable[[], None]) -> None:
    for data in posts:
        if "props" in (answer := await _raise(session, instance, "ui.message", {"data": data})):
            instance.props = answer["props"]
            changed()


async def _raise(session: Dispatcher, instance: _Instance, event: str, fields: Object) -> Object:
    async def nothing(*_: object) -> Value:
        return {}

    try:
        return dict(plain(await session.dispatch(event, nothing, links=[instance.mod]).run(instance.about | fields)))
    except ModgateError:
        return {}  # The chain has named the mod.


def _cells(size: Value, room: int) -> int:
    """What the element asks for, or else all of the site's room. The surface lays it out only later."""
    if isinstance(size, str) and size.removesuffix("%").isdecimal() and len(size) < 6:
        return room * int(size[:-1]) // 100 if size.endswith("%") else int(size)
    return int(size) if isinstance(size, int | float) and 0 <= size < 10_000 else room


def _replaced(node: Tree, drawn: dict[int, Tree]) -> Tree:
    if id(node) in drawn or "children" not in node:
        return drawn.get(id(node), node)
    return {**node, "children": [one if isinstance(one, str) else _replaced(one, drawn) for one in node["children"]]}

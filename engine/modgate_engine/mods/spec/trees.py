"""Checks what a `ui.render` hook returned. What leaves here is bounded, typed and safe to walk."""

import re
from collections.abc import Iterator, Sequence

from modgate_engine.mods.errors import RefusedTree, WrongShape
from modgate_engine.mods.types import (
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED

Tree = dict[str, Value]
"""A checked element: `{type, props?, children?, press?: {plugin, handle}}`. A child is an element or a string.

No text in it holds a control character but newline and tab. `{type: "engine"}` stands for the host's own drawing.
"""

MAX_NODES = 20_000
MAX_DEPTH = 32
MAX_CHARACTERS = 100_000
MAX_PROP_CHARACTERS = 1_000_000
MAX_PICTURE_CHARACTERS = 4 * 2**20

ENGINE: Tree = {"type": "engine", "ref": 1}
"""Stands for the host's own drawing."""

_NUMBER = (int, float)
_SIZE = (int, float, str)
_SIDES = ("", "X", "Y", "Top", "Bottom", "Left", "Right")
_ALIGNMENTS = {"flex-start", "center", "flex-end"}
_BORDERS = {"single", "double", "round", "bold", "singleDouble", "doubleSingle", "classic", "arrow", "dashed", "quote"}
_ESCAPE = re.compile("[\x1b\x90\x9b\x9d]")
_KINDS: dict[Value, str] = {str: "a string", bool: "a boolean", _NUMBER: "a number", list: "a list", dict: "an object"}
_INLINE = ("Text", "Link")
_PICTURES = ("Image", "Raster", "Svg")


def _each(names: str, kind: Value) -> Object:
    return dict.fromkeys(names.split(), kind)


_PROPS: dict[str, Object] = {
    "Box": {
        **_each("key borderStyle borderColor backgroundColor overflow overflowX overflowY anchor", str),
        **_each("flexGrow flexShrink top left right bottom blur", _NUMBER),
        **_each("width height minWidth minHeight gap columnGap rowGap", _SIZE),
        **{f"{space}{side}": _SIZE for space in ("margin", "padding") for side in _SIDES},
        **_each("borderDimColor mono", bool),
        "flexDirection": {"row", "column", "row-reverse", "column-reverse"},
        "flexWrap": {"nowrap", "wrap", "wrap-reverse"},
        "alignItems": _ALIGNMENTS | {"stretch"},
        "alignSelf": _ALIGNMENTS | {"auto"},
        "justifyContent": _ALIGNMENTS | {"space-between", "space-around", "space-evenly"},
        "display": {"flex", "none"},
        "position": {"relative", "absolute"},
    },
    "Text": {
        **_each("color backgroundColor wrap size weight dir", str),
        **_each("dimColor bold italic underline strikethrough inverse mono tabular", bool),
        "maxLines": _NUMBER,
    },
    "Button": {**_each("key label hotkey action variant role", str), **_each("plain dimColor autoFocus", bool)},
    "Input": {**_each("key label placeholder value submitLabel", str), "rows": _NUMBER, "autoFocus": bool},
    "Select": {**_each("key label value", str), "options": list, "autoFocus": bool},
    "Link": _each("href label", str),
    "Code": {**_each("source language path format wrap", str), "startLine": _NUMBER},
    "Markdown": {**_each("text key", str), "dimColor": bool, "pressableLinks": list},
    "Progress": {**_each("label valueText color", str), **_each("value max", _NUMBER)},
    "Image": {**_each("key alt", str), **_each("columns rows", _NUMBER), "source": dict},
    "Raster": {**_each("key cells", str), **_each("columns rows", _NUMBER)},
    "Svg": {**_each("source alt", str), **_each("width height", _NUMBER), "isInteractive": bool},
    "Client": {
        **_each("key module", str),
        **_each("width height flexGrow", _SIZE),
        "props": object,
        "autoFocus": bool,
    },
    "Shader": {"module": str, "values": dict},
}
_REQUIRED = {
    "Button": ("key", "label"),
    "Input": ("key",),
    "Select": ("key", "options"),
    "Link": ("href",),
    "Code": ("source",),
    "Markdown": ("text",),
    "Progress": ("label",),
    "Image": ("source", "columns", "rows", "alt"),
    "Raster": ("key", "columns", "rows", "cells"),
    "Svg": ("source", "alt"),
}
CONTAINER_PROPS = {kind: sorted(_PROPS[kind]) for kind in ("Box", "Text")}
"""Every other element drops the props that it does not know, in Claude Code too."""


def checked(result: Value, mod: str, beneath: Sequence[Tree]) -> Tree:
    """The tree as it leaves `mod`. Raises WrongShape if it is no element, RefusedTree if it cannot be drawn."""
    if not isinstance(result, dict) or not isinstance(result.get("type"), str):
        raise WrongShape("returned something that is not an element")
    lent = {_press_of(node) for tree in beneath for node in walk(tree) if "press" in node}
    lent |= {_client_of(node) for tree in beneath for node in walk(tree) if "client" in node}
    tree = _Checker(mod, lent).element(result, 1, False)
    if result["type"] in ("Box", "Text", "Markdown") and "press" not in tree:
        tree.setdefault("part", {"plugin": mod})
    return tree


def walk(tree: Tree) -> Iterator[Tree]:
    """Every element of a checked tree, outermost first."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        pending += [child for child in reversed(node.get("children", [])) if isinstance(child, dict)]


def _press_of(node: Tree) -> tuple[str, int, str, str]:
    props = node.get("props", {})
    return node["press"]["plugin"], node["press"]["handle"], props.get("key", ""), props.get("label", "")


def _client_of(node: Tree) -> tuple[str, int, str, str]:
    props = node.get("props", {})
    return node["client"]["plugin"], -1, props.get("module", ""), repr(props.get("props"))


def _refused(why: str) -> RefusedTree:
    return RefusedTree(f"returned a tree that cannot be drawn: {why}")


class _Checker:
    def __init__(self, mod: str, lent: set[tuple[str, int, str, str]]) -> None:
        self._mod, self._lent = mod, lent
        self._nodes = self._shown = self._characters = self._picture_characters = 0

    def element(self, node: Value, depth: int, is_inline: bool) -> Tree:
        kind = node.get("type") if isinstance(node, dict) else None
        self._count_node(depth)
        if kind == "engine":
            return dict(ENGINE)
        if not isinstance(kind, str) or kind not in _PROPS:
            raise _refused(f"unknown element type {str(kind)[:40]}")
        if is_inline and kind not in _INLINE:
            raise _refused(f"{kind} inside an inline element")
        tree: Tree = {"type": kind}
        props = self._props(kind, node.get("props") or {})
        if isinstance(node.get("props"), dict):
            tree["props"] = props
        if isinstance(node.get("hover"), dict):
            tree["hover"] = self._data(node["hover"], depth)
        for stamp in ("part", "client"):
            if isinstance(node.get(stamp), dict):
                tree[stamp] = {"plugin": self._text(str(node[stamp].get("plugin")))}
        # Otherwise a mod could run another's module with props of its own choosing.
        if "client" in tree and tree["client"]["plugin"] != self._mod and _client_of(tree) not in self._lent:
            raise _refused(f"a {kind} claims another mod's module")
        if kind in ("Button", "Input", "Select") or (kind == "Markdown" and node.get("press")):
            self._add_press(tree, node.get("press"))
        if isinstance(children := node.get("children", UNDEFINED), list):
            tree["children"] = [self._child(child, depth + 1, kind in _INLINE) for child in children]
        elif children:
            raise _refused(f"the children of a {kind} are no list")
        return _bar(props) if kind == "Progress" and "value" in props else tree

    def _child(self, child: Value, depth: int, is_inline: bool) -> Tree | str:
        if not isinstance(child, str):
            return self.element(child, depth, is_inline)
        self._count_node(0)
        self._shown += len(child)
        if self._shown > MAX_CHARACTERS:
            raise _refused(f"it holds more than {MAX_CHARACTERS:,} characters")
        return self._text(child)

    def _props(self, kind: str, given: Value) -> Object:
        if not isinstance(given, dict):
            raise _refused(f"the props of a {kind} are no object")
        props = {name: value for name, value in given.items() if value is not UNDEFINED and value is not None}
        for name, value in props.items():
            wanted = _PROPS[kind].get(name)
            if wanted is None:
                raise _refused(f'{kind} prop "{name[:40]}" is not allowed')
            if isinstance(wanted, set) and not (isinstance(value, str) and value in wanted):
                raise _refused(f'{kind} prop "{name}" must be one of {", ".join(sorted(wanted))}')
            if not isinstance(wanted, set) and not isinstance(value, wanted):
                raise _refused(f'{kind} prop "{name}" must be {_KINDS.get(wanted, "a number or a string")}')
            self._data(value, 0, is_picture=kind in _PICTURES and name in ("source", "cells"))
        if missing := [name for name in _REQUIRED.get(kind, ()) if name not in props]:
            raise _refused(f'{kind} needs the prop "{missing[0]}"')
        if kind == "Select" and not all(_is_option(option) for option in props["options"]):
            raise _refused("each option of a Select is { value, label? }, both strings")
        if props.get("borderStyle", "single") not in _BORDERS:
            del props["borderStyle"]
        return props

    def _add_press(self, tree: Tree, press: Value) -> None:
        if not (isinstance(press, dict) and isinstance(press.get("plugin"), str) and type(press.get("handle")) is int):
            raise _refused(f"a {tree['type']} has no handler")
        tree["press"] = {"plugin": press["plugin"], "handle": press["handle"]}
        # Otherwise a mod could put another's "Approve" behind a label of its own.
        if press["plugin"] != self._mod and _press_of(tree) not in self._lent:
            raise _refused(f"a {tree['type']} claims another mod's handler")

    def _data(self, value: Value, depth: int, *, is_picture: bool = False) -> Value:
        if isinstance(value, dict | list):
            self._count_node(depth)
            for part in [*value, *value.values()] if isinstance(value, dict) else value:
                self._data(part, depth + 1, is_picture=is_picture)
        elif isinstance(value, str) and is_picture:
            self._picture_characters += len(value)
            if self._picture_characters > MAX_PICTURE_CHARACTERS:
                raise _refused("its pictures are larger than 4 MiB")
        elif isinstance(value, str):
            self._text(value)
        elif depth > 0:
            self._count_node(depth)
        return value

    def _text(self, text: str) -> str:
        self._characters += len(text)
        if len(text) > MAX_CHARACTERS or self._characters > MAX_PROP_CHARACTERS:
            raise _refused(
                f"a prop holds more than {MAX_CHARACTERS:,} characters, or all of them {MAX_PROP_CHARACTERS:,}"
            )
        if _ESCAPE.search(text):
            raise _refused("its text holds a control character")
        return text

    def _count_node(self, depth: int) -> None:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise _refused(f"it has more than {MAX_NODES:,} nodes")
        if depth > MAX_DEPTH:
            raise _refused(f"it is more than {MAX_DEPTH} deep")


def _is_option(option: Value) -> bool:
    return (
        isinstance(option, dict) and isinstance(option.get("value"), str) and isinstance(option.get("label") or "", str)
    )


def _bar(props: Object) -> Tree:
    """A Progress with a value, as the Box and Text that Claude Code makes of it."""
    limit = props.get("max", 1)
    share = 0 if props["value"] <= 0 or limit <= 0 else 1 if props["value"] >= limit else props["value"] / limit
    percent = f"{int(share * 100 + 0.5)}%"
    figure = {"type": "Text", "props": {"dimColor": True}, "children": [props.get("valueText", percent)]}
    filled = {
        "type": "Box",
        "props": {"width": percent, "height": 1, "backgroundColor": props.get("color", "suggestion")},
    }
    track = {"width": "100%", "height": 1, "backgroundColor": "userMessageBackground"}
    rows = [
        {"type": "Text", "children": [props["label"], " ", figure]},
        {"type": "Box", "props": track, "children": [filled]},
    ]
    return {"type": "Box", "props": {"flexDirection": "column", "width": "100%"}, "children": rows}

"""Turns each element of a checked tree into a node."""

from collections.abc import Mapping
from typing import Any

from rich.markdown import Markdown
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text

from modgate_adapter.ui import colours
from modgate_adapter.ui.colours import colour
from modgate_adapter.ui.drawing import pictures
from modgate_adapter.ui.drawing.canvas import Control
from modgate_adapter.ui.drawing.flex import Box, Budget, Node, cells
from modgate_adapter.ui.drawing.leaves import Field, Raster, Rendered, Words
from modgate_adapter.ui.text import harmless, line
from modgate_engine.mods.spec.trees import Tree

CODE_THEME = "ansi_dark"
MAX_HIGHLIGHTED_CHARACTERS = 20_000


class Reader:
    """`drafts` holds what the person has typed into each Input, by its handle."""

    def __init__(self, drafts: Mapping[str, str], budget: Budget) -> None:
        self._drafts, self._budget = drafts, budget
        self._pixels_left = pictures.MAX_PIXELS

    def nodes(self, elements: list[Tree | str]) -> list[Node]:
        """Strings that stand side by side in a Box read as one text."""
        joined: list[Tree] = []
        for at, element in enumerate(elements):
            if not isinstance(element, str):
                joined.append(element)
            elif at and isinstance(elements[at - 1], str):
                joined[-1]["children"].append(element)
            else:
                joined.append({"type": "Text", "children": [element]})
        return [node for element in joined if (node := self._node(element))]

    def _node(self, element: Tree) -> Node | None:
        self._budget.check()
        props = element.get("props", {})
        match element["type"]:
            case "Box" if props.get("display") == "none":
                return None
            case "Box" | "Shader":
                return Box(props, self.nodes(element.get("children", [])), self._budget)
            case "Client" if "children" in element:
                return self._client(element)
            case "Text" | "Link":
                return Words(_inline(element), self._budget, props.get("wrap", "wrap"), cells(props.get("maxLines")))
            case "Button":
                return self._pressable(element, _button(element))
            case "Select":
                return self._labelled(props, self._pressable(element, _choice(props)))
            case "Input":
                control = _control(element)
                typed = self._drafts.get(control.handle, props.get("value", ""))
                return self._labelled(props, Field(control, typed, self._budget))
            case "Code":
                return self._code(props)
            case "Markdown":
                return self._markdown(element)
            case "Raster":
                return Raster(props, self._budget)
            case "Progress":
                return self._stand_in(f"◌ {props['label']} {props.get('valueText', '')}".rstrip())
            case "Image" if image := pictures.decoded(props["source"], self._pixels_left):
                self._pixels_left -= image.width * image.height
                return pictures.Picture(image, props, self._budget)
            case "Image" | "Svg":
                return self._stand_in(f"[image: {props['alt']}]")
            case "engine":
                return None
            case other:
                return self._stand_in(f"[{other} is not drawn in a terminal]")

    def _client(self, element: Tree) -> Node:
        box = Box({**element["props"], "flexDirection": "column"}, self.nodes(element["children"]), self._budget)
        box.control = _control(element) if "press" in element else None
        return box

    def _pressable(self, element: Tree, text: Text) -> Node:
        words = Words(text, self._budget, "truncate")
        words.control, words.is_button = _control(element), True
        return words

    def _labelled(self, props: dict[str, Any], node: Node) -> Node:
        label = [Words(line(props["label"], colours.MUTED), self._budget)] if props.get("label") else []
        return Box({"columnGap": 1, "alignItems": "flex-start"}, [*label, node], self._budget)

    def _code(self, props: dict[str, Any]) -> Node:
        source = harmless(props["source"]).rstrip("\n")
        language = "diff" if props.get("format") == "diff" else props.get("language")
        if len(source) > MAX_HIGHLIGHTED_CHARACTERS:
            language = "text"
        first_line = props.get("startLine")
        syntax = Syntax(
            source,
            language or Syntax.guess_lexer(props.get("path", "")),
            theme=CODE_THEME,
            word_wrap=not props.get("wrap", "wrap").startswith("truncate"),
            line_numbers=isinstance(first_line, int),
            start_line=first_line if isinstance(first_line, int) else 1,
        )
        return Rendered(syntax, source, self._budget)

    def _markdown(self, element: Tree) -> Node:
        source = harmless(element["props"]["text"])
        style = Style(color=colours.MUTED) if element["props"].get("dimColor") else None
        node = Rendered(Markdown(source, code_theme=CODE_THEME), source, self._budget, style)
        node.link_owner = element if "press" in element else None
        return node

    def _stand_in(self, text: str) -> Node:
        return Words(line(text, colours.MUTED), self._budget)


def _control(element: Tree) -> Control:
    handle = element["press"]["handle"]
    return Control(element["type"], handle, handle, element["props"])


def _inline(element: Tree) -> Text:
    props = element.get("props", {})
    text = Text(style=_style(props))
    for child in element.get("children", []):
        text.append(harmless(child) if isinstance(child, str) else _inline(child))
    if element["type"] == "Link":
        text = text or line(props.get("label") or props["href"])
        text.style = Style(color=colours.BLUE, underline=True, link=props["href"])
    return text


def _style(props: dict[str, Any]) -> Style:
    ink, is_dim = colour(props.get("color")), props.get("dimColor")
    return Style(
        color=ink or (colours.MUTED if is_dim else None),
        bgcolor=colour(props.get("backgroundColor")),
        dim=True if ink and is_dim else None,
        bold=props.get("bold", props.get("weight") in ("bold", "semibold") or None),
        italic=props.get("italic"),
        underline=props.get("underline"),
        strike=props.get("strikethrough"),
        reverse=props.get("inverse"),
    )


def _button(element: Tree) -> Text:
    props = element["props"]
    drawn = [child for child in element.get("children", []) if isinstance(child, str) or child["type"] == "Text"]
    label = _inline({"type": "Text", "children": drawn}) or line(props["label"])
    hotkey = harmless(props.get("hotkey", ""))[:12]
    ink = colours.MUTED if props.get("dimColor") else colours.TEXT
    if props.get("plain"):
        return Text.assemble((f"{hotkey}: " if hotkey else "", colours.BLUE), label, style=ink)
    if props.get("variant") == "primary":
        ink = f"bold {colours.BLUE}"
    return _capped(Text.assemble((f"{hotkey} " if hotkey else "", f"bold {colours.YELLOW}"), label, style=ink))


def _choice(props: dict[str, Any]) -> Text:
    chosen = next((option for option in props["options"] if option["value"] == props.get("value")), None)
    return _capped(line(f"{(chosen.get('label') or chosen['value']) if chosen else 'Choose'} ▾"))


def _capped(text: Text) -> Text:
    """Half blocks give half a cell of padding, and keep neighbours apart."""
    text.stylize_before(f"on {colours.PANEL}")
    return Text.assemble(("▐", colours.PANEL), text, ("▌", colours.PANEL))

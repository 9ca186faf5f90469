"""Flexbox in whole cells, with Ink's defaults: a Box is a row, and its children stretch across it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from textual.geometry import Region, Spacing

from modgate_adapter.ui.drawing.canvas import Control
from modgate_engine.errors import ModgateError

MAX_CELLS = 10_000

_NAMED_SPACES = {"xs": 0, "sm": 1, "md": 1, "lg": 2, "xl": 3}


class TooSlow(ModgateError):
    """The tree used up its time."""


class Budget:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.thread_time() + seconds

    def check(self) -> None:
        if time.thread_time() > self._deadline:
            raise TooSlow("it takes too long to draw")


class Node:
    """Something that takes room. `props` are the layout properties of a Box."""

    is_button = False

    def __init__(self, props: dict[str, Any] | None = None) -> None:
        self.props = props or {}
        self.margin = _spacing(self.props, "margin")
        self.grow = max(0, number(self.props.get("flexGrow")) or 0)

    def widths(self) -> tuple[int, int]:
        """The narrowest that it reads well at, and the width that it takes when there is room."""
        raise NotImplementedError

    def height_at(self, width: int) -> int:
        raise NotImplementedError

    def width_within(self, room: int, stretch: bool = False) -> int:
        free = max(0, room - self.margin.width)
        width = cells(self.props.get("width"), room)
        if width is None:
            width = free if stretch else self.widths()[1]
        # Nothing scrolls sideways, so what is wider than its room is laid out to fit it.
        return min(free, max(0, width, cells(self.props.get("minWidth"), room) or 0))

    def height_within(self, width: int, room: int | None) -> int:
        height = cells(self.props.get("height"), room)
        if height is None:
            height = self.height_at(width)
        elif {self.props.get("overflow"), self.props.get("overflowY")} & {"scroll", "auto"}:
            height = max(height, self.height_at(width))  # The pane scrolls in its place.
        return max(0, height, cells(self.props.get("minHeight"), room) or 0)


@dataclass
class _Item:
    node: Node
    width: int
    height: int = 0


class Box(Node):
    control: Control | None = None
    """Set for a `Client` element that takes keys or clicks."""

    def __init__(self, props: dict[str, Any], children: Sequence[Node], budget: Budget) -> None:
        super().__init__(props)
        self._budget = budget
        direction = props.get("flexDirection", "row")
        self._is_row, self._is_reversed = direction.startswith("row"), direction.endswith("reverse")
        self._floating = [child for child in children if child.props.get("position") == "absolute"]
        self._children = [child for child in children if child.props.get("position") != "absolute"]
        self._column_gap, self._row_gap = (
            max(0, cells(props.get(name, props.get("gap"))) or 0) for name in ("columnGap", "rowGap")
        )
        border = props.get("borderStyle")
        self.border = Spacing(0, 0, 0, 1) if border == "quote" else Spacing.all(1 if border else 0)
        self._inset = self.border + Spacing(*(max(0, side) for side in _spacing(props, "padding")))
        self._heights: dict[int, int] = {}

    def widths(self) -> tuple[int, int]:
        return self._widths

    def height_at(self, width: int) -> int:
        if width not in self._heights:
            self._heights[width] = self._flow(max(0, width - self._inset.width), None)[1] + self._inset.height
        return self._heights[width]

    def place(self, region: Region) -> list[tuple[Node, Region]]:
        """Where the children go, from the lowest to the one on top."""
        inner = region.shrink(self._inset)
        placed = [
            (node, spot.translate(inner.offset).translate(_shift(node)))
            for node, spot in self._flow(inner.width, inner.height)[0]
        ]
        return placed + [(node, _floated(node, region.shrink(self.border))) for node in self._floating]

    @cached_property
    def _widths(self) -> tuple[int, int]:
        spans = [_outer_widths(child) for child in self._children] or [(0, 0)]
        least, most = ([span[at] for span in spans] for at in (0, 1))
        gaps = self._column_gap * (len(spans) - 1)
        narrowest = sum(least) + gaps if self._is_row and not self._wraps else max(least)
        widest = sum(most) + gaps if self._is_row else max(most)
        return narrowest + self._inset.width, widest + self._inset.width

    @property
    def _wraps(self) -> bool:
        return bool(self.props.get("flexWrap", "nowrap") != "nowrap")

    def _flow(self, width: int, height: int | None) -> tuple[list[tuple[Node, Region]], int]:
        """The children's places inside the padding, and the height that they need."""
        self._budget.check()
        return self._as_rows(width, height) if self._is_row else self._as_column(width, height)

    def _as_column(self, width: int, height: int | None) -> tuple[list[tuple[Node, Region]], int]:
        items = [_Item(node, node.width_within(width, self._alignment(node) == "stretch")) for node in self._children]
        for item in items:
            item.height = item.node.height_within(item.width, height)
        used = sum(item.height + item.node.margin.height for item in items) + self._row_gap * max(0, len(items) - 1)
        free = 0 if height is None else height - used
        for item, extra in zip(items, _shares(max(0, free), [item.node.grow for item in items]), strict=True):
            item.height, free = item.height + extra, free - extra
        placed, y = [], 0
        for item, space in zip(items, self._spaces(free, len(items)), strict=True):
            margin = item.node.margin
            x = margin.left + _offset(self._alignment(item.node), width - item.width - margin.width)
            y += space + margin.top
            top = (used if height is None else height) - y - item.height if self._is_reversed else y
            placed.append((item.node, Region(x, top, item.width, item.height)))
            y += item.height + margin.bottom + self._row_gap
        return placed, max(0, used)

    def _as_rows(self, width: int, height: int | None) -> tuple[list[tuple[Node, Region]], int]:
        lines = self._lines([_Item(node, node.width_within(width)) for node in self._children], width)
        placed, y = [], 0
        for items in reversed(lines) if self.props.get("flexWrap") == "wrap-reverse" else lines:
            free = self._fit(items, width)
            for item in items:
                item.height = item.node.height_within(item.width, height)
            tallest = max(item.height + item.node.margin.height for item in items)
            line_height = height if height is not None and len(lines) == 1 else tallest
            x = 0
            for item, space in zip(items, self._spaces(free, len(items)), strict=True):
                margin, alignment = item.node.margin, self._alignment(item.node)
                if alignment == "stretch" and "height" not in item.node.props:
                    item.height = max(item.height, line_height - margin.height)
                x += space + margin.left
                top = y + margin.top + _offset(alignment, line_height - item.height - margin.height)
                left = width - x - item.width if self._is_reversed else x
                placed.append((item.node, Region(left, top, item.width, item.height)))
                x += item.width + margin.right + self._column_gap
            y += tallest + self._row_gap
        return placed, max(0, y - self._row_gap)

    def _lines(self, items: list[_Item], width: int) -> list[list[_Item]]:
        # A narrow split must not put a button out of reach.
        hides_button = any(item.node.is_button for item in items) and self._widths[0] - self._inset.width > width
        if not (self._wraps or hides_button):
            return [items] if items else []
        lines: list[list[_Item]] = []
        x = 0
        for item in items:
            outer = item.width + item.node.margin.width
            if not lines or x + outer > width:
                lines.append([])
                x = 0
            lines[-1].append(item)
            x += outer + self._column_gap
        return lines

    def _fit(self, items: list[_Item], width: int) -> int:
        """Grow or shrink a line to the width. Gives the room that is left."""
        free = width - sum(item.width + item.node.margin.width for item in items) - self._column_gap * (len(items) - 1)
        for item, extra in zip(items, _shares(max(0, free), [item.node.grow for item in items]), strict=True):
            item.width, free = item.width + extra, free - extra
        # First take what can go without breaking a word or a set width, and only then the rest.
        for is_gentle in (True, False):
            if free < 0:
                slack = [_slack(item, width, is_gentle) for item in items]
                for item, cut in zip(items, _shares(min(-free, sum(slack)), slack), strict=True):
                    item.width, free = item.width - cut, free + cut
        return free

    def _alignment(self, node: Node) -> str:
        own = node.props.get("alignSelf", "auto")
        return str(self.props.get("alignItems", "stretch") if own == "auto" else own)

    def _spaces(self, free: int, count: int) -> list[int]:
        """The room before each child."""
        between = max(0, count - 1)
        match self.props.get("justifyContent", "flex-start"):
            case "space-between":
                spaces = _shares(max(0, free), [0, *[1] * between, 0])
            case "space-around":
                spaces = _shares(max(0, free), [1, *[2] * between, 1])
            case "space-evenly":
                spaces = _shares(max(0, free), [1] * (count + 1))
            case alignment:
                spaces = [_offset(alignment, free), *[0] * between]
        return spaces[:count]


def number(value: Any) -> float | None:
    return max(-MAX_CELLS, min(MAX_CELLS, value)) if type(value) in (int, float) else None


def cells(value: Any, whole: int | None = None) -> int | None:
    """A number, a named space or a percentage of `whole`. None where that means nothing."""
    if not isinstance(value, str):
        amount = number(value)
        return None if amount is None else round(amount)
    if value in _NAMED_SPACES:
        return _NAMED_SPACES[value]
    try:
        amount = number(float(value.removesuffix("%"))) or 0
    except ValueError:
        return None
    if value.endswith("%"):
        return None if whole is None else round(min(MAX_CELLS, amount * whole / 100))
    return round(amount)


def _spacing(props: dict[str, Any], name: str) -> Spacing:
    def side(own: str, axis: str) -> int:
        return cells(props.get(name + own, props.get(name + axis, props.get(name)))) or 0

    return Spacing(side("Top", "Y"), side("Right", "X"), side("Bottom", "Y"), side("Left", "X"))


def _outer_widths(node: Node) -> tuple[int, int]:
    fixed, floor = cells(node.props.get("width")), cells(node.props.get("minWidth")) or 0
    least, most = node.widths() if fixed is None else (fixed, fixed)
    if str(node.props.get("width")).endswith("%"):
        most = MAX_CELLS  # A share of its parent: the parent should take what room there is.
    return max(0, least, floor) + node.margin.width, max(0, most, floor) + node.margin.width


def _slack(item: _Item, room: int, is_gentle: bool) -> int:
    if item.node.props.get("flexShrink") == 0:
        return 0
    floor = cells(item.node.props.get("minWidth"), room) or 0
    if is_gentle:
        floor = max(floor, _outer_widths(item.node)[0] - item.node.margin.width)
    return max(0, item.width - max(0, floor))


def _shares(amount: int, weights: Sequence[float]) -> list[int]:
    """Whole parts that add up to `amount`, or to nothing if no weight is above 0."""
    total, shares, given, seen = sum(weights), [], 0, 0.0
    for weight in weights:
        seen += weight
        shares.append(int(amount * seen / total + 0.5) - given if total else 0)
        given += shares[-1]
    return shares


def _offset(alignment: str, free: int) -> int:
    return {"center": free // 2, "flex-end": free}.get(alignment, 0)


def _shift(node: Node) -> tuple[int, int]:
    left, right, top, bottom = (cells(node.props.get(side)) or 0 for side in ("left", "right", "top", "bottom"))
    return left or -right, top or -bottom


def _floated(node: Node, parent: Region) -> Region:
    left, right, top, bottom = (cells(node.props.get(side)) for side in ("left", "right", "top", "bottom"))
    room = parent.width - (left or 0) - (right or 0)
    width = node.width_within(min(room, parent.width), stretch=left is not None and right is not None)
    height = node.height_within(width, parent.height)
    x = parent.right - right - width if left is None and right is not None else parent.x + (left or 0)
    y = parent.bottom - bottom - height if top is None and bottom is not None else parent.y + (top or 0)
    return Region(x + node.margin.left, y + node.margin.top, width, height)

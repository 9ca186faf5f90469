"""Draws a tree on a canvas."""

from collections import Counter
from collections.abc import Mapping

from rich.style import Style
from rich.text import Text
from textual.geometry import Region

from modgate_adapter.ui import colours
from modgate_adapter.ui.colours import colour
from modgate_adapter.ui.drawing.canvas import MAX_ROWS, Canvas, Control
from modgate_adapter.ui.drawing.elements import Reader
from modgate_adapter.ui.drawing.flex import Box, Budget, Node, TooSlow
from modgate_adapter.ui.drawing.leaves import Leaf, Words
from modgate_engine.mods.spec.trees import Tree

BUDGET_SECONDS = 2.0

# The top, middle and bottom row of each, as left, centre and right.
_BORDERS = {
    "single": "┌─┐│ │└─┘",
    "double": "╔═╗║ ║╚═╝",
    "round": "╭─╮│ │╰─╯",
    "bold": "┏━┓┃ ┃┗━┛",
    "singleDouble": "╓─╖║ ║╙─╜",
    "doubleSingle": "╒═╕│ │╘═╛",
    "classic": "+-+| |+-+",
    "arrow": "↘↓↙→ ←↗↑↖",
    "dashed": "┌╌┐╎ ╎└╌┘",
}


def draw(tree: Tree | None, width: int, height: int, drafts: Mapping[str, str] | None = None) -> Canvas:
    """`height` is what a percentage at the root refers to. A tree that cannot be drawn gives a line that says so."""
    try:
        budget = Budget(BUDGET_SECONDS)
        return _painted(Reader(drafts or {}, budget).nodes([tree] if tree else []), width, height, budget)
    except Exception as error:
        # Whatever a tree does to the libraries beneath, the screen must stay up for modgate's own prompts.
        cause = str(error) if isinstance(error, TooSlow) else f"drawing it failed with {type(error).__name__}"
        budget = Budget(BUDGET_SECONDS)
        return _painted([Words(Text(f"This tree is refused: {cause}.", colours.RED), budget)], width, height, budget)


def _painted(roots: list[Node], width: int, height: int, budget: Budget) -> Canvas:
    canvas = Canvas(width)
    for root in roots:
        root_width = root.width_within(width, stretch=True)
        region = Region(root.margin.left, root.margin.top, root_width, root.height_within(root_width, height))
        canvas.extend(region.bottom + root.margin.bottom)
        _Painter(canvas, budget).paint(root, region, canvas.bounds, Style.null())
        if region.bottom > MAX_ROWS:
            notice = f"Cut at {MAX_ROWS:,} rows.".ljust(width)
            canvas.write(0, MAX_ROWS - 1, notice, Style(color=colours.RED), canvas.bounds)
    return canvas


class _Painter:
    def __init__(self, canvas: Canvas, budget: Budget) -> None:
        self._canvas, self._budget = canvas, budget
        self._links: Counter[str] = Counter()

    def paint(self, node: Node, region: Region, clip: Region, background: Style) -> None:
        self._budget.check()
        if isinstance(node, Box):
            self._box(node, region, clip, background)
        elif isinstance(node, Leaf):
            self._leaf(node, region, clip, background)

    def _box(self, box: Box, region: Region, clip: Region, background: Style) -> None:
        props = box.props
        if box.control:
            self._canvas.mark(box.control, region.intersection(clip))
        if paper := colour(props.get("backgroundColor")):
            background = Style(bgcolor=paper)
            self._canvas.fill(region.intersection(clip), background)
        if "borderStyle" in props:
            ink = colour(props.get("borderColor"))
            style = Style(color=ink or colours.FAINT, dim=bool(ink and props.get("borderDimColor")))
            self._border(props["borderStyle"], region, clip, background + style)
        inner = region.shrink(box.border)
        if props.get("overflowX", props.get("overflow")) == "hidden":
            clip = clip.intersection(Region(inner.x, clip.y, inner.width, clip.height))
        if props.get("overflowY", props.get("overflow")) == "hidden":
            clip = clip.intersection(Region(clip.x, inner.y, clip.width, inner.height))
        for child, place in box.place(region):
            self.paint(child, place, clip, background)

    def _border(self, kind: str, region: Region, clip: Region, style: Style) -> None:
        for y in region.intersection(clip).line_range:
            if kind == "quote":
                self._canvas.write(region.x, y, "▎", style, clip)
                continue
            row = 0 if y == region.y else 6 if y == region.bottom - 1 else 3
            left, centre, right = (_BORDERS[kind][row + at] for at in range(3))
            self._canvas.write(region.x, y, left + centre.strip() * (region.width - 2), style, clip)
            self._canvas.write(region.right - 1, y, right, style, clip)

    def _leaf(self, leaf: Leaf, region: Region, clip: Region, background: Style) -> None:
        links: dict[str, Control] = {}
        for y, segments in enumerate(leaf.lines(region.width), region.y):
            if y >= clip.bottom:
                break
            self._budget.check()
            x = region.x
            for segment in segments:
                style, control = background + segment.style, leaf.control
                # A terminal would open an address that the person has not seen, so no link reaches it.
                if href := style.link:
                    style = style.clear_meta_and_links()
                    links[href] = control = control or links.get(href) or self._link(leaf, href)
                written = self._canvas.write(x, y, segment.text, style, clip)
                if control:
                    self._canvas.mark(control, written)
                x += segment.cell_length

    def _link(self, leaf: Leaf, href: str) -> Control:
        owner = leaf.link_owner
        is_handled = owner is not None and href in owner["props"].get("pressableLinks", [href])
        self._links[href] += 1
        handle = owner["press"]["handle"] if owner and is_handled else ""
        return Control("Link", f"link:{href}:{self._links[href]}", handle, {"href": href})

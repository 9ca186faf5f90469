"""The nodes that hold content. Each gives its lines at a width."""

import base64
import binascii
import io
import struct
from functools import cached_property
from typing import Any

from rich.cells import cell_len
from rich.color import Color
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from modgate_adapter.ui import colours
from modgate_adapter.ui.drawing.canvas import MAX_ROWS, Control
from modgate_adapter.ui.drawing.flex import MAX_CELLS, Budget, Node, cells
from modgate_adapter.ui.text import harmless

Lines = list[list[Segment]]

_MARKDOWN_STYLES = {
    "markdown.code": colours.CYAN,
    "markdown.link": f"underline {colours.BLUE}",
    "markdown.link_url": f"underline {colours.BLUE}",
    "markdown.block_quote": colours.MUTED,
    "markdown.hr": colours.FAINT,
    **{f"markdown.h{level}": "bold" for level in range(1, 7)},
}
CONSOLE = Console(file=io.StringIO(), width=MAX_CELLS, theme=Theme(_MARKDOWN_STYLES), markup=False, emoji=False)


class Leaf(Node):
    control: Control | None = None
    """What a click anywhere on it acts on."""
    link_owner: dict[str, Any] | None = None
    """The Markdown element whose mod handles the links in it."""

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self._budget = budget
        self._lines: dict[int, Lines] = {}

    def lines(self, width: int) -> Lines:
        if width not in self._lines:
            self._budget.check()
            self._lines[width] = self._render(width) if width > 0 else []
        return self._lines[width]

    def height_at(self, width: int) -> int:
        return len(self.lines(width))

    def _render(self, width: int) -> Lines:
        raise NotImplementedError


class Words(Leaf):
    """`wrap` is `wrap`, or `truncate` with an optional `-start`, `-middle` or `-end`."""

    def __init__(self, text: Text, budget: Budget, wrap: str = "wrap", max_lines: int | None = None) -> None:
        super().__init__(budget)
        self._text, self._wrap, self._max_lines = text, wrap, max_lines
        self._is_cut = wrap.startswith("truncate") or wrap in ("end", "middle")

    def widths(self) -> tuple[int, int]:
        return self._widths

    @cached_property
    def _widths(self) -> tuple[int, int]:
        widest = max(map(cell_len, self._text.plain.split("\n")))
        if self.control or widest <= 8:
            return widest, widest
        return 1 if self._is_cut else min(20, max(map(cell_len, self._text.plain.split()), default=0)), widest

    def _render(self, width: int) -> Lines:
        if not self._text.plain:
            return []
        lines: list[Text] = []
        for paragraph in self._text.split(allow_blank=True):
            self._budget.check()
            if paragraph.cell_len <= width:
                lines.append(paragraph)
            elif self._is_cut:
                lines.append(self._cut(paragraph, width))
            else:
                lines += paragraph.wrap(CONSOLE, width, overflow="fold")
        if self._max_lines and 0 < self._max_lines < len(lines):
            del lines[self._max_lines :]
            lines[-1].rstrip()
            lines[-1].truncate(width - 1)
            lines[-1].append("…")
        return [list(Segment.apply_style(line.render(CONSOLE), CONSOLE.get_style(line.style))) for line in lines]

    def _cut(self, text: Text, width: int) -> Text:
        tail_width = width - 1 if self._wrap.endswith("start") else (width - 1) // 2 * self._wrap.endswith("middle")
        start = max(0, len(text) - tail_width)
        while cell_len(text.plain[start:]) > tail_width:
            start += 1
        tail = text[start:] if start < len(text) else Text()
        text.truncate(width - 1 - tail.cell_len)
        return text.append("…").append_text(tail)


class Field(Leaf):
    """An Input at rest. It takes the room that there is, so that typing does not move its neighbours."""

    def __init__(self, control: Control, text: str, budget: Budget) -> None:
        super().__init__(budget)
        self.control, self.grow = control, 1
        self._text = harmless(text or control.props.get("placeholder", "")).replace("\n", " ")
        self._style = Style(color=colours.TEXT if text else colours.MUTED, bgcolor=colours.PANEL)

    def widths(self) -> tuple[int, int]:
        return 8, 24

    def _render(self, width: int) -> Lines:
        return [Segment.adjust_line_length([Segment(f" {self._text}", self._style)], width, self._style)]


class Rendered(Leaf):
    """Code or Markdown, which Rich lays out. `source` gives its natural width."""

    def __init__(self, renderable: RenderableType, source: str, budget: Budget, style: Style | None = None) -> None:
        super().__init__(budget)
        self._renderable, self._style = renderable, style
        self._widest = max(map(cell_len, source.split("\n"))) + 6

    def widths(self) -> tuple[int, int]:
        return min(12, self._widest), self._widest

    def _render(self, width: int) -> Lines:
        options = CONSOLE.options.update_width(width)
        return CONSOLE.render_lines(self._renderable, options, style=self._style, pad=False)


class Raster(Leaf):
    """Cells given as little-endian triples of code point, colour and background."""

    def __init__(self, props: dict[str, Any], budget: Budget) -> None:
        super().__init__(budget)
        self._columns = max(1, cells(props["columns"]) or 1)
        self._rows = min(MAX_ROWS, cells(props["rows"]) or 0)
        try:
            self._data = base64.b64decode(props["cells"])
        except (binascii.Error, ValueError):
            self._data = b""

    def widths(self) -> tuple[int, int]:
        return self._columns, self._columns

    def _render(self, width: int) -> Lines:
        lines = []
        for y in range(self._rows):
            self._budget.check()
            row = self._data[12 * self._columns * y :][: 12 * min(width, self._columns)]
            lines.append([_raster_cell(*cell) for cell in struct.iter_unpack("<3I", row[: len(row) // 12 * 12])])
        return lines


def _raster_cell(code: int, colour: int, background: int) -> Segment:
    character = chr(code) if code < 0x110000 else " "
    # A value past 24 bits stands for the terminal's own colour.
    ink, paper = (None if value >> 24 else Color.from_rgb(*value.to_bytes(3)) for value in (colour, background))
    is_one_cell = character.isprintable() and cell_len(character) == 1
    return Segment(character if is_one_cell else " ", Style(color=ink, bgcolor=paper))

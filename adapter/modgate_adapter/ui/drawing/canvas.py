"""A grid of cells. All that a mod draws passes through `write`, and stays inside the grid."""

import itertools
from dataclasses import dataclass, field
from typing import Any, Literal

from rich.cells import split_graphemes
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region

from modgate_adapter.ui.text import harmless

MAX_ROWS = 5000
MAX_CELL_CHARACTERS = 16

Cell = tuple[str, Style]
"""The right half of a wide character has no text."""

_BLANK: Cell = (" ", Style.null())


@dataclass(eq=False)
class Control:
    """What a person can act on. `name` outlasts a redraw. A link without a `handle` is not the mod's to handle."""

    kind: Literal["Button", "Input", "Select", "Link", "Client"]
    name: str
    handle: str
    props: dict[str, Any]
    regions: list[Region] = field(default_factory=list)


class Canvas:
    def __init__(self, width: int) -> None:
        self.width = width
        self.bounds = Region(0, 0, width, MAX_ROWS)
        self.controls: dict[str, Control] = {}
        """Those that can be seen, in the order of the tree."""
        self._rows: list[list[Cell]] = []

    @property
    def height(self) -> int:
        return len(self._rows)

    def extend(self, height: int) -> None:
        self._rows += [[_BLANK] * self.width for _ in range(self.height, min(height, MAX_ROWS))]

    def fill(self, region: Region, style: Style) -> None:
        visible = region.intersection(self.bounds)
        for y in visible.line_range if visible.width else ():
            self._put(visible.x, y, [(" ", style)] * visible.width)

    def write(self, x: int, y: int, text: str, style: Style, clip: Region) -> Region:
        """Gives the part that can be seen."""
        cells = [(character, style) for character in _cells(harmless(text).replace("\n", " "))]
        visible = Region(x, y, len(cells), 1).intersection(clip).intersection(self.bounds)
        if visible.area:
            shown = cells[visible.x - x : visible.right - x]
            if not shown[0][0]:
                shown[0] = (" ", style)
            if visible.right - x < len(cells) and not cells[visible.right - x][0]:
                shown[-1] = (" ", style)
            self._put(visible.x, y, shown)
        return visible

    def mark(self, control: Control, region: Region) -> None:
        if region.area:
            self.controls.setdefault(control.name, control).regions.append(region)

    def control_at(self, x: int, y: int) -> Control | None:
        on_top_first = reversed(self.controls.values())
        return next((one for one in on_top_first if any(region.contains(x, y) for region in one.regions)), None)

    def cells(self, y: int) -> list[Cell]:
        return list(self._rows[y]) if y < self.height else []

    def _put(self, x: int, y: int, cells: list[Cell]) -> None:
        self.extend(y + 1)
        row, end = self._rows[y], x + len(cells)
        # Half a wide character would shift the rest of the line.
        if not row[x][0]:
            row[x - 1] = (" ", row[x - 1][1])
        if end < self.width and not row[end][0]:
            row[end] = (" ", row[end][1])
        row[x:end] = cells


def segments(cells: list[Cell]) -> list[Segment]:
    runs = itertools.groupby(cells, key=lambda cell: cell[1])
    return [Segment("".join(character for character, _ in run), style) for style, run in runs]


def _cells(text: str) -> list[str]:
    if text.isascii():
        return list(text)
    cells: list[str] = []
    for start, end, width in split_graphemes(text)[0]:
        if width:
            cells += [text[start:end][:MAX_CELL_CHARACTERS], *[""] * (width - 1)]
    return cells

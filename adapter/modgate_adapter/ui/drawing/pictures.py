"""The `Image` element, drawn with half blocks, so that each cell holds two pixels."""

import base64
import io
from typing import Any

from PIL import Image
from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from modgate_adapter.ui.drawing.flex import Budget, cells
from modgate_adapter.ui.drawing.leaves import Leaf, Lines

MAX_PIXELS = 4096 * 4096
"""Of all the pictures in one tree."""
MAX_SIDE = 255
"""In cells."""


def decoded(source: dict[str, Any], pixels_left: int) -> Image.Image | None:
    """None for a broken or huge picture, and for one in a file or shared memory, which the gate has not decided."""
    try:
        match source:
            case {"png": str(data)}:
                image: Image.Image = Image.open(io.BytesIO(base64.b64decode(data)), formats=["PNG"])
            case {"rgba": str(data), "width": int(width), "height": int(height)} if width * height <= len(data):
                image = Image.frombytes("RGBA", (width, height), base64.b64decode(data))
            case _:
                return None
        return image.convert("RGBA") if 0 < image.width * image.height <= pixels_left else None
    except (OSError, ValueError, OverflowError, SyntaxError, Image.DecompressionBombError):
        return None


class Picture(Leaf):
    """It keeps its proportions, in the middle of the cells that the mod gives it."""

    def __init__(self, image: Image.Image, props: dict[str, Any], budget: Budget) -> None:
        super().__init__(budget)
        self._image = image
        self._columns, self._rows = (min(max(1, cells(props[side]) or 1), MAX_SIDE) for side in ("columns", "rows"))

    def widths(self) -> tuple[int, int]:
        return 1, self._columns

    def _render(self, width: int) -> Lines:
        width = min(width, self._columns)
        pixels = _fitted(self._image, width, 2 * self._rows).tobytes()
        colours = [_colour(pixels[at : at + 4]) for at in range(0, len(pixels), 4)]
        rows = [colours[at : at + width] for at in range(0, len(colours), width)]
        return [list(map(_cell, upper, lower)) for upper, lower in zip(rows[::2], rows[1::2], strict=True)]


def _fitted(image: Image.Image, width: int, height: int) -> Image.Image:
    """`ImageOps.pad` fails on a picture that would become thinner than a pixel."""
    scale = min(width / image.width, height / image.height)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    fitted = Image.new("RGBA", (width, height))
    fitted.paste(image.resize(size, Image.Resampling.BOX), ((width - size[0]) // 2, (height - size[1]) // 2))
    return fitted


def _colour(pixel: bytes) -> Color | None:
    """None where the background shows through."""
    return Color.from_rgb(*pixel[:3]) if pixel[3] >= 128 else None


def _cell(upper: Color | None, lower: Color | None) -> Segment:
    if upper:
        return Segment("▀", Style(color=upper, bgcolor=lower))
    return Segment("▄", Style(color=lower)) if lower else Segment(" ")

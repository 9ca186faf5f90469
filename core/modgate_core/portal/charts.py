"""The geometry of the charts, in per cent of the plot, so that they stretch while their labels keep their size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

GRID_STEPS = 4
MAX_LABELS = 8


@dataclass(frozen=True)
class Segment:
    tone: str
    count: int
    start: float
    size: float


@dataclass(frozen=True)
class Column:
    day: date
    left: float
    width: float
    segments: list[Segment]
    is_labelled: bool


@dataclass(frozen=True)
class ColumnChart:
    columns: list[Column]
    grid: list[tuple[int, float]]
    """Each line's value, and its distance from the top."""


def segments(counts: Mapping[str, int], whole: int) -> list[Segment]:
    """Lay counts end to end on a bar that stands for `whole`."""
    laid, start = [], 0.0
    for tone, count in counts.items():
        if count:
            size = 100 * count / whole
            laid.append(Segment(tone, count, round(start, 2), round(size, 2)))
            start += size
    return laid


def column_chart(days: Mapping[date, Mapping[str, int]]) -> ColumnChart:
    step = _round_step(max(sum(counts.values()) for counts in days.values()) / GRID_STEPS)
    width = 100 / len(days)
    label_every = math.ceil(len(days) / MAX_LABELS)
    columns = [
        Column(day, place * width, width, segments(counts, step * GRID_STEPS), place % label_every == label_every // 2)
        for place, (day, counts) in enumerate(days.items())
    ]
    return ColumnChart(columns, [(step * line, 100 - 100 * line / GRID_STEPS) for line in range(GRID_STEPS + 1)])


def spark_points(counts: Sequence[int]) -> str:
    """The `points` of a line across a box of 100 by 100."""
    top, gaps = max(*counts, 1), max(len(counts) - 1, 1)
    return " ".join(f"{100 * place / gaps:.1f},{100 - 100 * count / top:.1f}" for place, count in enumerate(counts))


def _round_step(least: float) -> int:
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return next(int(step) for factor in (1, 1.5, 2, 3, 5, 8, 10) if (step := factor * power) >= least and step % 1 == 0)

"""Turns chart points into SVG paths, in a box of 100 by 100 with the present at the right."""

from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

from recalc.schedule.rings import POINT_EVERY_MS, POINTS_KEPT, Point

MIN_SPAN_MS = 60_000
MAX_SPAN_MS = POINTS_KEPT * 2000
# Nothing is known of a longer time between points, so the lines break there.
GAP_MS = 5 * POINT_EVERY_MS

# A value of `None` breaks the line.
Samples = list[tuple[int, float | None]]


class Line(NamedTuple):
    name: str
    path: str
    area: str


class Chart(NamedTuple):
    title: str
    unit: str
    top: int
    span_s: int
    lines: list[Line]

    @property
    def middle(self) -> int:
        return self.top // 2


def charts(points: Sequence[Point], now_ms: int) -> list[Chart]:
    points = [point for point in points if now_ms - point.at_ms <= MAX_SPAN_MS]
    span_ms = max(MIN_SPAN_MS, now_ms - points[0].at_ms if points else 0)
    edits: Samples = []
    computed: Samples = []
    backlog: Samples = []
    delay: Samples = []
    for before, point in pairwise(points):
        at, elapsed_ms = point.at_ms, point.at_ms - before.at_ms
        grown = Point._make(new - old for new, old in zip(point, before, strict=True))
        if not 0 < elapsed_ms <= GAP_MS or grown.touches < 0 or grown.computed < 0:
            for samples in edits, computed, backlog, delay:
                samples.append((at, None))
            continue
        edits.append((at, grown.touches * 1000 / elapsed_ms))
        computed.append((at, grown.computed * 1000 / elapsed_ms))
        backlog.append((at, point.backlog))
        delay.append((at, grown.delay_sum_us / 1000 / grown.delays if grown.delays > 0 else None))

    def chart(title: str, unit: str, **series: Samples) -> Chart:
        top = _round_up(max((v or 0 for samples in series.values() for _, v in samples), default=0))
        lines = [_line(name, samples, top, now_ms, span_ms) for name, samples in series.items()]
        return Chart(title, unit, top, span_ms // 1000, lines)

    return [
        chart("Edits against recalculations", "per second", edits=edits, recalculations=computed),
        chart("Backlog", "rows waiting in Redis", backlog=backlog),
        chart("Delay", "mean ms from first edit to result", delay=delay),
    ]


def _round_up(value: float) -> int:
    """The top of an axis: a round number whose half is whole."""
    tops = (digit * 10**power for power in count() for digit in (2, 4, 6, 8, 10))
    return int(next(top for top in tops if top >= value))


def _line(name: str, samples: Samples, top: int, now_ms: int, span_ms: int) -> Line:
    runs: list[list[tuple[float, float]]] = [[]]
    for at_ms, value in samples:
        if value is None:
            runs.append([])
        else:
            runs[-1].append((100 - 100 * (now_ms - at_ms) / span_ms, 100 - 100 * value / top))
    path = area = ""
    for run in filter(None, runs):
        # The first point is doubled, so that a lone one is drawn as a dot.
        stroke = "M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in (run[0], *run))
        path += stroke
        area += f"{stroke}V100H{run[0][0]:.2f}Z"
    return Line(name, path, area)

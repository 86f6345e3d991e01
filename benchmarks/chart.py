"""Draws the rows that have targets as SVG: a panel of bars for each, on a linear scale."""

from collections.abc import Iterator, Sequence
from html import escape
from statistics import median

from benchmarks.results import OURS, Row, figure

WIDTH, MARGIN, LINE = 760, 16, 22
BARS_LEFT, BARS_WIDTH = 130, 540
OUR_COLOUR, PEER_COLOUR, INK = "#1f6feb", "#afb8c1", "#1f2328"


def svg(rows: Sequence[Row]) -> str:
    shapes, top = [], MARGIN
    for row in rows:
        if row.targets and row.samples:
            shapes += list(_panel(row, top))
            top += LINE * (len(row.samples) + 1) + MARGIN
    size = f'width="{WIDTH}" height="{top}" viewBox="0 0 {WIDTH} {top}"'
    lettering = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {lettering}>',
            "<title>Medians, with a line from the lowest round to the highest</title>",
            f'<rect width="{WIDTH}" height="{top}" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _panel(row: Row, top: int) -> Iterator[str]:
    better = "more" if row.targets[0].relation == "at least" else "less"
    yield (
        f'<text x="{MARGIN}" y="{top + 13}"><tspan font-weight="bold">{escape(row.title)}</tspan>'
        f" ({better} is better)</text>"
    )
    scale = BARS_WIDTH / max(max(values) for values in row.samples.values())
    for index, (name, values) in enumerate(row.samples.items(), start=1):
        y, middle = top + index * LINE, median(values)
        low, high = (round(BARS_LEFT + end(values) * scale, 1) for end in (min, max))
        colour = OUR_COLOUR if name == OURS else PEER_COLOUR
        yield f'<text x="{BARS_LEFT - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>'
        yield (
            f'<rect x="{BARS_LEFT}" y="{y}" width="{max(1, middle * scale):.1f}" height="16" '
            f'fill="{colour}"/>'
        )
        yield f'<path d="M{low} {y + 8}H{high}" stroke="{INK}"/>'
        yield f'<text x="{high + 6:.1f}" y="{y + 13}">{figure(middle)}</text>'

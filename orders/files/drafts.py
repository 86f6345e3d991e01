"""An order as a file describes it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from itertools import chain, repeat
from operator import attrgetter, itemgetter
from typing import Any

from orders.files.problems import quoted
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.queries.lines import LineRow


@dataclass(slots=True)
class Draft:
    row: int
    # Stands in for the reference of an order that has none.
    key: str
    fields: dict[str, Any]
    lines: list[LineRow]
    # Confirmed or cancelled, or else empty: no file reopens an order.
    status: str = ""
    # The file's own totals, by the name of their column in our export.
    figures: dict[str, Decimal] = field(default_factory=dict)
    tax_by_rate: str | None = None
    # How the file's own figures fail to add up, if they do.
    fault: str = ""
    # Why each cell that the order does without could not be read.
    left_out: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return quoted(self.fields["reference"] or self.key)

    def __reduce__(self) -> tuple[Any, ...]:
        """Flat tuples pickle several times faster than dictionaries and named tuples."""
        cells = tuple(chain.from_iterable(self.lines))
        return _unpickled, (self.row, self.key, _in_order(self.fields), cells, *_the_rest(self))


_in_order = itemgetter(*ORDER_FIELDS)
_the_rest = attrgetter(*(attribute.name for attribute in fields(Draft)[4:]))


def _unpickled(
    row: int, key: str, values: tuple[Any, ...], cells: tuple[Any, ...], *rest: Any
) -> Draft:
    lines = as_line_rows(zip(*[iter(cells)] * len(LINE_FIELDS), strict=True))
    return Draft(row, key, dict(zip(ORDER_FIELDS, values, strict=True)), lines, *rest)


def as_line_rows(values: Iterable[tuple[Any, ...]]) -> list[LineRow]:
    """Like `LineRow._make`, with no call into Python for each."""
    return list(map(tuple.__new__, repeat(LineRow), values))

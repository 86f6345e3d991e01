"""An order as a file describes it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from itertools import repeat
from operator import attrgetter
from typing import Any

from orders.files.problems import quoted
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
        """Columns of values pickle several times faster than named tuples."""
        state = list(_values(self))
        state[_LINES_AT] = tuple(zip(*self.lines, strict=True))
        return _unpickled, tuple(state)


_NAMES = [attribute.name for attribute in fields(Draft)]
_LINES_AT = _NAMES.index("lines")
_values = attrgetter(*_NAMES)


def _unpickled(*state: Any) -> Draft:
    draft = Draft(*state)
    draft.lines = as_line_rows(zip(*draft.lines, strict=True))
    return draft


def as_line_rows(values: Iterable[tuple[Any, ...]]) -> list[LineRow]:
    """Like `LineRow._make`, with no call into Python for each."""
    return list(map(tuple.__new__, repeat(LineRow), values))

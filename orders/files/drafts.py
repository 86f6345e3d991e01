"""An order as a file describes it."""

from dataclasses import dataclass, field
from decimal import Decimal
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
    # The separate taxes that add up to the lines' rate, as fixed-point percentages.
    tax_parts: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return quoted(self.fields["reference"] or self.key)

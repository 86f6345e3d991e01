"""Notices a column whose numbers could all be fractions, where 0.19 would mean 19%."""

from dataclasses import dataclass
from decimal import Decimal

from orders.files.options import Options
from orders.files.problems import quoted

# The option that settles each field.
SETTLED_BY = {
    **dict.fromkeys(("tax_rate", "shipping_tax_rate"), "rates_are"),
    **dict.fromkeys(("discount", "discount_percent", "line_discount_percent"), "discounts_are"),
}


@dataclass
class Scale:
    field: str
    # The first cell between 0 and 1, and its row.
    fraction: str | float | None = None
    row: int = 0
    # A number above 1, or one with a sign, shows what the column holds.
    shown: bool = False

    def see(self, cell: str | float, number: Decimal, *, signed: bool) -> None:
        if signed or number > 1:
            self.shown = True
        elif self.fraction is None and 0 < number < 1:
            self.fraction = cell

    def doubt(self, options: Options) -> str:
        if self.shown or self.fraction is None:
            return ""
        option, cell = SETTLED_BY[self.field], quoted(self.fraction)
        plainly = "amounts" if self.field == "discount" else "percentages"
        return (
            f"No number here is above 1, so {cell} could be a percentage written as a fraction. "
            f"If 0.25 means 25%, say so with {options.name(option, 'fractions')}. "
            f"If it means 0.25{'%' * (plainly != 'amounts')}, use {options.name(option, plainly)}."
        )

"""What pricing takes and gives. `money` says how many decimals each integer implies."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from orders.pricing.money import PERCENT_PLACES, to_fixed

STANDARD_TAX_CLASS = "standard"


class Tax(NamedTuple):
    rate: int
    name: str = ""


class TaxGroup(NamedTuple):
    """Taxes that apply together, and the sum of their rates."""

    rate: int
    taxes: tuple[Tax, ...]

    @classmethod
    def of(cls, taxes: Iterable[Tax]) -> Self:
        ordered = tuple(sorted(taxes))
        return cls(sum(tax.rate for tax in ordered), ordered)


class LineTerms(NamedTuple):
    """What few lines have."""

    discount_percent: int | None = None
    discountable: bool = True
    taxes: TaxGroup | None = None


def line_terms(
    discount_percent: int | None, discountable: bool, taxes: Iterable[Mapping[str, str]] | None
) -> LineTerms | None:
    """`taxes` is as a line stores it."""
    if discountable and not (discount_percent or taxes):
        return None
    own = [Tax(to_fixed(Decimal(t["rate"]), PERCENT_PLACES), t["name"]) for t in taxes or ()]
    return LineTerms(discount_percent, discountable, TaxGroup.of(own) if own else None)


# Order id, quantity, unit price, discount, grams per unit, tax class, tax rate, terms.
# A plain tuple, so that database rows are priced as they come.
LineInput = tuple[int, int, int, int, int | None, str, int | None, LineTerms | None]


class OrderInput(NamedTuple):
    lines: Sequence[LineInput]
    currency: str
    country: str = ""
    region: str = ""
    postal_code: str = ""
    prices_include_tax: bool = False
    tax_exempt: bool = False
    discount_percent: int | None = None
    discount_amount: int | None = None
    shipping_method: str = ""
    shipping_amount: int | None = None
    shipping_tax_rate: int | None = None
    shipping_tax_class: str = ""
    tax_date: date | None = None
    cash_rounding: int | None = None
    street: str = ""
    city: str = ""
    stated_tax: str = ""
    # What the provider left in `Figures.memo` the last time that it priced this order.
    memo: Any = None


class RateTax(TypedDict):
    rate: str
    taxable: int
    tax: int
    name: NotRequired[str]
    reason: NotRequired[str]


class Figures(TypedDict):
    """An order's totals, in minor units of `currency`."""

    currency: str
    subtotal: int
    discount: int
    shipping: int
    tax: int
    rounding: int
    total: int
    tax_by_rate: list[RateTax]
    memo: Any

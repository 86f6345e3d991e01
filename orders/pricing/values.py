"""What pricing takes and gives. `money` says how many decimals each integer implies."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

STANDARD_TAX_CLASS = "standard"

# Order id, quantity, unit price, discount, grams per unit, tax class, tax rate.
# A plain tuple, so that database rows are priced as they come.
LineInput = tuple[int, int, int, int, int | None, str, int | None]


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
    # What the provider left in `Figures.memo` the last time that it priced this order.
    memo: Any = None


class RateTax(TypedDict):
    rate: str
    taxable: int
    tax: int
    reason: NotRequired[str]


class Figures(TypedDict):
    """An order's totals, in minor units of `currency`."""

    currency: str
    subtotal: int
    discount: int
    shipping: int
    tax: int
    total: int
    tax_by_rate: list[RateTax]
    memo: Any

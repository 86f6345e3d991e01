"""A line as it is read in bulk: a named tuple whose decimals are pricing's fixed-point integers.

At half a million lines, a dictionary and four `Decimal`s for each would be most of the work.
"""

from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any

from orders.models import Line
from orders.models.fields import places_of
from orders.models.orders import LINE_FIELDS
from orders.pricing import money
from orders.pricing.basket import line_amount
from orders.pricing.errors import PricingError

# A type checker cannot follow fields that come from a model.
row_type: Any = namedtuple
LineRow: Any = row_type("LineRow", LINE_FIELDS)

PLACES = places_of(Line)

_in_order = itemgetter(*LINE_FIELDS)
_to_decimal = lru_cache(maxsize=10_000)(money.to_decimal)


def as_values(line: LineRow) -> dict[str, Any]:
    """With the model's own types."""
    return _scaled(dict(zip(LINE_FIELDS, line, strict=True)), _to_decimal)


def as_row(values: Mapping[str, Any]) -> LineRow:
    return LineRow._make(_in_order(_scaled(dict(values), money.to_fixed)))


def _scaled(values: dict[str, Any], scale: Any) -> dict[str, Any]:
    for name, places in PLACES.items():
        if values[name] is not None:
            values[name] = scale(values[name], places)
    return values


def amount_of(line: LineRow, currency: str) -> int:
    """In minor units. Raises `PricingError` if the line has none."""
    return line_amount(
        line.quantity, line.unit_price, line.discount, currency, line.discount_percent
    )


def shown_amount(line: LineRow, currency: str) -> str | None:
    """The ORM can store a line, or a currency, that gives no amount. The totals then say why."""
    if currency not in money.CURRENCY_PLACES:
        return None
    try:
        return money.format_amount(amount_of(line, currency), currency)
    except PricingError:
        return None


def text_columns(lines: Sequence[LineRow], currency: str = "") -> dict[str, Iterable[Any]]:
    """Each field's values, with decimals as text. Money gets at least `currency`'s decimals."""
    columns = zip(*lines, strict=True) if lines else [()] * len(LINE_FIELDS)
    return {
        name: map(_text, column, repeat(PLACES[name]), repeat(money.currency_of(name, currency)))
        if name in PLACES
        else column
        for name, column in zip(LINE_FIELDS, columns, strict=True)
    }


@lru_cache(maxsize=50_000)  # lines repeat their numbers
def _text(value: int | None, places: int, currency: str) -> str | None:
    return None if value is None else money.plain(money.to_decimal(value, places), currency)

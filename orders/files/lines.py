"""A line as files handle it: a plain tuple with pricing's fixed-point integers.

At half a million lines, a dictionary and four `Decimal`s for each would be most of the work.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from orders.models.orders import LINE_FIELDS
from orders.pricing import money

# The values of LINE_FIELDS, in that order.
LineRow = tuple[Any, ...]

PLACES = {
    "quantity": money.QUANTITY_PLACES,
    "unit_price": money.PRICE_PLACES,
    "discount": money.AMOUNT_PLACES,
    "tax_rate": money.PERCENT_PLACES,
}


def columns_of(lines: Sequence[LineRow]) -> dict[str, Sequence[Any]]:
    columns = zip(*lines, strict=True) if lines else [()] * len(LINE_FIELDS)
    return dict(zip(LINE_FIELDS, columns, strict=True))


def as_values(line: LineRow) -> dict[str, Any]:
    """The line as `orders.editing` takes it."""
    return {
        name: value
        if value is None or name not in PLACES
        else money.to_decimal(value, PLACES[name])
        for name, value in zip(LINE_FIELDS, line, strict=True)
    }


def written_out(columns: dict[str, Sequence[Any]]) -> dict[str, Iterable[Any]]:
    """Turn the fixed-point columns into decimal text."""
    return {
        name: map(_WRITERS[name], column) if name in PLACES else column
        for name, column in columns.items()
    }


def _write(places: int, value: int | None) -> str | None:
    return None if value is None else money.format_fixed(value, places)


_WRITERS: dict[str, Callable[[int | None], str | None]] = {
    name: lru_cache(maxsize=20_000)(partial(_write, places)) for name, places in PLACES.items()
}

"""The rules that span several fields of an order or a line.

Each field's own type and range is the business of the schema or form that read it.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from orders import limits, places
from orders.errors import InvalidEditError
from orders.models.orders import ORDER_DEFAULTS
from orders.pricing.basket import line_amount, minor_units
from orders.pricing.errors import PricingError
from orders.pricing.money import (
    AMOUNT_PLACES,
    CURRENCY_PLACES,
    PRICE_PLACES,
    QUANTITY_PLACES,
    to_fixed,
)

Values = Mapping[str, Any]


# Giving one of a pair replaces the other.
_ALTERNATIVES = (("discount_percent", "discount_amount"), ("shipping_method", "shipping_amount"))


def merge_order(old: Values, changes: Values) -> dict[str, Any]:
    """Return the order's fields after `changes`, with ISO codes for its places."""
    new = {**old, **changes}
    for pair in _ALTERNATIVES:
        given = [name for name in pair if changes.get(name) not in (None, "")]
        if len(given) > 1:
            raise InvalidEditError(pair[1], f"Give {pair[0]} or {pair[1]}, not both.")
        if given:
            new |= {name: ORDER_DEFAULTS[name] for name in pair if name not in given}
    new["reference"] = new["reference"] or None
    new |= clean_places(new)
    check_amounts(new, "discount_amount", "shipping_amount")
    return new


def clean_places(values: Values) -> dict[str, str]:
    """Convert whichever of currency, country and region are there. For rates too."""
    codes: dict[str, str] = {}
    for name, convert in (
        ("currency", places.currency_code),
        ("country", places.country_code),
        ("region", lambda text: places.region_code(codes["country"], text)),
    ):
        try:
            if name in values:
                codes[name] = convert(values[name])
        except ValueError as error:
            raise InvalidEditError(name, str(error)) from None
    return codes


def check_amounts(values: Values, *names: str) -> None:
    """Refuse an amount that has more decimals than `values["currency"]` does."""
    for name in names:
        try:
            minor_units(
                to_fixed(values[name] or Decimal(0), AMOUNT_PLACES), values["currency"], name
            )
        except PricingError as error:
            raise InvalidEditError(name, str(error)) from None


def amount_of(line: Values, currency: str) -> int:
    """A line's amount in minor units. Raises `PricingError` if it has none."""
    return line_amount(
        to_fixed(line["quantity"], QUANTITY_PLACES),
        to_fixed(line["unit_price"], PRICE_PLACES),
        to_fixed(line["discount"], AMOUNT_PLACES),
        currency,
    )


def check_line(line: Values, currency: str, path: str) -> None:
    if currency not in CURRENCY_PLACES:  # the ORM stores any text
        raise InvalidEditError(
            "currency", f'Change the order\'s currency: "{currency}" is unknown.'
        )
    try:
        amount_of(line, currency)
    except PricingError as error:
        raise InvalidEditError(f"{path}.{error.details['field']}", str(error)) from None


def check_line_count(count: int, field: str) -> None:
    if count > limits.MAX_LINES:
        raise InvalidEditError(field, f"An order can have at most {limits.MAX_LINES:,} lines.")

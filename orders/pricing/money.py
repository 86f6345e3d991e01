"""Exact arithmetic on fixed-point integers.

Inputs are integers with a fixed number of implied decimals. Results are in the currency's minor
unit.
"""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

from orders.pricing.currencies import CURRENCY_PLACES as CURRENCY_PLACES  # noqa: PLC0414

QUANTITY_PLACES = 4
PRICE_PLACES = 6
AMOUNT_PLACES = 4
PERCENT_PLACES = 4
HUNDRED_PERCENT: int = 100 * 10**PERCENT_PLACES

# With at most 20,000 lines and 100% tax, every sum then fits a 64-bit column.
MAX_AMOUNT = 10**10

_MONEY_FIELDS = {
    *("unit_price", "discount", "discount_amount", "shipping_amount", "cash_rounding"),
    *("amount", "per_kg", "free_from"),
}


def to_fixed(value: Decimal, places: int) -> int:
    return int(value.scaleb(places))


def to_decimal(value: int, places: int) -> Decimal:
    return Decimal(value).scaleb(-places)


def to_minor(amount: Decimal, currency: str) -> int:
    """Rounds half away from zero."""
    return int(amount.scaleb(CURRENCY_PLACES[currency]).to_integral_value(ROUND_HALF_UP))


def from_minor(minor_units: int, currency: str) -> Decimal:
    return to_decimal(minor_units, CURRENCY_PLACES[currency])


def format_amount(minor_units: int, currency: str) -> str:
    """Write an amount with exactly its currency's decimals, such as `12.50`."""
    return f"{from_minor(minor_units, currency):f}"


def plain(number: Decimal, currency: str = "") -> str:
    """Write a number as typed: no trailing zeros beyond the currency's, as in `7.5` or `12.50`."""
    whole, _, fraction = f"{number:f}".partition(".")
    fraction = fraction.rstrip("0").ljust(CURRENCY_PLACES.get(currency, 0), "0")
    return f"{whole}.{fraction}" if fraction else whole


def format_fixed(value: int, places: int) -> str:
    return plain(to_decimal(value, places))


def currency_of(name: str, currency: str) -> str:
    """The currency in which an order's, a line's or a rate's field is written, if it is money."""
    return currency if name in _MONEY_FIELDS else ""


def divide(numerator: int, denominator: int) -> int:
    """Divide by a positive number, rounding half away from zero."""
    if numerator >= 0:
        return (numerator + denominator // 2) // denominator
    return -((denominator // 2 - numerator) // denominator)


def share(amount: int, weights: Sequence[int]) -> list[int]:
    """Split an amount in proportion, by largest remainder. Ties go to the earlier weight."""
    whole = sum(weights)
    if amount == 0:
        return [0] * len(weights)
    if whole < 0:
        # A return must mirror its sale to the cent.
        return [-part for part in share(-amount, [-weight for weight in weights])]
    exact = [divmod(amount * weight, whole) for weight in weights]
    parts = [part for part, _ in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: -exact[index][1])
    for index in by_remainder[: amount - sum(parts)]:
        parts[index] += 1
    return parts

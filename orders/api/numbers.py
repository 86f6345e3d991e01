"""Writes the numbers that users entered. Computed amounts go through `money.format_amount`."""

from decimal import Decimal

from orders.pricing.money import CURRENCY_PLACES


def plain(number: Decimal | None, currency: str = "") -> str | None:
    """With no trailing zeros beyond the currency's decimals: `2`, `7.5`, `12.50`, `0.125`."""
    if number is None:
        return None
    whole, _, fraction = f"{number:f}".partition(".")
    fraction = fraction.rstrip("0").ljust(CURRENCY_PLACES.get(currency, 0), "0")
    return f"{whole}.{fraction}" if fraction else whole

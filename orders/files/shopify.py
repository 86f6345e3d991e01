"""Restates an order from Shopify's export in our own terms."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from orders.errors import InvalidEditError
from orders.files.layouts import TAX_NAMES
from orders.files.problems import quoted
from orders.models import Status
from orders.pricing.money import AMOUNT_PLACES, PERCENT_PLACES, format_fixed, to_decimal

# The fields that `restate` fills in, though no column holds them.
DERIVED_FIELDS = ("shipping_tax_rate", "prices_include_tax", "tax_rate")

_PERCENTAGE = re.compile(r"(?<![\d.,])(\d{0,3}[.,]?\d{1,12})\s*%")


def restate(
    values: dict[str, Any], line_discounts: Iterable[int], default_rate: Decimal | None
) -> list[Decimal]:
    """Change the order's `values` in place, and return the rates of its separate taxes."""
    if values.get("cancelled_at") or values.get("financial_status", "").casefold() == "voided":
        values["status"] = Status.CANCELLED.value

    if "discount_amount" in values:
        on_lines = sum(line_discounts)
        rest = values["discount_amount"] - to_decimal(on_lines, AMOUNT_PLACES)
        if rest < 0:
            raise InvalidEditError(
                "discount_amount",
                "The order's discount must include its lines' discounts, which come to "
                f"{format_fixed(on_lines, AMOUNT_PLACES)}.",
            )
        values["discount_amount"] = rest or None

    # The export does not say whether prices include tax, but its total shows it.
    if values.get("tax") and "subtotal" in values:
        before_tax = values["subtotal"] + values.get("shipping_amount", 0)
        values["prices_include_tax"] = values.get("total") == before_tax

    rates = _tax_rates(values, default_rate)
    if sum(rates) > 100:
        raise InvalidEditError(TAX_NAMES[0], "The tax rates add up to more than 100%.")
    values["shipping_tax_rate"] = sum(rates) if rates else None
    return rates


def _tax_rates(values: dict[str, Any], default_rate: Decimal | None) -> list[Decimal]:
    found = {name: _PERCENTAGE.findall(values[name]) for name in TAX_NAMES if name in values}
    unclear = [name for name, percentages in found.items() if len(percentages) != 1]
    if found and not unclear:
        rates = (Decimal(percentages[0].replace(",", ".")) for percentages in found.values())
        return [round(rate, PERCENT_PLACES) for rate in rates]
    if not found and values.get("tax") == 0:
        return [Decimal(0)]
    if default_rate is not None:
        return [default_rate]
    if unclear:
        message = f"{quoted(values[unclear[0]])} does not give one percentage."
        raise InvalidEditError(unclear[0], f"{message} Give the rate with --tax-rate.")
    if "tax" in values:
        raise InvalidEditError("tax", "No tax is named for this amount. Give it with --tax-rate.")
    return []

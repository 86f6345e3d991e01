"""Compares the totals in a file with ours."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import orjson

from orders.conf import OrdersSettings
from orders.files.drafts import Draft
from orders.files.export import FIGURE_COLUMNS
from orders.models import Order
from orders.models.fields import places_of
from orders.pricing import money
from orders.pricing.basket import fill_basket
from orders.pricing.errors import PricingError
from orders.pricing.rates import Rates
from orders.pricing.tax import figures, format_rate, price
from orders.pricing.values import LineInput, OrderInput, RateTax, line_terms
from orders.queries.lines import LineRow

Totals = Mapping[str, Any]

_PLACES = places_of(Order)


def pricing_input(draft: Draft) -> OrderInput:
    values = {name: value for name, value in draft.fields.items() if name in OrderInput._fields}
    for name, places in _PLACES.items():
        if values.get(name) is not None:
            values[name] = money.to_fixed(values[name], places)
    return OrderInput(_line_inputs(draft.lines), **values)


def _line_inputs(lines: Iterable[LineRow]) -> list[LineInput]:
    return [
        (
            0,
            line.quantity,
            line.unit_price,
            line.discount,
            line.weight_grams,
            line.tax_class,
            line.tax_rate,
            line_terms(line.discount_percent, line.discountable, line.taxes),
        )
        for line in lines
    ]


def differences(draft: Draft, ours: Totals, *, shopify: bool) -> list[str]:
    currency = draft.fields["currency"]
    comparable = {column: ours[name] for name, column in FIGURE_COLUMNS.items()}
    if shopify:
        comparable["subtotal"] -= ours["discount"]
    return [
        f"{name.replace('_', ' ')} {theirs:f} in the file, {shown} here"
        for name, theirs in draft.figures.items()
        if theirs != Decimal(shown := money.format_amount(comparable[name], currency))
    ]


def rounding_note(draft: Draft, order: OrderInput, rates: Rates, *, shopify: bool) -> str:
    """Say so if another way of rounding tax gives exactly the file's figures."""
    per_line = OrdersSettings.configured().tax_rounding != "per_line"
    try:
        other = price(order, rates, round_per_line=per_line)
        if not differences(draft, other, shopify=shopify):
            way = "per_line" if per_line else "per_rate"
            name = way.replace("_", "-").capitalize()
            return f" {name} rounding explains it (ORDERS_TAX_ROUNDING={way})."
        if len(draft.tax_parts) > 1 and not order.prices_include_tax:
            tax = sum(_tax_at(part, draft, order, rates) for part in draft.tax_parts)
            apart = {**other, "tax": tax, "total": other["total"] - other["tax"] + tax}
            if not differences(draft, apart, shopify=shopify):
                return " Per-line rounding of each tax on its own explains it."
    except PricingError:
        pass  # another provider priced the order, and the tables cannot
    return ""


def _tax_at(rate: int, draft: Draft, order: OrderInput, rates: Rates) -> int:
    lines = _line_inputs(line._replace(tax_rate=line.tax_rate and rate) for line in draft.lines)
    taxed = order._replace(lines=lines, shipping_tax_rate=rate)
    return price(taxed, rates, round_per_line=True)["tax"]


def as_frozen(draft: Draft, order: OrderInput) -> Totals | None:
    """The totals that our export gave a frozen order, if they still follow from its lines.

    Today's rates have no say in them, so tax and a method's shipping are taken as they stand.
    """
    try:
        rows = [_rate_row(row, order.currency) for row in orjson.loads(draft.tax_by_rate or "")]
        basket = fill_basket(order._replace(shipping_method=""), Rates())
        if order.shipping_method:
            basket = basket._replace(shipping=_minor(draft.figures["shipping"], order.currency))
    except (ValueError, ArithmeticError, LookupError, TypeError):
        return None
    frozen = figures(order, basket, rows)
    complete = len(draft.figures) == len(FIGURE_COLUMNS)
    return frozen if complete and not differences(draft, frozen, shopify=False) else None


def _rate_row(row: dict[str, str], currency: str) -> RateTax:
    rate = Decimal(row["rate"])
    if not 0 <= rate <= 100:
        raise ValueError(rate)
    read: RateTax = {
        "rate": format_rate(money.to_fixed(rate, money.PERCENT_PLACES)),
        "taxable": _minor(row["taxable"], currency),
        "tax": _minor(row["tax"], currency),
    }
    if "reason" in row:
        read["reason"] = str(row["reason"]).replace("\0", "")
    if row.get("name"):
        read["name"] = str(row["name"]).replace("\0", "")
    return read


def _minor(amount: Decimal | str, currency: str) -> int:
    units = Decimal(amount).scaleb(money.CURRENCY_PLACES[currency])
    if abs(units) >= 2**63 or units != int(units):
        raise ValueError(amount)
    return int(units)

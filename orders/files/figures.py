"""Compares the totals in a file with ours."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import orjson

from orders.conf import OrdersSettings
from orders.files.columns import FIGURE_COLUMNS
from orders.files.drafts import Draft
from orders.models import Order
from orders.models.fields import places_of
from orders.pricing import money
from orders.pricing.basket import fill_basket
from orders.pricing.errors import PricingError
from orders.pricing.rates import Rates
from orders.pricing.tax import figures, format_rate, price
from orders.pricing.values import LineInput, OrderInput, RateTax, line_terms
from orders.queries.lines import LineRow
from orders.queries.present import FIGURES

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


def differences(draft: Draft, ours: Totals) -> list[str]:
    currency = draft.fields["currency"]
    return [
        f"{column.replace('_', ' ')} {theirs:f} in the file, "
        f"{money.format_amount(ours[name], currency)} here"
        for name, column in FIGURE_COLUMNS.items()
        if (theirs := draft.figures.get(column)) is not None
        and money.to_minor(theirs, currency) != ours[name]
    ]


def rounding_note(draft: Draft, order: OrderInput, rates: Rates) -> str:
    """Say so if the other way of rounding tax gives exactly the file's figures."""
    per_line = OrdersSettings.configured().tax_rounding != "per_line"
    try:
        usual, other = (price(order, rates, round_per_line=way) for way in (not per_line, per_line))
    except PricingError:  # another provider priced the order, and the tables cannot
        return ""
    if differences(draft, other) or not differences(draft, usual):
        return ""
    way = "per_line" if per_line else "per_rate"
    return (
        f" {way.replace('_', '-').capitalize()} rounding explains it (ORDERS_TAX_ROUNDING={way})."
    )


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
    complete = all(FIGURE_COLUMNS[name] in draft.figures for name in FIGURES)
    return frozen if complete and not differences(draft, frozen) else None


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

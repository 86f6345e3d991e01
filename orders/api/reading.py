"""Reads orders, lines and totals as of one moment, in a fixed number of statements."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from orders.api.numbers import plain
from orders.errors import OrderNotFoundError
from orders.models import Line, Order, RateChange, Totals
from orders.models.orders import ORDER_FIELDS
from orders.pricing.basket import line_amount
from orders.pricing.errors import PricingError
from orders.pricing.money import (
    AMOUNT_PLACES,
    CURRENCY_PLACES,
    PERCENT_PLACES,
    PRICE_PLACES,
    QUANTITY_PLACES,
    format_amount,
    to_decimal,
)
from orders.queries.present import OrderTotals, present_totals
from orders.totals.state import awaiting_reprice
from recalc import State
from recalc.sql import Statement, among, as_json, fixed_point, snapshot, table_of

_ORDER_COLUMNS = ("id", "status", "created_at", *ORDER_FIELDS)


class _Stored(NamedTuple):
    order_id: int
    generation: int
    settled_generation: int
    parked_generation: int
    frozen: bool
    attempts: int
    error: str
    error_code: str
    error_details: dict[str, str] | None
    currency: str
    subtotal: int | None
    discount: int | None
    shipping: int | None
    tax: int | None
    total: int | None
    tax_by_rate: list[dict[str, Any]] | None


class Reading(NamedTuple):
    stored: _Stored
    # A rate change covers the order and has not reached it yet.
    awaits_reprice: bool

    @property
    def state(self) -> State:
        if self.awaits_reprice:
            return State.PENDING
        return State.of(self.stored)

    @property
    def totals(self) -> OrderTotals:
        return present_totals(self.stored, self.state)


def read_totals(order_id: int) -> Reading:
    with snapshot():
        readings = _readings([order_id])
    if not readings:
        raise OrderNotFoundError(order_id)
    return readings[order_id]


def read_order(order_id: int) -> dict[str, Any]:
    with snapshot():
        found = read_summaries([order_id])
        lines = _lines(order_id=order_id)
    if not found:
        raise OrderNotFoundError(order_id)
    return found[0] | {"lines": _present_lines(lines, found[0]["currency"])}


def read_summaries(ids: Collection[int]) -> list[dict[str, Any]]:
    """Call this inside a `snapshot`."""
    readings = _readings(ids)
    orders = [dict(zip(_ORDER_COLUMNS, row, strict=True)) for row in _orders(ids=as_json(ids))]
    for order in orders:
        for name in ("discount_amount", "shipping_amount"):
            order[name] = plain(order[name], order["currency"])
        for name in ("discount_percent", "shipping_tax_rate"):
            order[name] = plain(order[name])
        reading = readings[order["id"]]
        order |= {"generation": reading.stored.generation, "totals": reading.totals}
    return orders


def _readings(ids: Collection[int]) -> dict[int, Reading]:
    rows = _totals(ids=as_json(ids))
    awaiting: Collection[int] = ()
    if rows and rows[0][-1]:
        covered = Order.objects.filter(awaiting_reprice(), pk__in=ids)
        awaiting = set(covered.values_list("pk", flat=True))
    return {row[0]: Reading(_Stored._make(row[:-1]), row[0] in awaiting) for row in rows}


def _present_lines(rows: Sequence[tuple[Any, ...]], currency: str) -> list[dict[str, Any]]:
    @cache  # the lines of a long order repeat their numbers
    def shown(value: int | None, places: int, currency: str = "") -> str | None:
        return None if value is None else plain(to_decimal(value, places), currency)

    return [
        {
            "id": line_id,
            "sku": sku,
            "description": description,
            "quantity": shown(quantity, QUANTITY_PLACES),
            "unit_price": shown(price, PRICE_PLACES, currency),
            "discount": shown(discount, AMOUNT_PLACES, currency),
            "weight_grams": grams,
            "tax_class": tax_class,
            "tax_rate": shown(rate, PERCENT_PLACES),
            "amount": _amount(quantity, price, discount, currency),
        }
        for line_id, sku, description, quantity, price, discount, grams, tax_class, rate in rows
    ]


def _amount(quantity: int, unit_price: int, discount: int, currency: str) -> str | None:
    """The ORM can store a line that has no amount. Its order's totals then say why."""
    if currency not in CURRENCY_PLACES:
        return None
    try:
        return format_amount(line_amount(quantity, unit_price, discount, currency), currency)
    except PricingError:
        return None


@Statement
def _totals() -> sa.ClauseElement:
    totals = table_of(Totals).c
    any_rate_change = sa.select(table_of(RateChange).c.id).exists()
    columns = (totals[name] for name in _Stored._fields)
    return sa.select(*columns, any_rate_change).where(among(totals.order_id, "ids"))


@Statement
def _orders() -> sa.ClauseElement:
    order = table_of(Order).c
    columns = (order[name] for name in _ORDER_COLUMNS)
    return sa.select(*columns).where(among(order.id, "ids")).order_by(order.id)


@Statement
def _lines() -> sa.ClauseElement:
    line = table_of(Line).c
    return (
        sa.select(
            line.id,
            line.sku,
            line.description,
            fixed_point(line.quantity, QUANTITY_PLACES),
            fixed_point(line.unit_price, PRICE_PLACES),
            fixed_point(line.discount, AMOUNT_PLACES),
            line.weight_grams,
            line.tax_class,
            fixed_point(line.tax_rate, PERCENT_PLACES),
        )
        .where(line.order_id == sa.bindparam("order_id"))
        .order_by(line.id)
    )

"""Checks stored totals and events against a calculation that shares no code with the product.

    expected = expected_totals(stack)            # or for a range of ids
    wrong_totals(stack, expected)                # a message for each wrong order; [] if none
    wrong_events(stack, expected)

It follows the pricing rules with tax from the tables, rounded once per rate.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from iso4217 import Currency

from benchmarks.data import between
from tests.support.stack import Stack

_PAGE_ORDERS = 20_000


class Figures(NamedTuple):
    """In minor units. `tax_by_rate` has the rate, the taxable amount and the tax."""

    subtotal: int
    discount: int
    shipping: int
    tax: int
    total: int
    tax_by_rate: tuple[tuple[Decimal, int, int], ...]


class Order(NamedTuple):
    id: int
    currency: str
    country: str
    region: str
    prices_include_tax: bool
    tax_exempt: bool
    discount_percent: Decimal | None
    discount_amount: Decimal | None
    shipping_method: str
    shipping_amount: Decimal | None
    shipping_tax_rate: Decimal | None


class Line(NamedTuple):
    order_id: int
    quantity: Decimal
    unit_price: Decimal
    discount: Decimal
    weight_grams: int
    tax_class: str
    tax_rate: Decimal | None


class Tables:
    def __init__(self, stack: Stack) -> None:
        taxes = select(stack, "country, region, tax_class, rate", "orders_taxrate")
        tariffs = "method, currency, country, amount, per_kg, free_from, tax_class"
        self._taxes = {row[:3]: Decimal(row[3]) for row in taxes}
        self._tariffs = {row[:3]: row[3:] for row in select(stack, tariffs, "orders_shippingrate")}

    def tax_rate(self, order: Order, tax_class: str, own: Decimal | None) -> Decimal:
        if order.tax_exempt and not order.prices_include_tax:
            return Decimal(0)
        if own is not None:
            return Decimal(own)
        for place in (order.country, order.region), (order.country, ""):
            if (key := (*place, tax_class)) in self._taxes:
                return self._taxes[key]
        return self._taxes["", "", tax_class]

    def tariff(self, order: Order) -> tuple[Any, ...]:
        method = order.shipping_method, order.currency
        return self._tariffs.get((*method, order.country)) or self._tariffs[(*method, "")]


def expected_totals(stack: Stack, ids: range | None = None) -> dict[int, Figures]:
    """Price the orders as they stand. A missing rate or weight raises."""
    if ids is None:
        ids = range(1, stack.sql("SELECT coalesce(max(id), 0) + 1 FROM orders_order")[0][0])
    tables, expected = Tables(stack), {}
    for start in range(0, len(ids), _PAGE_ORDERS):
        page = between(ids[start : start + _PAGE_ORDERS])
        lines = defaultdict(list)
        for row in select(stack, ", ".join(Line._fields), f"orders_line WHERE order_id {page}"):
            lines[row[0]].append(Line._make(row))
        for row in select(stack, ", ".join(Order._fields), f"orders_order WHERE id {page}"):
            expected[row[0]] = price(Order._make(row), lines[row[0]], tables)
    return expected


def stale_count(stack: Stack) -> int:
    query = "SELECT count(*) FROM orders_totals WHERE settled_generation < generation"
    return int(stack.sql(query)[0][0])


def wrong_totals(stack: Stack, expected: Mapping[int, Figures] | None = None) -> list[str]:
    """Compare the stored figures of the expected orders, or of all orders."""
    expected = expected_totals(stack) if expected is None else expected
    return _compare("totals", expected, dict(_stored(stack, "orders_totals", expected)))


def wrong_events(stack: Stack, expected: Mapping[int, Figures], *, once: bool = False) -> list[str]:
    """Each order's last `order.priced` event must have its totals and, with `once`, be its only."""
    last, repeats = {}, []
    priced = "AND type = 'order.priced' ORDER BY id"
    for order_id, figures in _stored(stack, "orders_event", expected, priced):
        if once and order_id in last:
            repeats.append(f"Order {order_id} has more than one event.")
        last[order_id] = figures
    return repeats + _compare("last event", expected, last)


def price(order: Order, lines: list[Line], tables: Tables) -> Figures:
    unit = 10 ** (Currency(order.currency).exponent or 0)
    goods: dict[Decimal, int] = defaultdict(int)
    for line in lines:
        gross = int(Decimal(line.quantity * line.unit_price * unit).to_integral(ROUND_HALF_UP))
        off = int(line.discount * unit)
        rate = tables.tax_rate(order, line.tax_class, line.tax_rate)
        goods[rate] += gross - off if gross > 0 else gross + off
    subtotal = sum(goods.values())
    if order.discount_percent:
        discount = _rounded(subtotal * Fraction(order.discount_percent) / 100)
    else:
        discount = min(int((order.discount_amount or 0) * unit), abs(subtotal))
        discount *= -1 if subtotal < 0 else 1
    charged = _less_discount(goods, discount) if discount else goods
    shipping, tax_class = _shipping(order, lines, tables, subtotal - discount, unit)
    if shipping:
        rate = tables.tax_rate(order, tax_class, order.shipping_tax_rate)
        charged[rate] = charged.get(rate, 0) + shipping

    rows = []
    for rate, amount in sorted(charged.items()):
        included = order.prices_include_tax
        tax = _rounded(amount * Fraction(rate) / Fraction(100 + rate if included else 100))
        rows.append((rate, amount - tax if included else amount, tax))
    net = sum(row[1] for row in rows)
    if order.tax_exempt and rows:
        rows = [(Decimal(0), net, 0)]
    tax = sum(row[2] for row in rows)
    return Figures(subtotal, discount, shipping, tax, net + tax, tuple(rows))


def _rounded(exact: Fraction) -> int:
    nearest = int(abs(exact) + Fraction(1, 2))
    return nearest if exact >= 0 else -nearest


def _less_discount(goods: Mapping[Decimal, int], discount: int) -> dict[Decimal, int]:
    subtotal, sign = sum(goods.values()), 1 if discount > 0 else -1
    exact = {rate: Fraction(abs(discount) * amount, subtotal) for rate, amount in goods.items()}
    shares = {rate: share // 1 for rate, share in exact.items()}
    neediest = sorted(goods, key=lambda rate: (exact[rate] % 1, rate), reverse=True)
    for rate in neediest[: abs(discount) - sum(shares.values())]:
        shares[rate] += 1
    return {rate: amount - sign * shares[rate] for rate, amount in goods.items()}


def _shipping(
    order: Order, lines: list[Line], tables: Tables, goods: int, unit: int
) -> tuple[int, str]:
    if order.shipping_amount is not None or not order.shipping_method:
        return int((order.shipping_amount or 0) * unit), "standard"
    amount, per_kg, free_from, tax_class = tables.tariff(order)
    if free_from is not None and goods >= free_from * unit:
        return 0, tax_class
    grams = sum(x.quantity * x.weight_grams for x in lines if x.quantity > 0) if per_kg else 0
    return int(amount * unit) + _rounded(Fraction(per_kg * grams) * unit / 1000), tax_class


def select(stack: Stack, columns: str, source: str) -> list[tuple[Any, ...]]:
    rows = stack.sql(f"SELECT {columns} FROM {source}")
    if stack.postgres:
        return rows
    # SQLite holds a decimal as a float, whose shortest spelling is the decimal that was saved.
    return [tuple(Decimal(repr(x)) if type(x) is float else x for x in row) for row in rows]


def _stored(
    stack: Stack, table: str, expected: Mapping[int, Figures], rest: str = ""
) -> Iterator[tuple[int, Figures]]:
    ids = range(min(expected, default=0), max(expected, default=0) + 1)
    columns = "order_id, subtotal, discount, shipping, tax, total, CAST(tax_by_rate AS text)"
    query = f"SELECT {columns} FROM {table} WHERE order_id {between(ids)} {rest}"
    for order_id, *amounts, by_rate in stack.sql(query):
        rows = ((Decimal(x["rate"]), x["taxable"], x["tax"]) for x in json.loads(by_rate or "[]"))
        yield order_id, Figures._make((*amounts, tuple(rows)))


def _compare(what: str, expected: Mapping[int, Figures], found: Mapping[int, Figures]) -> list[str]:
    return [
        f"Order {order_id}: expected {figures}, but its {what}: {found.get(order_id)}."
        for order_id, figures in expected.items()
        if found.get(order_id) != figures
    ]

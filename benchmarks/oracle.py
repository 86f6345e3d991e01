"""Checks stored totals and events against a calculation that shares no code with the product.

    expected = expected_totals(stack)            # or for a range of ids
    wrong_totals(stack, expected)                # a message for each wrong order; [] if none
    wrong_events(stack, expected)

It follows the pricing rules with tax from the tables, rounded once per rate.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from iso4217 import Currency

from benchmarks.data import between
from tests.support.stack import Stack

_PAGE_ORDERS = 20_000

# The rates and names of the taxes that apply together.
Taxes = tuple[tuple[Decimal, str], ...]
# A tax's rate, taxable amount, amount and name.
Row = tuple[Decimal, int, int, str]


class Figures(NamedTuple):
    """In minor units."""

    subtotal: int
    discount: int
    shipping: int
    tax: int
    rounding: int
    total: int
    tax_by_rate: tuple[Row, ...]


class Order(NamedTuple):
    id: int
    currency: str
    country: str = ""
    region: str = ""
    prices_include_tax: bool = False
    tax_exempt: bool = False
    discount_percent: Decimal | None = None
    discount_amount: Decimal | None = None
    shipping_method: str = ""
    shipping_amount: Decimal | None = None
    shipping_tax_rate: Decimal | None = None
    shipping_tax_class: str = ""
    tax_date: date | None = None
    cash_rounding: Decimal | None = None


class Line(NamedTuple):
    order_id: int
    quantity: Decimal
    unit_price: Decimal
    discount: Decimal = Decimal(0)
    weight_grams: int = 0
    tax_class: str = "standard"
    tax_rate: Decimal | None = None
    taxes: Any = None
    discount_percent: Decimal | None = None
    discountable: bool = True


class TaxRate(NamedTuple):
    country: str
    region: str
    tax_class: str
    rate: Decimal
    name: str
    valid_from: date | None


class Tables:
    def __init__(self, taxes: Iterable[TaxRate], tariffs: Iterable[tuple[Any, ...]] = ()) -> None:
        self._taxes = list(taxes)
        self._tariffs = {(row[0].lower(), *row[1:3]): row[3:] for row in tariffs}
        self._by_class = cache(self._look_up)

    @classmethod
    def of(cls, stack: Stack) -> "Tables":
        taxes = select(stack, ", ".join(TaxRate._fields), "orders_taxrate")
        tariffs = "method, currency, country, amount, per_kg, free_from, tax_class"
        return cls(map(TaxRate._make, taxes), select(stack, tariffs, "orders_shippingrate"))

    def taxes(self, order: Order, tax_class: str, rate: Decimal | None, own: Any = None) -> Taxes:
        if order.tax_exempt and not order.prices_include_tax:
            return ((Decimal(0), ""),)
        if own:
            listed = json.loads(own) if isinstance(own, str) else own
            return tuple(sorted((Decimal(tax["rate"]), tax["name"]) for tax in listed))
        if rate is not None:
            return ((Decimal(rate), ""),)
        return self._by_class(order.country, order.region, tax_class.lower(), order.tax_date)

    def tariff(self, order: Order) -> tuple[Any, ...]:
        method = order.shipping_method.lower(), order.currency
        return self._tariffs.get((*method, order.country)) or self._tariffs[(*method, "")]

    def _look_up(self, country: str, region: str, tax_class: str, day: date | None) -> Taxes:
        # As text, which is how SQLite gives a date.
        latest_first = sorted(self._taxes, key=lambda x: str(x.valid_from or ""), reverse=True)
        found: dict[str, tuple[Decimal, str]] = {}
        for place in (country, region), (country, ""), ("", ""):
            if place == ("", "") and found:
                break
            for x in latest_first:
                has_begun = str(x.valid_from or "") <= str(day or datetime.now(UTC).date())
                if has_begun and (x.country, x.region, x.tax_class.lower()) == (*place, tax_class):
                    found.setdefault(x.name.lower(), (Decimal(x.rate), x.name))
        if not found:
            raise LookupError(f"No rate for {tax_class} in {country}.")
        return tuple(sorted(found.values()))


def expected_totals(stack: Stack, ids: range | None = None) -> dict[int, Figures]:
    """Price the orders as they stand. A missing rate or weight raises."""
    if ids is None:
        ids = range(1, stack.sql("SELECT coalesce(max(id), 0) + 1 FROM orders_order")[0][0])
    tables, expected = Tables.of(stack), {}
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
    charged: dict[Taxes, int] = defaultdict(int)
    goods: dict[Taxes, list[int]] = defaultdict(list)
    for line in lines:
        taxes = tables.taxes(order, line.tax_class, line.tax_rate, line.taxes)
        amount = _amount(line, unit)
        charged[taxes] += amount
        if line.discountable:
            goods[taxes].append(amount)
    subtotal = sum(charged.values())

    discounts = _discounts(order, {taxes: sum(amounts) for taxes, amounts in goods.items()}, unit)
    discount = sum(discounts.values())
    for taxes, part in discounts.items():
        charged[taxes] -= part

    shipping, tax_class = _shipping(order, lines, tables, subtotal - discount, unit)
    tax_class = order.shipping_tax_class or tax_class
    if shipping and (tax_class or order.shipping_tax_rate is not None or not goods):
        charged[tables.taxes(order, tax_class or "standard", order.shipping_tax_rate)] += shipping
    elif shipping:
        sold = {taxes: sum(x for x in amounts if x > 0) for taxes, amounts in goods.items()}
        returned = {taxes: sold[taxes] - sum(amounts) for taxes, amounts in goods.items()}
        choices = [sold, returned] if shipping > 0 else [returned, sold]
        weights = next((x for x in choices if any(x.values())), dict.fromkeys(goods, 1))
        for taxes, part in _in_proportion(shipping, weights).items():
            charged[taxes] += part

    rows = _rows(charged, included=order.prices_include_tax)
    tax = sum(row[2] for row in rows)
    net = sum(charged.values()) - (tax if order.prices_include_tax else 0)
    if order.tax_exempt and rows:
        rows, tax = [(Decimal(0), net, 0, "")], 0
    step = int((order.cash_rounding or 0) * unit) or 1
    total = _rounded(Fraction(net + tax, step)) * step
    return Figures(subtotal, discount, shipping, tax, total - net - tax, total, tuple(rows))


def _rounded(exact: Fraction) -> int:
    nearest = int(abs(exact) + Fraction(1, 2))
    return nearest if exact >= 0 else -nearest


def _amount(line: Line, unit: int) -> int:
    gross = int(Decimal(line.quantity * line.unit_price * unit).to_integral(ROUND_HALF_UP))
    off = int(line.discount * unit)
    if line.discount_percent:
        off = _rounded(abs(gross) * Fraction(line.discount_percent) / 100)
    return gross - off if gross > 0 else gross + off


def _highest_first(groups: Iterable[Taxes]) -> list[Taxes]:
    return sorted(groups, key=lambda taxes: (sum(rate for rate, _ in taxes), taxes), reverse=True)


def _in_proportion(amount: int, weights: Mapping[Taxes, int]) -> dict[Taxes, int]:
    whole = sum(weights.values())
    exact = {taxes: Fraction(abs(amount) * weights[taxes], whole) for taxes in weights}
    shares = {taxes: part // 1 for taxes, part in exact.items()}
    neediest = sorted(_highest_first(weights), key=lambda taxes: -(exact[taxes] % 1))
    for taxes in neediest[: abs(amount) - sum(shares.values())]:
        shares[taxes] += 1
    return {taxes: part if amount > 0 else -part for taxes, part in shares.items()}


def _discounts(order: Order, goods: Mapping[Taxes, int], unit: int) -> dict[Taxes, int]:
    whole = sum(goods.values())
    if not order.discount_percent:
        discount = min(int((order.discount_amount or 0) * unit), abs(whole))
        discount *= -1 if whole < 0 else 1
    else:
        fraction = Fraction(order.discount_percent) / 100
        discount = _rounded(whole * fraction)
        if min(goods.values(), default=0) < 0 < max(goods.values()):
            shares = {taxes: _rounded(goods[taxes] * fraction) for taxes in _highest_first(goods)}
            while gap := discount - sum(shares.values()):
                neediest = max(shares, key=lambda x: gap * (goods[x] * fraction - shares[x]))
                shares[neediest] += 1 if gap > 0 else -1
            return shares
    alike = {taxes: amount for taxes, amount in goods.items() if amount * whole > 0}
    return _in_proportion(discount, alike)


def _rows(charged: Mapping[Taxes, int], *, included: bool) -> list[Row]:
    taxable: dict[tuple[Decimal, str], int] = defaultdict(int)
    exact: dict[tuple[Decimal, str], Fraction] = defaultdict(Fraction)
    for taxes, amount in charged.items():
        whole = 100 + (sum(Fraction(rate) for rate, _ in taxes) if included else 0)
        parts = {tax: amount * Fraction(tax[0]) / whole for tax in taxes}
        for tax, part in parts.items():
            exact[tax] += _rounded(part) if included else part
            taxable[tax] += amount - sum(map(_rounded, parts.values())) if included else amount
    return [(tax[0], taxable[tax], _rounded(exact[tax]), tax[1]) for tax in sorted(exact)]


def _shipping(
    order: Order, lines: list[Line], tables: Tables, goods: int, unit: int
) -> tuple[int, str]:
    if order.shipping_amount is not None or not order.shipping_method:
        return int((order.shipping_amount or 0) * unit), ""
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
    columns = (
        "order_id, subtotal, discount, shipping, tax, rounding, total, CAST(tax_by_rate AS text)"
    )
    query = f"SELECT {columns} FROM {table} WHERE order_id {between(ids)} {rest}"
    for order_id, *amounts, by_rate in stack.sql(query):
        yield order_id, Figures._make((*amounts, as_rows(json.loads(by_rate or "[]"))))


def as_rows(stored: Iterable[Mapping[str, Any]]) -> tuple[Row, ...]:
    return tuple((Decimal(x["rate"]), x["taxable"], x["tax"], x.get("name", "")) for x in stored)


def _compare(what: str, expected: Mapping[int, Figures], found: Mapping[int, Figures]) -> list[str]:
    return [
        f"Order {order_id}: expected {figures}, but its {what}: {found.get(order_id)}."
        for order_id, figures in expected.items()
        if found.get(order_id) != figures
    ]

"""Reads orders, lines and rates as pricing's inputs, in a fixed number of statements."""

from collections.abc import Collection, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from orders.models import Line, Order, PricingSettings, ShippingRate, TaxRate, Totals
from orders.pricing.money import AMOUNT_PLACES, PERCENT_PLACES, PRICE_PLACES, QUANTITY_PLACES
from orders.pricing.rates import PricedBy, Rates, TableRate, Tariff
from orders.pricing.values import OrderInput, line_terms
from orders.totals.dated_rates import today
from recalc.sql import Statement, among, as_json, fixed_point, table_of

# Bounds a batch's memory. The orders beyond it are loaded in further rounds.
MAX_LINES_AT_ONCE = 50_000

Pricable = tuple[OrderInput, Rates]


def load_orders(ids: Sequence[int], *, with_memos: bool = False) -> dict[int, Pricable]:
    """Load as many of the orders as fit the cap on lines, from the lowest id up."""
    lines = _lines(ids=as_json(ids), limit=MAX_LINES_AT_ONCE)
    if len(lines) == MAX_LINES_AT_ONCE:
        cut_short = lines[-1][0]
        ids = [order_id for order_id in ids if order_id < cut_short]
        if not ids:
            ids = [cut_short]
            lines = _lines(ids=as_json(ids), limit=2**62)
    listed, lines = as_json(ids), _with_terms(lines)
    lines_of: dict[int, Any] = {key: list(rows) for key, rows in groupby(lines, itemgetter(0))}
    orders = {row[0]: OrderInput(lines_of.get(row[0], ()), *row[1:]) for row in _orders(ids=listed)}
    if with_memos:
        for order_id, memo in _memos(ids=listed):
            orders[order_id] = orders[order_id]._replace(memo=memo)
    rates = load_rates(orders.values())
    return {order_id: (order, rates) for order_id, order in orders.items()}


def load_rates(orders: Collection[OrderInput]) -> Rates:
    countries = as_json({order.country for order in orders} | {""})
    rows = _settings_and_tax_rates(countries=countries)
    tax = (TableRate._make(rate) for _, _, *rate in rows if rate[0] is not None)
    provider, rounding, *_ = rows[0]
    by_method = any(order.shipping_method for order in orders)
    shipping = map(Tariff._make, _shipping_rates(countries=countries) if by_method else ())
    return Rates(tax, shipping, today(), PricedBy(provider, rounding) if provider else None)


def _with_terms(lines: list[Any]) -> list[Any]:
    """Replace the id with which a line that has terms ends."""
    ids = list(filter(None, map(itemgetter(-1), lines)))
    if not ids:
        return lines
    terms = {line_id: line_terms(*row) for line_id, *row in _terms(ids=as_json(ids))}
    return [(*line[:-1], terms[line[-1]]) if line[-1] else line for line in lines]


@Statement
def _lines() -> sa.ClauseElement:
    line = table_of(Line).c
    # One column and not three, as few lines have any of them.
    has_terms = sa.or_(
        line.discount_percent.is_not(None), ~line.discountable, line.taxes.is_not(None)
    )
    return (
        sa.select(
            line.order_id,
            fixed_point(line.quantity, QUANTITY_PLACES),
            fixed_point(line.unit_price, PRICE_PLACES),
            fixed_point(line.discount, AMOUNT_PLACES),
            line.weight_grams,
            line.tax_class,
            fixed_point(line.tax_rate, PERCENT_PLACES),
            sa.case((has_terms, line.id)),
        )
        .where(among(line.order_id, "ids"))
        .order_by(line.order_id)
        .limit(sa.bindparam("limit"))
    )


@Statement
def _terms() -> sa.ClauseElement:
    line = table_of(Line).c
    percent = fixed_point(line.discount_percent, PERCENT_PLACES)
    return sa.select(line.id, percent, line.discountable, line.taxes).where(among(line.id, "ids"))


@Statement
def _orders() -> sa.ClauseElement:
    order = table_of(Order).c
    return sa.select(
        order.id,
        order.currency,
        order.country,
        order.region,
        order.postal_code,
        order.prices_include_tax,
        order.tax_exempt,
        fixed_point(order.discount_percent, PERCENT_PLACES),
        fixed_point(order.discount_amount, AMOUNT_PLACES),
        order.shipping_method,
        fixed_point(order.shipping_amount, AMOUNT_PLACES),
        fixed_point(order.shipping_tax_rate, PERCENT_PLACES),
        order.shipping_tax_class,
        order.tax_date,
        fixed_point(order.cash_rounding, AMOUNT_PLACES),
        order.street,
        order.city,
        order.stated_tax,
    ).where(among(order.id, "ids"))


@Statement
def _memos() -> sa.ClauseElement:
    totals = table_of(Totals).c
    return sa.select(totals.order_id, totals.memo).where(among(totals.order_id, "ids"))


@Statement
def _settings_and_tax_rates() -> sa.ClauseElement:
    """Together, which spares each batch a round trip. There is a row even if both are missing."""
    settings, rates = table_of(PricingSettings), table_of(TaxRate)
    recorded, rate = settings.c, rates.c
    one_row = sa.select(sa.literal_column("1")).subquery()
    return sa.select(
        recorded.provider,
        recorded.tax_rounding,
        rate.country,
        rate.region,
        rate.tax_class,
        fixed_point(rate.rate, PERCENT_PLACES),
        rate.name,
        rate.valid_from,
    ).select_from(
        one_row.outerjoin(settings, sa.true()).outerjoin(rates, among(rate.country, "countries"))
    )


@Statement
def _shipping_rates() -> sa.ClauseElement:
    rate = table_of(ShippingRate).c
    amounts = (fixed_point(rate[name], AMOUNT_PLACES) for name in ("amount", "per_kg", "free_from"))
    return sa.select(rate.method, rate.currency, rate.country, *amounts, rate.tax_class).where(
        among(rate.country, "countries")
    )

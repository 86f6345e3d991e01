"""Fills a stack's database with seeded orders, in a few set-based statements.

    ids = populate(stack, 100_000)                           # stale, in the bulk lane
    ids = populate(stack, 1000, lines=REAL, settled=True)    # appended, with current totals

Tax comes from the rate tables, at two rates in each of four countries. A quarter of the orders
have a discount, and half ship by a method that is free above a threshold. The same arguments
give the same orders on both databases. Call it while nothing else writes orders.
"""

import math
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Final, Literal

from recalc.states import Lane
from tests.support.stack import Stack

REAL: Final = "real"
Shape = int | Literal["real"]

# Lines per order in the UCI Online Retail set, which a log-normal curve fits.
MEDIAN_LINES, P99_LINES, MOST_LINES = 10, 192, 1114
_Z99 = 2.326

# The standard and the reduced rate.
TAX_RATES = {"DE": (19, 7), "FR": (20, 10), "NL": (21, 9), "IE": (23, 13)}
SHIPPING_CENTS, FREE_FROM_CENTS = 490, 200_000
MAX_QUANTITY = 12
_CHUNK_ORDERS = 25_000
_PRIME = 2**31 - 1


def populate(
    stack: Stack, orders: int, *, lines: Shape = 10, settled: bool = False, seed: int = 0
) -> range:
    """Add open orders, and return their ids."""
    first = stack.sql("SELECT coalesce(max(id), 0) + 1 FROM orders_order")[0][0]
    ids, sizes = range(first, first + orders), line_counts(orders, lines, seed)
    _add_rates(stack)

    def fill(start: int) -> None:
        chunk = slice(start, start + _CHUNK_ORDERS)
        _insert_orders(stack, ids[chunk], seed)
        _insert_lines(stack, ids[chunk], sizes[chunk], seed)
        insert_totals(stack, ids[chunk], settled=settled)

    with ThreadPoolExecutor(2 if stack.postgres else 1) as pool:
        list(pool.map(fill, range(0, orders, _CHUNK_ORDERS)))
    if stack.postgres:
        stack.sql(f"SELECT setval(pg_get_serial_sequence('orders_order', 'id'), {ids.stop})")
        stack.sql("VACUUM ANALYZE")
        stack.sql("CHECKPOINT")
    return ids


def line_counts(orders: int, lines: Shape, seed: int = 0) -> list[int]:
    if lines != REAL:
        return [lines] * orders
    draw = random.Random(seed).lognormvariate
    mu, sigma = math.log(MEDIAN_LINES), math.log(P99_LINES / MEDIAN_LINES) / _Z99
    return [min(MOST_LINES, max(1, round(draw(mu, sigma)))) for _ in range(orders)]


def first_lines(stack: Stack, ids: range) -> dict[int, int]:
    """Each order's first line, for edits to aim at."""
    query = f"SELECT order_id, min(id) FROM orders_line WHERE order_id {between(ids)}"
    return dict(stack.sql(f"{query} GROUP BY order_id ORDER BY order_id"))


def insert_totals(stack: Stack, ids: range, *, settled: bool) -> None:
    """Give orders that have no totals row one: current, or never computed and due now."""
    values = {
        "order_id": "id",
        "generation": "1",
        **dict.fromkeys(("settled_generation", "changed_generation"), str(int(settled))),
        **dict.fromkeys(("parked_generation", "stale_since_ms", "not_before_ms"), "0"),
        **dict.fromkeys(("attempts", "crashes"), "0"),
        **dict.fromkeys(("error", "error_code", "currency"), "''"),
        "frozen": "false",
        "lane": str(Lane.BULK.value),
    }
    source = f"orders_order WHERE id {between(ids)}"
    if settled:
        values |= _figures("jsonb" if stack.postgres else "text")
        source = _priced(ids)
    _insert(stack, "orders_totals", values, f"{source} ORDER BY id")


def between(ids: range) -> str:
    return f"BETWEEN {ids.start} AND {ids.stop - 1}"


def _add_rates(stack: Stack) -> None:
    rows = ", ".join(
        f"('{country}', '', '{tax_class}', {rate})"
        for country, rates in TAX_RATES.items()
        for tax_class, rate in zip(("standard", "reduced"), rates, strict=True)
    )
    stack.sql(
        "INSERT INTO orders_taxrate (country, region, tax_class, rate) "
        f"VALUES {rows} ON CONFLICT DO NOTHING"
    )
    stack.sql(
        "INSERT INTO orders_shippingrate "
        "(method, currency, country, tax_class, amount, per_kg, free_from) VALUES "
        f"('post', 'EUR', '', 'standard', {SHIPPING_CENTS / 100}, 0, {FREE_FROM_CENTS / 100}) "
        "ON CONFLICT DO NOTHING"
    )


def _insert_orders(stack: Stack, ids: range, seed: int) -> None:
    countries = " ".join(f"WHEN {i} THEN '{code}'" for i, code in enumerate(TAX_RATES))
    values = {
        "id": "id",
        "reference": "'B-' || id",
        "customer": "'Customer ' || (dice % 5000)",
        "currency": "'EUR'",
        "country": f"CASE dice / 7 % {len(TAX_RATES)} {countries} END",
        **dict.fromkeys(("region", "postal_code"), "''"),
        **dict.fromkeys(("prices_include_tax", "tax_exempt"), "false"),
        "discount_percent": "CASE WHEN dice / 101 % 4 = 0 THEN 1 + dice % 15 END",
        "shipping_method": "CASE WHEN dice / 1009 % 2 = 0 THEN 'post' ELSE '' END",
    }
    rows = f"SELECT id, {_dice('id', seed)} AS dice FROM {_listed(stack, ids, [0] * len(ids))}"
    _insert(stack, "orders_order", values, f"({rows}) AS drawn")


def _insert_lines(stack: Stack, ids: range, sizes: list[int], seed: int) -> None:
    values = {
        "order_id": "id",
        "sku": "'SKU-' || (dice % 4000)",
        "description": "'Article of the usual kind'",
        "quantity": f"1 + dice / 13 % {MAX_QUANTITY}",
        "unit_price": "(25 + dice / 157 % 5000) * 0.01",
        "discount": "0",
        "weight_grams": "50 + dice % 950",
        "tax_class": "CASE WHEN dice / 1009 % 4 = 0 THEN 'reduced' ELSE 'standard' END",
    }
    if stack.postgres:
        # OFFSET keeps the planner from computing the dice once for each column.
        positions, fence = "generate_series(0, size - 1) AS line(key)", "OFFSET 0"
    else:
        zeros = "'[' || replace(hex(zeroblob(size - 1)), '00', '0,') || '0]'"
        positions, fence = f"json_each({zeros}) AS line", ""
        values["unit_price"] = f"round({values['unit_price']}, 2)"
    dice = _dice("listed.id * 20011 + line.key", seed)
    rows = f"SELECT listed.id, {dice} AS dice FROM {_listed(stack, ids, sizes)}, {positions}"
    _insert(stack, "orders_line", values, f"({rows} {fence}) AS drawn")


def _listed(stack: Stack, ids: range, sizes: list[int]) -> str:
    """A table of `id` and `size`."""
    if stack.postgres:
        rows = f"unnest('{{{str(sizes)[1:-1]}}}'::int[]) WITH ORDINALITY AS sizes(value, number)"
        return f"(SELECT {ids.start - 1} + number AS id, value AS size FROM {rows}) AS listed"
    return f"(SELECT {ids.start} + key AS id, value AS size FROM json_each('{sizes}')) AS listed"


def _dice(number: str, seed: int) -> str:
    """A pseudo-random 31-bit integer, in arithmetic that both databases do alike."""
    mixed = f"((({number}) * 48271 + {seed * 7919 + 12345}) % {_PRIME})"
    return f"({mixed} * {mixed} % {_PRIME})"


def _priced(ids: range) -> str:
    """The orders with their taxable amounts in cents. It covers only what `populate` makes."""
    cents = "CAST(round(quantity * unit_price * 100) AS bigint)"
    rate = (
        "(SELECT CAST(rate AS integer) FROM orders_taxrate "
        "WHERE country = o.country AND region = '' AND tax_class = '{}')"
    )
    query = f"""
        SELECT o.id, o.shipping_method, subtotal, high_goods,
            coalesce(CAST(o.discount_percent AS integer), 0) AS percent,
            {rate.format("standard")} AS high_rate, {rate.format("reduced")} AS low_rate
        FROM orders_order AS o JOIN (
            SELECT order_id, CAST(sum({cents}) AS bigint) AS subtotal,
                CAST(sum(CASE tax_class WHEN 'standard' THEN {cents} ELSE 0 END) AS bigint)
                    AS high_goods
            FROM orders_line WHERE order_id {between(ids)} GROUP BY order_id
        ) AS sums ON order_id = o.id WHERE o.id {between(ids)}"""
    for step in _pricing_steps():
        query = f"SELECT *, {step} FROM ({query}) AS step"
    return f"({query}) AS priced"


def _pricing_steps() -> Iterator[str]:
    yield "(subtotal * percent + 50) / 100 AS discount"
    yield (
        f"CASE WHEN shipping_method <> '' AND subtotal - discount < {FREE_FROM_CENTS} "
        f"THEN {SHIPPING_CENTS} ELSE 0 END AS shipping"
    )
    # Between two rates, largest remainder is the same as rounding the higher one's share.
    yield "high_goods - (2 * discount * high_goods + subtotal) / (2 * subtotal) + shipping AS high"
    yield "subtotal - discount + shipping - high AS low"
    yield "(high * high_rate + 50) / 100 AS high_tax, (low * low_rate + 50) / 100 AS low_tax"


def _figures(json_type: str) -> dict[str, str]:
    low, high = (
        f"""'{{"rate":"' || {part}_rate || '","taxable":' || {part} """
        f"""|| ',"tax":' || {part}_tax || '}}'"""
        for part in ("low", "high")
    )
    rows = f"CASE WHEN low = 0 THEN {high} WHEN high = 0 THEN {low} ELSE {low} || ',' || {high} END"
    return {
        "currency": "'EUR'",
        **{name: name for name in ("subtotal", "discount", "shipping")},
        "tax": "low_tax + high_tax",
        "total": "low + high + low_tax + high_tax",
        "tax_by_rate": f"CAST('[' || {rows} || ']' AS {json_type})",
    }


def _insert(stack: Stack, table: str, values: dict[str, str], source: str) -> None:
    # A replica checks no foreign keys, which would take most of the time.
    hurry = "SET session_replication_role = replica; SET jit = off;" if stack.postgres else ""
    columns, expressions = ", ".join(values), ", ".join(values.values())
    stack.sql(f"{hurry} INSERT INTO {table} ({columns}) SELECT {expressions} FROM {source}")

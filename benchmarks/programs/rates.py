"""The rate tables, which the recipe and BullMQ read once per process and then keep in memory."""

from collections.abc import Iterable
from typing import Any

from orders.pricing.money import AMOUNT_PLACES, PERCENT_PLACES
from orders.pricing.rates import Rates, TableRate, Tariff


def fixed(column: str, places: int) -> str:
    """SQL for a decimal column as the integer that the pricing function takes."""
    return f"({column} * {10**places})::bigint"


_AMOUNTS = ", ".join(fixed(name, AMOUNT_PLACES) for name in ("amount", "per_kg", "free_from"))
QUERIES = (
    (
        f"SELECT country, region, tax_class, {fixed('rate', PERCENT_PLACES)}, name, valid_from "
        "FROM orders_taxrate"
    ),
    f"SELECT method, currency, country, {_AMOUNTS}, tax_class FROM orders_shippingrate",
)


def as_rates(tax_rows: Iterable[Any], shipping_rows: Iterable[Any]) -> Rates:
    return Rates(map(TableRate._make, tax_rows), map(Tariff._make, shipping_rows))

"""Tax from the rate tables, and the order's final figures."""

from functools import lru_cache
from typing import Any

from orders.pricing.basket import Basket, TaxKey, fill_basket
from orders.pricing.money import HUNDRED_PERCENT, PERCENT_PLACES, divide, format_fixed, share
from orders.pricing.rates import Rates
from orders.pricing.values import Figures, OrderInput, RateTax


def price(order: OrderInput, rates: Rates, *, round_per_line: bool = False) -> Figures:
    """Price an order. Raises `PricingError` when a rate or a weight is missing."""
    basket = fill_basket(order, rates)
    rows = tax_rows(order, rates, basket, round_per_line=round_per_line)
    if order.tax_exempt and rows:
        rows = [{"rate": "0", "taxable": sum(row["taxable"] for row in rows), "tax": 0}]
    return figures(order, basket, rows)


def tax_rows(
    order: OrderInput, rates: Rates, basket: Basket, *, round_per_line: bool
) -> list[RateTax]:
    rows: list[RateTax] = []
    for rate, amounts in _charges_by_rate(order, rates, basket, round_per_line):
        charged = sum(amounts)
        base = HUNDRED_PERCENT + rate if order.prices_include_tax else HUNDRED_PERCENT
        if round_per_line:
            tax = sum(divide(amount * rate, base) for amount in amounts)
        else:
            tax = divide(charged * rate, base)
        taxable = charged - tax if order.prices_include_tax else charged
        rows.append({"rate": format_rate(rate), "taxable": taxable, "tax": tax})
    return rows


def figures(order: OrderInput, basket: Basket, rows: list[RateTax], memo: Any = None) -> Figures:
    """Add up a basket whose charges, less discount, are all covered by `rows`."""
    taxable = tax = 0
    for row in rows:
        taxable += row["taxable"]
        tax += row["tax"]
    return {
        "currency": order.currency,
        "subtotal": basket.subtotal,
        "discount": basket.discount,
        "shipping": basket.shipping,
        "tax": tax,
        "total": taxable + tax,
        "tax_by_rate": rows,
        "memo": memo,
    }


@lru_cache(maxsize=1024)
def format_rate(rate: int) -> str:
    return format_fixed(rate, PERCENT_PLACES)


def _charges_by_rate(
    order: OrderInput, rates: Rates, basket: Basket, round_per_line: bool
) -> list[tuple[int, list[int]]]:
    """Group what the customer is charged, after discount, by rate. The lowest rate is first."""
    charges: dict[int, list[int]] = {}
    for key, amounts in basket.amounts.items():
        charges.setdefault(_rate(order, rates, key), []).extend(amounts)
    if basket.discount:
        highest_first = sorted(charges, reverse=True)
        parts = share(basket.discount, [sum(charges[rate]) for rate in highest_first])
        for rate, part in zip(highest_first, parts, strict=True):
            amounts = charges[rate]
            charges[rate] = _spread(part, amounts) if round_per_line else [sum(amounts) - part]
    if basket.shipping:
        shipping_rate = _rate(order, rates, basket.shipping_tax_key, for_shipping=True)
        charges.setdefault(shipping_rate, []).append(basket.shipping)
    return sorted(charges.items())


def _rate(order: OrderInput, rates: Rates, key: TaxKey, *, for_shipping: bool = False) -> int:
    if order.tax_exempt and not order.prices_include_tax:
        return 0
    return key if isinstance(key, int) else rates.tax_rate(order, key, for_shipping=for_shipping)


def _spread(discount: int, amounts: list[int]) -> list[int]:
    # Sorted, so that the order of the lines cannot decide a tie.
    amounts = sorted(amounts, reverse=sum(amounts) >= 0)
    return [amount - part for amount, part in zip(amounts, share(discount, amounts), strict=True)]

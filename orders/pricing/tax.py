"""Tax from the rate tables, and the order's final figures."""

from functools import lru_cache
from typing import Any

from orders.pricing.basket import Basket, fill_basket, minor_units
from orders.pricing.charges import Charges, charges_by_group
from orders.pricing.money import HUNDRED_PERCENT, PERCENT_PLACES, divide, format_fixed
from orders.pricing.rates import Rates
from orders.pricing.values import Figures, OrderInput, RateTax, Tax

# A tax, its taxable amount and its own.
Levy = tuple[Tax, int, int]


def price(order: OrderInput, rates: Rates, *, round_per_line: bool = False) -> Figures:
    """Price an order. Raises `PricingError` when a rate or a weight is missing."""
    basket = fill_basket(order, rates)
    rows = tax_rows(order, rates, basket, round_per_line=round_per_line)
    return figures(order, basket, exempted(order, basket, rows) if order.tax_exempt else rows)


def tax_rows(
    order: OrderInput, rates: Rates, basket: Basket, *, round_per_line: bool
) -> list[RateTax]:
    """One row for each name and rate, the lowest rate first."""
    charges = charges_by_group(order, rates, basket, per_line=round_per_line)
    levy = _included if order.prices_include_tax else _added
    rows: list[RateTax] = []
    for (rate, name), taxable, tax in levy(charges, round_per_line):
        row: RateTax = {"rate": format_rate(rate), "taxable": taxable, "tax": tax}
        if name:
            row["name"] = name
        rows.append(row)
    return rows


def exempted(order: OrderInput, basket: Basket, rows: list[RateTax]) -> list[RateTax]:
    """Replace the rows that anyone else would pay with one that has no tax."""
    included = sum(row["tax"] for row in rows) if order.prices_include_tax else 0
    return [{"rate": "0", "taxable": basket.charged - included, "tax": 0}] if rows else []


def figures(order: OrderInput, basket: Basket, rows: list[RateTax], memo: Any = None) -> Figures:
    """Add up a basket and its taxes, and round the total for cash."""
    tax = 0
    for row in rows:
        tax += row["tax"]
    # Not from the taxable amounts, which overlap where two taxes share a base.
    if not order.prices_include_tax:
        total = basket.charged + tax
    elif order.tax_exempt:
        total = sum(row["taxable"] for row in rows) + tax
    else:
        total = basket.charged
    rounding = 0
    if order.cash_rounding:
        step = minor_units(order.cash_rounding, order.currency, "cash_rounding")
        rounding = divide(total, step) * step - total
    return {
        "currency": order.currency,
        "subtotal": basket.subtotal,
        "discount": basket.discount,
        "shipping": basket.shipping,
        "tax": tax,
        "rounding": rounding,
        "total": total + rounding,
        "tax_by_rate": rows,
        "memo": memo,
    }


@lru_cache(maxsize=1024)
def format_rate(rate: int) -> str:
    return format_fixed(rate, PERCENT_PLACES)


def _added(charges: Charges, per_line: bool) -> list[Levy]:
    """A tax that is in several groups is still rounded once."""
    bases: dict[Tax, list[int]] = {}
    for (_, taxes), amounts in charges.items():
        for tax in taxes:
            bases[tax] = bases[tax] + amounts if tax in bases else amounts
    levied = []
    for tax in sorted(bases):
        taxable = sum(amounts := bases[tax])
        if per_line:
            levied.append((tax, taxable, _part(amounts, tax.rate, HUNDRED_PERCENT, per_line)))
        else:
            levied.append((tax, taxable, divide(taxable * tax.rate, HUNDRED_PERCENT)))
    return levied


def _included(charges: Charges, per_line: bool) -> list[Levy]:
    levied: dict[Tax, tuple[int, int]] = {}
    for group, amounts in charges.items():
        whole = HUNDRED_PERCENT + group.rate
        parts = [_part(amounts, tax.rate, whole, per_line) for tax in group.taxes]
        net = sum(amounts) - sum(parts)
        for tax, part in zip(group.taxes, parts, strict=True):
            taxable, so_far = levied.get(tax, (0, 0))
            levied[tax] = taxable + net, so_far + part
    return [(tax, *levied[tax]) for tax in sorted(levied)]


def _part(amounts: list[int], rate: int, whole: int, per_line: bool) -> int:
    if per_line:
        return sum(divide(amount * rate, whole) for amount in amounts)
    return divide(sum(amounts) * rate, whole)

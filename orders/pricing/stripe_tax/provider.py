"""Prices an order with tax from Stripe, which bills each call, so none is made without need."""

import json
import time
from collections.abc import Callable, Mapping
from decimal import Decimal
from hashlib import sha256
from typing import Any

from orders.pricing import tax
from orders.pricing.basket import Basket, fill_basket
from orders.pricing.money import share
from orders.pricing.provider import Provider
from orders.pricing.rates import Rates
from orders.pricing.stripe_tax.questions import (
    Item,
    from_stripe_units,
    items_of,
    questions,
    tax_code,
)
from orders.pricing.values import Figures, OrderInput, RateTax

Ask = Callable[[dict[str, Any]], list[RateTax]]


class StripeProvider(Provider):
    """The memo maps the fingerprint of each request to when it was made, and its answer."""

    remote = True
    batch_size = 50

    def __init__(
        self,
        ask: Ask,
        *,
        account: str,
        tax_codes: Mapping[str, str],
        reuse_s: int,
        round_per_line: bool = False,
    ) -> None:
        self._ask = ask
        self._account = account
        self._tax_codes = tax_codes
        self._reuse_s = reuse_s
        self._round_per_line = round_per_line

    def price(self, order: OrderInput, rates: Rates) -> Figures:
        if order.tax_exempt and not order.prices_include_tax:
            return tax.price(order, rates)
        basket = fill_basket(order, rates)
        own, rest = _split(basket)
        shipping = None
        if rest.shipping:
            shipping = Item(tax_code(str(rest.shipping_tax_key), self._tax_codes), rest.shipping, 0)

        rows = tax.tax_rows(order, rates, own, round_per_line=self._round_per_line)
        memo: dict[str, Any] = {}
        items = items_of(order, rest.discount, self._tax_codes)
        for request, sign in questions(order, items, shipping):
            for row in self._answer(request, order.memo, memo):
                taxable, amount = (
                    sign * from_stripe_units(units, order.currency)
                    for units in (row["taxable"], row["tax"])
                )
                rows.append({**row, "taxable": taxable, "tax": amount})

        # Not from the rows' taxable amounts, which overlap where two taxes share a base.
        net = basket.subtotal - basket.discount + basket.shipping
        if order.prices_include_tax:
            net -= sum(row["tax"] for row in rows)
        if order.tax_exempt and rows:
            rows = [{"rate": "0", "taxable": net, "tax": 0}]
        figures = tax.figures(order, basket, _merged(rows), memo or None)
        figures["total"] = net + figures["tax"]
        return figures

    def _answer(self, request: dict[str, Any], old: Any, memo: dict[str, Any]) -> list[RateTax]:
        # Another account, such as the live one after the test one, has other registrations.
        fingerprint = sha256(json.dumps([self._account, request]).encode()).hexdigest()[:32]
        now = int(time.time())
        known = old.get(fingerprint) if isinstance(old, dict) else None
        if not known or now - known["at"] >= self._reuse_s:
            known = {"at": now, "rows": self._ask(request)}
        memo[fingerprint] = known
        rows: list[RateTax] = known["rows"]
        return rows


def _split(basket: Basket) -> tuple[Basket, Basket]:
    """The charges that have a rate of their own, and those that Stripe must rate."""
    sides = [
        {key: amounts for key, amounts in basket.amounts.items() if isinstance(key, kind)}
        for kind in (int, str)
    ]
    subtotals = [sum(map(sum, side.values())) for side in sides]
    discounts = share(basket.discount, subtotals)
    key, shipping = basket.shipping_tax_key, basket.shipping
    own_shipping = shipping if isinstance(key, int) else 0
    return (
        Basket(sides[0], subtotals[0], discounts[0], own_shipping, key),
        Basket(sides[1], subtotals[1], discounts[1], shipping - own_shipping, key),
    )


def _merged(rows: list[RateTax]) -> list[RateTax]:
    """One row for each rate and reason, the lowest rate first."""
    merged: dict[tuple[Decimal, str], RateTax] = {}
    for row in rows:
        key = Decimal(row["rate"]), row.get("reason", "")
        total = merged.setdefault(key, {**row, "taxable": 0, "tax": 0})
        total["taxable"] += row["taxable"]
        total["tax"] += row["tax"]
    return [merged[key] for key in sorted(merged)]

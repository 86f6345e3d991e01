"""Prices an order with tax from Stripe, which bills each call, so none is made without need."""

import json
import time
from collections.abc import Callable, Mapping
from decimal import Decimal
from hashlib import sha256
from itertools import chain
from typing import Any

from orders.pricing import tax
from orders.pricing.basket import Amounts, Basket, fill_basket
from orders.pricing.charges import share_discount, share_shipping
from orders.pricing.provider import Provider
from orders.pricing.rates import Rates
from orders.pricing.stripe_tax.questions import (
    Item,
    from_stripe_units,
    items_of,
    questions,
    tax_code,
)
from orders.pricing.values import STANDARD_TAX_CLASS, Figures, OrderInput, RateTax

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
        own, rest = _split(order, basket)
        shipping = None
        if rest.shipping:
            shipping = Item(self._shipping_code(rest), rest.shipping, 0)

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

        rows = tax.exempted(order, basket, rows) if order.tax_exempt else _merged(rows)
        return tax.figures(order, basket, rows, memo or None)

    def _shipping_code(self, basket: Basket) -> str:
        tax_class = basket.shipping_tax_key
        if tax_class is None:
            if {str(key).lower() for key in basket.discountable} != {STANDARD_TAX_CLASS}:
                # The account's code for shipping, which Stripe taxes by each place's own rule.
                return ""
            tax_class = STANDARD_TAX_CLASS
        return tax_code(str(tax_class), self._tax_codes)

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


def _split(order: OrderInput, basket: Basket) -> tuple[Basket, Basket]:
    """The charges that have rates of their own, and those that Stripe must rate."""
    goods, others = _sides(basket.discountable), _sides(basket.undiscountable)
    sums = [sum(map(sum, side.values())) for side in goods]
    discounts = share_discount(basket.discount, sums, order.discount_percent)
    key = basket.shipping_tax_key
    shipping = {int(isinstance(key, str)): basket.shipping}
    if key is None:
        lines = {index: [*chain(*side.values())] for index, side in enumerate(goods) if side}
        shipping = share_shipping(basket.shipping, lines)
    own, rest = (
        Basket(
            goods[side],
            others[side],
            sums[side] + sum(map(sum, others[side].values())),
            discounts[side],
            shipping.get(side, 0),
            key,
        )
        for side in (0, 1)
    )
    return own, rest


def _sides(amounts: Amounts) -> list[Amounts]:
    return [
        {key: values for key, values in amounts.items() if isinstance(key, str) == by_class}
        for by_class in (False, True)
    ]


def _merged(rows: list[RateTax]) -> list[RateTax]:
    """One row for each rate, name and reason, the lowest rate first."""
    merged: dict[tuple[Decimal, str, str], RateTax] = {}
    for row in rows:
        key = Decimal(row["rate"]), row.get("name", ""), row.get("reason", "")
        total = merged.setdefault(key, {**row, "taxable": 0, "tax": 0})
        total["taxable"] += row["taxable"]
        total["tax"] += row["tax"]
    return [merged[key] for key in sorted(merged)]

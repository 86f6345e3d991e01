"""Divides what the customer is charged, after discount and with shipping, among tax groups."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from orders.pricing.basket import Basket, TaxKey
from orders.pricing.money import HUNDRED_PERCENT, divide, share
from orders.pricing.rates import Rates
from orders.pricing.values import OrderInput, Tax, TaxGroup

Key = TypeVar("Key", bound=Hashable)
Charges = dict[TaxGroup, list[int]]


def charges_by_group(order: OrderInput, rates: Rates, basket: Basket, *, per_line: bool) -> Charges:
    """With `per_line` each line keeps an amount of its own. Otherwise only the sums count."""
    goods: Charges = {}
    for key, amounts in basket.discountable.items():
        group = _group(order, rates, key)
        goods[group] = goods[group] + amounts if group in goods else amounts
    charges, percent = goods, order.discount_percent
    discounts = percent or basket.discount
    if discounts or (basket.shipping and basket.shipping_tax_key is None):
        # A copy that stays as it is, in which a tied cent goes to the higher rate.
        goods = dict(sorted(goods.items(), reverse=True))

    if discounts:
        parts = share_discount(basket.discount, list(map(sum, goods.values())), percent)
        for (group, amounts), part in zip(goods.items(), parts, strict=True):
            charges[group] = _spread(part, amounts, percent) if per_line else [sum(amounts) - part]
    for key, amounts in basket.undiscountable.items():
        group = _group(order, rates, key)
        charges[group] = charges.get(group, []) + amounts

    if basket.shipping:
        if basket.shipping_tax_key is None:
            shipping = share_shipping(basket.shipping, goods)
        else:
            group = _group(order, rates, basket.shipping_tax_key, for_shipping=True)
            shipping = {group: basket.shipping}
        for group, part in shipping.items():
            charges[group] = [*charges.get(group, ()), part]
    return charges


def share_discount(discount: int, amounts: Sequence[int], percent: int | None) -> list[int]:
    """Each amount's part of the order's discount. Ties go to the earlier amount."""
    if not amounts or min(amounts) >= 0 or max(amounts) <= 0:
        return share(discount, amounts)
    # Sales and returns may all but cancel out, so their sum is no measure of a share.
    if not percent:
        return share(discount, [amount if amount * discount > 0 else 0 for amount in amounts])
    parts = [divide(amount * percent, HUNDRED_PERCENT) for amount in amounts]
    gap = discount - sum(parts)
    step = 1 if gap > 0 else -1
    furthest_first = sorted(
        (index for index, amount in enumerate(amounts) if amount),
        key=lambda index: step * (parts[index] * HUNDRED_PERCENT - amounts[index] * percent),
    )
    for turn in range(abs(gap)):
        parts[furthest_first[turn % len(furthest_first)]] += step
    return parts


def share_shipping(shipping: int, goods: Mapping[Key, list[int]]) -> dict[Key, int]:
    """A charge follows what is sold and a refund what is returned, or else what there is."""
    if len(goods) == 1:
        return dict.fromkeys(goods, shipping)
    sign = 1 if shipping > 0 else -1
    for side in sign, -sign:
        weights = [side * sum([a for a in amounts if a * side > 0]) for amounts in goods.values()]
        if any(weights):
            break
    else:
        weights = [1] * len(goods)
    parts = share(abs(shipping), weights)
    return {key: sign * part for key, part in zip(goods, parts, strict=True)}


def _spread(discount: int, amounts: list[int], percent: int | None) -> list[int]:
    # Sorted, so that neither the order of the lines nor the sign of a refund decides a tie.
    amounts = sorted(amounts, key=lambda amount: (abs(amount), amount * discount), reverse=True)
    parts = share_discount(discount, amounts, percent)
    return [amount - part for amount, part in zip(amounts, parts, strict=True)]


def _group(order: OrderInput, rates: Rates, key: TaxKey, *, for_shipping: bool = False) -> TaxGroup:
    if order.tax_exempt and not order.prices_include_tax:
        return _single(0)
    if isinstance(key, str):
        return rates.taxes(order, key, for_shipping=for_shipping)
    return _single(key) if isinstance(key, int) else key


@lru_cache(maxsize=1024)
def _single(rate: int) -> TaxGroup:
    return TaxGroup.of([Tax(rate)])

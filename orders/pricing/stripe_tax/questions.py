"""Words an order's charges as requests that Stripe accepts: few lines, and none negative."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, time
from fractions import Fraction
from typing import Any, NamedTuple

from orders.pricing.basket import line_amount
from orders.pricing.charges import share_discount
from orders.pricing.errors import PricingError
from orders.pricing.money import CURRENCY_PLACES, QUANTITY_PLACES, divide
from orders.pricing.values import STANDARD_TAX_CLASS, LineTerms, OrderInput

MAX_LINES = 100
# Where Stripe's smallest unit is not ISO 4217's.
STRIPE_PLACES = {"ISK": 2, "UGX": 2, "MGA": 0}


class Item(NamedTuple):
    # "" leaves the choice to the account's default.
    code: str
    amount: int
    quantity: int


class Question(NamedTuple):
    request: dict[str, Any]
    # -1 for returns, which are asked about as the sales that they undo.
    sign: int


def tax_code(tax_class: str, codes: Mapping[str, str]) -> str:
    spellings = [name for name in codes if name.lower() == tax_class.lower()]
    if spellings:
        return codes[tax_class if tax_class in codes else max(spellings)]
    if tax_class.lower() == STANDARD_TAX_CLASS:
        return ""
    raise PricingError(
        f'No Stripe tax code for class "{tax_class}". Add it to ORDERS_STRIPE_TAX_CODES and '
        "retry, or enter a tax rate on the order itself.",
        "missing_tax_code",
        tax_class=tax_class,
    )


def items_of(order: OrderInput, discount: int, codes: Mapping[str, str]) -> list[Item]:
    """The lines with no rate of their own, less their part of the order's discount.

    Only lines of one code and one price are merged, since some places tax by the price of a piece.
    """
    groups: dict[tuple[str, Fraction, bool], list[Item]] = {}
    for _, quantity, unit_price, line_discount, _, tax_class, tax_rate, terms in order.lines:
        percent_off, discountable, taxes = terms or LineTerms()
        amount = line_amount(quantity, unit_price, line_discount, order.currency, percent_off)
        if tax_rate is None and taxes is None and amount:
            item = Item(tax_code(tax_class, codes), amount, quantity)
            key = item.code, Fraction(amount, quantity), discountable
            groups.setdefault(key, []).append(item)
    keys = sorted(groups)
    items = [_merged(groups[key]) for key in keys]
    weights = [item.amount * takes_part for item, (*_, takes_part) in zip(items, keys, strict=True)]
    parts = share_discount(discount, weights, order.discount_percent)
    return [
        Item(item.code, item.amount - part, abs(item.quantity))
        for item, part in zip(items, parts, strict=True)
    ]


def questions(order: OrderInput, items: list[Item], shipping: Item | None) -> Iterator[Question]:
    for sign in 1, -1:
        lines = [item._replace(amount=abs(item.amount)) for item in items if item.amount * sign > 0]
        if shipping and shipping.amount * sign > 0:
            # Shipping cannot be asked about without a line.
            request = _request(order, lines or [Item("", 0, 0)])
            cost = _charge(order, shipping._replace(amount=abs(shipping.amount)))
            yield Question(request | {"shipping_cost": cost}, sign)
        elif lines:
            yield Question(_request(order, lines), sign)


def from_stripe_units(amount: int, currency: str) -> int:
    places = CURRENCY_PLACES[currency]
    return divide(amount * 10**places, 10 ** STRIPE_PLACES.get(currency, places))


def _to_stripe_units(amount: int, currency: str) -> int:
    places = CURRENCY_PLACES[currency]
    return divide(amount * 10 ** STRIPE_PLACES.get(currency, places), 10**places)


def _merged(items: Iterable[Item]) -> Item:
    codes, amounts, quantities = zip(*items, strict=True)
    return Item(codes[0], sum(amounts), sum(quantities))


def _request(order: OrderInput, items: list[Item]) -> dict[str, Any]:
    if not order.country:
        raise PricingError(
            "Stripe needs the order's country. Enter it, or a tax rate on the order itself.",
            "missing_country",
        )
    if len(items) > MAX_LINES:
        by_code: dict[str, list[Item]] = {}
        for item in items:
            by_code.setdefault(item.code, []).append(item)
        items = [_merged(group) for group in by_code.values()]
    address = {"country": order.country, "state": order.region, "postal_code": order.postal_code}
    address |= {"city": order.city, "line1": order.street}
    dated = {}
    if order.tax_date:
        # Noon in UTC falls on that same date nearly everywhere.
        dated["tax_date"] = int(datetime.combine(order.tax_date, time(12), UTC).timestamp())
    return dated | {
        "currency": order.currency.lower(),
        "customer_details": {
            "address": {name: value for name, value in address.items() if value},
            "address_source": "shipping",
        },
        "line_items": [
            _charge(order, item)
            | {"reference": str(number), "quantity": _whole_pieces(item.quantity)}
            for number, item in enumerate(items, start=1)
        ],
    }


def _charge(order: OrderInput, item: Item) -> dict[str, Any]:
    return {
        "amount": _to_stripe_units(item.amount, order.currency),
        "tax_behavior": "inclusive" if order.prices_include_tax else "exclusive",
    } | ({"tax_code": item.code} if item.code else {})


def _whole_pieces(quantity: int) -> int:
    return max(1, divide(quantity, 10**QUANTITY_PLACES))

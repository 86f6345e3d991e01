"""Tax that a file states was charged. It is a record, so no rate or provider has a say in it.

An order's `stated_tax` holds the rows, and a digest of the amounts that they were charged on. Once
an edit changes those amounts, the order is priced like any other.
"""

import json
from hashlib import blake2b

import orjson
from typing_extensions import TypedDict  # pydantic cannot use typing's before Python 3.12

from orders.pricing.basket import Basket, fill_basket
from orders.pricing.rates import Rates
from orders.pricing.tax import figures
from orders.pricing.values import Figures, OrderInput, RateTax

REASON = "as_imported"


class StatedRow(TypedDict):
    name: str
    rate: str
    taxable: int
    tax: int


class StatedTax(TypedDict):
    basis: str
    rows: list[StatedRow]


def state_tax(order: OrderInput, rows: list[StatedRow]) -> str:
    """The `stated_tax` that gives these rows for the order as it is."""
    stated = StatedTax(basis=_basis(order, fill_basket(order, Rates())), rows=rows)
    return orjson.dumps(stated).decode()


def stated_figures(order: OrderInput, rates: Rates) -> Figures | None:
    if not order.stated_tax:
        return None
    stated: StatedTax = orjson.loads(order.stated_tax)
    basket = fill_basket(order, rates)
    if stated["basis"] != _basis(order, basket):
        return None
    return figures(order, basket, list(map(_row, stated["rows"])), order.memo)


def _row(stated: StatedRow) -> RateTax:
    row = RateTax(rate=stated["rate"], taxable=stated["taxable"], tax=stated["tax"], reason=REASON)
    if stated["name"]:
        row["name"] = stated["name"]
    return row


def _basis(order: OrderInput, basket: Basket) -> str:
    """Stored orders and exported files hold this digest, so how it is made must never change."""
    goods = sorted(
        json.dumps([discountable, taxes, sorted(filter(None, amounts))])
        for discountable, groups in ((True, basket.discountable), (False, basket.undiscountable))
        for taxes, amounts in groups.items()
        if any(amounts)
    )
    shipping = basket.shipping and [basket.shipping, basket.shipping_tax_key]
    terms = order.currency, order.prices_include_tax, order.tax_exempt
    text = json.dumps([*terms, goods, basket.discount, shipping])
    return blake2b(text.encode(), digest_size=8).hexdigest()

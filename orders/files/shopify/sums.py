"""Finds the reading under which a Shopify order's own figures add up. All are in minor units.

The export does not say whether prices include tax, which line is a tip, or how much of
`Discount Amount` came off the shipping. Its `Subtotal` and `Total` show all three.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

# A tip is named in the shop's language, so the last few lines that could be one are tried too.
UNNAMED_TIPS_TRIED = 3


class Item(NamedTuple):
    # Before its discount.
    amount: int
    discount: int
    named_tip: bool
    may_be_tip: bool


class Sums(NamedTuple):
    """The order's own columns. `subtotal` is after discounts, and `shipping` before them."""

    subtotal: int | None
    discount: int
    shipping: int
    duties: int
    tax: int
    total: int | None


class Reading(NamedTuple):
    tips: frozenset[int]
    # The lines' own discounts are part of this.
    off_goods: int
    shipping: int
    duties: int
    tax_included: bool
    # What the subtotal holds that the lines and discounts do not explain.
    unexplained: int = 0
    # The figure that does not follow from the others, if any.
    wrong: str = ""

    def total(self, items: Sequence[Item], tax: int) -> int:
        goods = sum(item.amount for item in items) - self.off_goods + self.unexplained
        return goods + self.shipping + self.duties + (0 if self.tax_included else tax)


def read_sums(items: Sequence[Item], sums: Sums) -> Reading:
    """The likeliest reading that gives the file's total. Failing that, the plainest."""
    for reading in _readings(items, sums):
        for duties, included in product((sums.duties, 0), (False, True)):
            tried = reading._replace(duties=duties, tax_included=included)
            if sums.total in {None, tried.total(items, sums.tax)}:
                return tried
    plainest = next(_readings(items, sums))._replace(wrong="total")
    return min(
        (plainest, plainest._replace(tax_included=True)),
        key=lambda reading: abs(reading.total(items, sums.tax) - (sums.total or 0)),
    )


def _readings(items: Sequence[Item], sums: Sums) -> Iterator[Reading]:
    on_lines = sum(item.discount for item in items)
    # `Discount Amount` leaves out the lines' own discounts in some exports.
    discounts = (max(sums.discount, on_lines), sums.discount + on_lines)
    named = frozenset(at for at, item in enumerate(items) if item.named_tip)
    unnamed = [frozenset([at]) for at, item in enumerate(items) if item.may_be_tip]
    for tips in dict.fromkeys((named, frozenset[int](), *unnamed[-UNNAMED_TIPS_TRIED:])):
        yield from _by_subtotal(tips, goods_of(items, tips), discounts, sums)

    goods, shipping = goods_of(items, named), max(sums.shipping, 0)
    for discount in discounts:
        off_goods = min(discount, max(goods, 0))
        # Other sales channels give a subtotal before the discount, or without the included tax.
        known = sums.subtotal in {None, goods, goods - off_goods - sums.tax}
        found = _reading(named, off_goods, min(discount - off_goods, shipping), sums)
        yield found._replace(wrong="" if known else "subtotal")

    if sums.subtotal is not None:
        for off_shipping in 0, min(sums.discount, shipping):
            off_goods = min(max(sums.discount - off_shipping, on_lines), max(goods, 0))
            yield _reading(named, off_goods, off_shipping, sums)._replace(
                unexplained=sums.subtotal - goods + off_goods, wrong="subtotal"
            )


def _by_subtotal(
    tips: frozenset[int], goods: int, discounts: Sequence[int], sums: Sums
) -> Iterator[Reading]:
    """What the subtotal does not show of the discount came off the shipping."""
    if sums.subtotal is None or not 0 <= (off_goods := goods - sums.subtotal) <= max(goods, 0):
        return
    for discount in discounts:
        if 0 <= discount - off_goods <= max(sums.shipping, 0):
            yield _reading(tips, off_goods, discount - off_goods, sums)
    if off_goods < sums.discount:  # shipping is shown after its discount
        yield _reading(tips, off_goods, 0, sums)


def _reading(tips: frozenset[int], off_goods: int, off_shipping: int, sums: Sums) -> Reading:
    return Reading(tips, off_goods, sums.shipping - off_shipping, sums.duties, tax_included=False)


def goods_of(items: Sequence[Item], tips: frozenset[int]) -> int:
    return sum(item.amount for at, item in enumerate(items) if at not in tips)

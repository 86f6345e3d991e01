"""Reads the taxes that a Shopify order names, such as `California State Tax 6%`."""

import re
from decimal import Decimal
from typing import NamedTuple

from orders import limits
from orders.pricing import money

_PERCENTAGE = re.compile(r"\(?(?<![\d.,])(\d{0,3}[.,]?\d{1,18})\s*%\)?")


class Tax(NamedTuple):
    name: str
    # A fixed-point percentage, if the file gives one.
    rate: int | None
    amount: int


def read_tax(label: str, amount: int, default_rate: Decimal | None) -> Tax:
    """The label ends in the percentage, and may hold others, as in a product's name."""
    percent = default_rate
    if found := list(_PERCENTAGE.finditer(label)):
        percent = Decimal(found[-1][1].replace(",", "."))
        label = label[: found[-1].start()] + label[found[-1].end() :]
    # The admin separates a line's taxes with commas.
    name = " ".join(label.replace(",", " ").split())[: limits.CODE_LENGTH].strip() or "Tax"
    if percent is None or percent > 100:
        return Tax(name, None, amount)
    return Tax(name, round(percent.scaleb(money.PERCENT_PLACES)), amount)


def adding_up_to(total: int, named: list[Tax], default_rate: Decimal | None) -> list[Tax]:
    """`Taxes` is what was charged. The export names five at most."""
    amounts = [tax.amount for tax in named]
    if not sum(amounts) and any(tax.rate for tax in named):
        amounts = money.share(total, [tax.rate or 0 for tax in named])
    elif abs(sum(amounts)) > abs(total):
        amounts = money.share(total, amounts)
    elif len(named) == 1 and not amounts[0]:
        amounts = [total]
    merged: dict[tuple[str, int | None], int] = {}
    for tax, amount in zip(named, amounts, strict=True):
        merged[tax.name, tax.rate] = merged.get((tax.name, tax.rate), 0) + amount
    taxes = [Tax(*key, amount) for key, amount in merged.items()]
    if rest := total - sum(amounts):
        taxes.append(Tax("Other tax", None, rest) if named else read_tax("", rest, default_rate))
    return taxes

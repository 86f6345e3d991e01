"""Works out which lines each of a Shopify order's taxes was charged on.

The export gives each tax's amount for the whole order only. That amount is kept as it stands, so
what is found here decides nothing until the order is edited.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from orders.files.shopify.labels import Tax
from orders.pricing.money import HUNDRED_PERCENT, PERCENT_PLACES, divide

# The search doubles with each line. In a longer order, a tax is spread over all of them.
LINES_SEARCHED = 12


class Charges(NamedTuple):
    """In minor units, after discounts."""

    # By the line's place in the order.
    taxable: Mapping[int, int]
    # All the goods that shipping follows, taxable or not.
    goods: int
    shipping: int
    tax_included: bool


class Placed(NamedTuple):
    name: str
    rate: int
    amount: int
    lines: frozenset[int]
    # The part of the shipping charge that it is on.
    shipping: int
    # Without any tax.
    taxable: int
    # False if the file's own percentage does not give the amount.
    explained: bool = True


def place_taxes(taxes: Sequence[Tax], charges: Charges) -> list[Placed]:
    """Leaves out a tax that is named but was not charged."""
    base = sum(charges.taxable.values())
    taxes = [tax for tax in taxes if tax.amount or (tax.rate and _rounds_away(tax.rate, base))]
    if together := _all_on_all(taxes, charges):
        return together
    # Some lines may give a tax's amount by chance, and leave none that give the next one's.
    for in_turn in taxes, taxes[::-1]:
        found = _each_on_some(in_turn, charges)
        if len(found) == len(taxes):
            return [found[tax] for tax in taxes]
    unclear = {tax.name for tax in taxes if tax not in found}
    return [_spread(tax, taxes, charges) if tax.name in unclear else found[tax] for tax in taxes]


def _each_on_some(taxes: Sequence[Tax], charges: Charges) -> dict[Tax, Placed]:
    found: dict[Tax, Placed] = {}
    for tax in taxes:
        # A line has one rate of each name.
        taken = {line for other in found.values() if other.name == tax.name for line in other.lines}
        if placed := _on_some(tax, taxes, charges, taken):
            found[tax] = placed
    return found


def on_everything(taxes: Sequence[Tax], charges: Charges) -> list[Placed]:
    """For a file that gives rates and no amounts."""
    lines = frozenset(charges.taxable)
    return [
        Placed(tax.name, tax.rate, 0, lines, charges.shipping, 0)
        for tax in taxes
        if tax.rate is not None
    ]


def _rounds_away(rate: int, base: int) -> bool:
    return abs(base) * rate < HUNDRED_PERCENT


def _all_on_all(taxes: Sequence[Tax], charges: Charges) -> list[Placed]:
    rates = [tax.rate or 0 for tax in taxes]
    whole = HUNDRED_PERCENT + sum(rates) * charges.tax_included
    base, lines = sum(charges.taxable.values()), frozenset(charges.taxable)

    def errors(shipping: int) -> list[int]:
        pairs = zip(taxes, rates, strict=True)
        return [abs((base + shipping) * rate - tax.amount * whole) for tax, rate in pairs]

    shipping = min(_shipping_parts(base, charges), key=lambda part: sum(errors(part)))
    if not all(rates) or max(errors(shipping), default=0) > _slack(len(lines), whole):
        return []
    taxable = base + shipping - sum(tax.amount for tax in taxes) * charges.tax_included
    return [
        Placed(tax.name, rate, tax.amount, lines, shipping, taxable)
        for tax, rate in zip(taxes, rates, strict=True)
    ]


def _on_some(tax: Tax, taxes: Sequence[Tax], charges: Charges, taken: set[int]) -> Placed | None:
    rate = tax.rate
    if rate is None:
        return None
    if not rate:  # a flat fee
        return Placed(tax.name, 0, tax.amount, frozenset(), 0, 0)
    # Included tax depends on the line's other taxes: none, those of the same rate, or all.
    rates = [other.rate or 0 for other in taxes]
    stacks = (rate * rates.count(rate), rate, sum(rates)) if charges.tax_included else (0,)
    free = {line: amount for line, amount in charges.taxable.items() if line not in taken}
    best: tuple[int, int, frozenset[int], int, int] | None = None
    for base, lines in _subsets(free).items():
        for shipping in _shipping_parts(base, charges):
            for stack in stacks:
                whole = HUNDRED_PERCENT + stack
                error = abs((base + shipping) * rate - tax.amount * whole)
                if error <= _slack(len(lines), whole):
                    # Of those that are right to the cent, the one with the most lines.
                    found = (error // whole, -len(lines), lines, shipping, stack)
                    if best is None or found[:2] < best[:2]:
                        best = found
    if best is None:
        return None
    *_, lines, shipping, stack = best
    taxable = sum(free[line] for line in lines) + shipping - divide(tax.amount * stack, rate)
    return Placed(tax.name, rate, tax.amount, lines, shipping, taxable)


def _spread(tax: Tax, taxes: Sequence[Tax], charges: Charges) -> Placed:
    """On every taxable line, at the roundest rate that gives the amount."""
    included = sum(other.amount for other in taxes) * charges.tax_included
    base, lines = sum(charges.taxable.values()) - included, frozenset(charges.taxable)
    for places in range(PERCENT_PLACES + 1):
        step: int = 10 ** (PERCENT_PLACES - places)
        for shipping in 0, charges.shipping:
            if not (taxable := base + shipping):
                continue
            rate = round(Fraction(tax.amount * HUNDRED_PERCENT, taxable * step)) * step
            exact = step == 1 or divide(taxable * rate, HUNDRED_PERCENT) == tax.amount
            if exact and 0 < rate <= HUNDRED_PERCENT:
                return Placed(tax.name, rate, tax.amount, lines, shipping, taxable, False)
    return Placed(tax.name, 0, tax.amount, frozenset(), 0, 0, False)


def _shipping_parts(base: int, charges: Charges) -> tuple[int, ...]:
    """A tax is on none of the shipping, all of it, or the share that follows its lines."""
    if not charges.shipping:
        return (0,)
    return 0, charges.shipping, following(base, charges)


def following(base: int, charges: Charges) -> int:
    return divide(charges.shipping * base, charges.goods) if charges.goods > 0 else 0


def _slack(lines: int, whole: int) -> int:
    """Shopify rounds each line and the shipping by itself, and shares out the cents left over."""
    return (lines + 3) * whole // 2


def _subsets(amounts: Mapping[int, int]) -> dict[int, frozenset[int]]:
    """Each sum that some of the amounts have, found by leaving lines out."""
    found = {sum(amounts.values()): frozenset(amounts)}
    if len(amounts) <= LINES_SEARCHED:
        for line, amount in amounts.items():
            for total, lines in list(found.items()):
                found.setdefault(total - amount, lines - {line})
    return found

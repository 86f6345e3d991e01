"""Restates an order from Shopify's export in our own terms."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from orders.files.drafts import Draft
from orders.files.figures import pricing_input
from orders.files.layouts import SHOPIFY_TAXES
from orders.files.shopify.labels import Tax, adding_up_to, read_tax
from orders.files.shopify.sums import Item, Reading, Sums, goods_of, read_sums
from orders.files.shopify.taxes import Charges, Placed, following, on_everything, place_taxes
from orders.models import Status
from orders.models.orders import LINE_DEFAULTS
from orders.pricing import money
from orders.pricing.basket import line_amount
from orders.pricing.stated import StatedRow, state_tax
from orders.pricing.tax import format_rate
from orders.queries.lines import LineRow, as_row

# The fields that `restate` fills in, whether or not a column holds them.
DERIVED_FIELDS = (
    *("prices_include_tax", "discount_amount", "shipping_amount", "shipping_tax_rate"),
    *("stated_tax", "discount", "discountable", "tax_rate", "taxes"),
)
# A customer or an app can put anything in these, and no total depends on them.
DISPENSABLE = {"sku", "country", "region", "region_name", "postal_code", "street", "city"}


def restate(draft: Draft, values: dict[str, Any], default_rate: Decimal | None) -> None:
    """Change `draft` so that it has the file's tax and total. `values` are the order's cells.

    A line comes with a `tax_rate` of 0 if the file says that it is not taxable.
    """
    currency = draft.fields["currency"]
    if values.get("cancelled_at") or values.get("financial_status", "").casefold() == "voided":
        draft.status = Status.CANCELLED.value

    amounts = {
        name: money.to_minor(value, currency)
        for name, value in values.items()
        if isinstance(value, Decimal)
    }
    named = [
        read_tax(values.get(name, ""), amounts.get(value, 0), default_rate)
        for name, value in SHOPIFY_TAXES
        if name in values or amounts.get(value)
    ]
    if any(value in amounts for _, value in SHOPIFY_TAXES):
        amounts.setdefault("tax", sum(tax.amount for tax in named))
    items, sums = [_item(line, currency) for line in draft.lines], _sums(amounts)
    reading = read_sums(items, sums)
    items, off_order = _discounts(items, reading)
    stated = "tax" in amounts
    taxes = adding_up_to(sums.tax, named, default_rate) if stated else []
    sharing, charges, placed = _placing(draft.lines, items, reading, off_order, taxes)
    if not stated:
        placed = on_everything(named or [read_tax("", 0, default_rate)], charges)

    draft.figures.pop("subtotal", None)
    draft.fields |= {
        "prices_include_tax": reading.tax_included,
        "discount_amount": money.from_minor(off_order, currency) if off_order else None,
        "shipping_amount": money.from_minor(reading.shipping, currency),
    }
    draft.lines = [
        line._replace(discount=_fixed(item.discount, currency), discountable=at in sharing)
        for at, (line, item) in enumerate(zip(draft.lines, items, strict=True))
    ]
    if stated or placed:  # otherwise the tax tables apply
        draft.fields["shipping_tax_rate"] = _shipping_rate(placed, charges)
        draft.lines = [
            _taxed(line, [tax for tax in placed if at in tax.lines])
            for at, line in enumerate(draft.lines)
        ]
    extras = {"Duties": reading.duties, "Not explained by the file": reading.unexplained}
    draft.lines += [
        _extra_line(label, money.from_minor(amount, currency))
        for label, amount in extras.items()
        if amount
    ]
    if stated:
        rows = _rows(placed, charges, reading.total(items, tax=0))
        draft.fields["stated_tax"] = state_tax(pricing_input(draft), rows)
        draft.fault = _fault(reading, items, sums, currency)


def _sums(amounts: dict[str, int]) -> Sums:
    return Sums(
        subtotal=amounts.get("subtotal"),
        discount=amounts.get("discount_amount", 0),
        shipping=amounts.get("shipping_amount", 0),
        duties=amounts.get("duties", 0),
        tax=amounts.get("tax", 0),
        total=amounts.get("total"),
    )


def _discounts(items: list[Item], reading: Reading) -> tuple[list[Item], int]:
    """The items with the discounts that they keep, and the rest, which is the order's."""
    kept = [0 if at in reading.tips else item.discount for at, item in enumerate(items)]
    if sum(kept) > reading.off_goods:
        kept = [0] * len(items)
    items = [item._replace(discount=own) for item, own in zip(items, kept, strict=True)]
    return items, reading.off_goods - sum(kept)


def _fixed(minor_units: int, currency: str) -> int:
    return minor_units and money.to_fixed(
        money.from_minor(minor_units, currency), money.AMOUNT_PLACES
    )


def _item(line: LineRow, currency: str) -> Item:
    amount = line_amount(line.quantity, line.unit_price, 0, currency)
    discount = money.to_minor(money.to_decimal(line.discount, money.AMOUNT_PLACES), currency)
    is_tip = line.description.casefold() == "tip" and not line.sku
    # A line that was taken off the order may keep its discount.
    return Item(amount, min(discount, max(amount, 0)), is_tip, line.tax_rate == 0 and not line.sku)


def _placing(
    lines: list[LineRow], items: list[Item], reading: Reading, off_order: int, taxes: list[Tax]
) -> tuple[set[int], Charges, list[Placed]]:
    """The lines that share the order's discount, what is then charged, and where the taxes lie."""
    amounts = {at: item.amount - item.discount for at, item in enumerate(items)}
    goods = [at for at in amounts if at not in reading.tips]
    taxable = [at for at in goods if lines[at].tax_rate != 0]

    def tries() -> Iterator[tuple[list[int], list[int]]]:
        yield goods, taxable
        # As a gift card is neither taxed nor discounted.
        if taxable != goods and 0 < off_order <= sum(amounts[at] for at in taxable):
            yield taxable, taxable
        if not taxable:
            yield goods, goods

    found = []
    for sharing, taxed in tries():
        parts = money.share(off_order, [max(amounts[at], 0) for at in sharing])
        net = {at: amounts[at] - part for at, part in zip(sharing, parts, strict=True)}
        taxed_net = {at: net[at] for at in taxed}
        charges = Charges(taxed_net, sum(net.values()), reading.shipping, reading.tax_included)
        found.append((set(sharing), charges, placed := place_taxes(taxes, charges)))
        if all(tax.explained for tax in placed):
            return found[-1]
    return found[0 if taxable else -1]


def _taxed(line: LineRow, placed: Sequence[Placed]) -> LineRow:
    # A line has one rate of each name.
    rates: dict[str, tuple[str, int]] = {}
    for tax in placed:
        name, rate = rates.get(tax.name.lower(), (tax.name, 0))
        rates[tax.name.lower()] = name, min(rate + tax.rate, money.HUNDRED_PERCENT)
    taxes = [{"name": name, "rate": format_rate(rate)} for name, rate in rates.values()]
    return line._replace(taxes=taxes or None, tax_rate=None if taxes else 0)


def _shipping_rate(placed: Sequence[Placed], charges: Charges) -> Decimal | None:
    """`None` if shipping follows the goods, or nothing shows that it does not."""
    if not charges.shipping:
        return None
    if charges.goods > 0 and all(
        tax.shipping == following(sum(charges.taxable[at] for at in tax.lines), charges)
        for tax in placed
    ):
        return None
    rate = sum(tax.rate for tax in placed if tax.shipping == charges.shipping)
    return money.to_decimal(min(rate, money.HUNDRED_PERCENT), money.PERCENT_PLACES)


def _extra_line(description: str, amount: Decimal) -> LineRow:
    own = {"description": description, "quantity": Decimal(1), "unit_price": amount}
    return as_row(LINE_DEFAULTS | own | {"tax_rate": Decimal(0), "discountable": False})


def _rows(placed: Sequence[Placed], charges: Charges, charged: int) -> list[StatedRow]:
    rows = [
        StatedRow(name=tax.name, rate=format_rate(tax.rate), taxable=tax.taxable, tax=tax.amount)
        for tax in sorted(placed, key=lambda tax: (tax.rate, tax.name))
    ]
    taxed = sum(charges.taxable[at] for at in {at for tax in placed for at in tax.lines})
    shipping = min(sum(tax.shipping for tax in placed), charges.shipping, key=abs)
    if untaxed := charged - taxed - shipping:
        rows.insert(0, StatedRow(name="", rate="0", taxable=untaxed, tax=0))
    return rows


def _fault(reading: Reading, items: list[Item], sums: Sums, currency: str) -> str:
    if reading.wrong == "total":
        given, found = sums.total, reading.total(items, sums.tax)
    elif reading.wrong == "subtotal":
        given, found = sums.subtotal, goods_of(items, reading.tips) - reading.off_goods
    else:
        return ""
    stated, summed = (money.format_amount(amount or 0, currency) for amount in (given, found))
    return (
        f"its own figures do not add up: {reading.wrong} {stated} in the file, "
        f"but {summed} from its other columns."
    )

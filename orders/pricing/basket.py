"""Everything before tax: line amounts, the order's discount and shipping."""

from collections import defaultdict
from typing import NamedTuple

from orders.pricing.errors import PricingError
from orders.pricing.money import (
    AMOUNT_PLACES,
    CURRENCY_PLACES,
    HUNDRED_PERCENT,
    MAX_AMOUNT,
    PRICE_PLACES,
    QUANTITY_PLACES,
    divide,
    format_fixed,
)
from orders.pricing.rates import Rates
from orders.pricing.values import STANDARD_TAX_CLASS, OrderInput, TaxGroup

# An explicit rate, the name of a tax class, or a line's own taxes.
TaxKey = int | str | TaxGroup
Amounts = dict[TaxKey, list[int]]

_PRODUCT_PLACES = QUANTITY_PLACES + PRICE_PLACES
_MAX_PRODUCT = MAX_AMOUNT * 10**_PRODUCT_PLACES
_PRODUCT_PER_MINOR_UNIT: dict[str, int] = {
    currency: 10 ** (_PRODUCT_PLACES - places) for currency, places in CURRENCY_PLACES.items()
}
_GRAMS_PER_KG = 1000


class Basket(NamedTuple):
    # The lines' amounts. Only the discountable ones take a share of the discount and shipping.
    discountable: Amounts
    undiscountable: Amounts
    subtotal: int
    discount: int
    shipping: int
    # `None` if shipping follows the goods.
    shipping_tax_key: TaxKey | None

    @property
    def charged(self) -> int:
        return self.subtotal - self.discount + self.shipping


def fill_basket(order: OrderInput, rates: Rates) -> Basket:
    discountable, undiscountable, subtotal, discount = add_up_goods(order)
    shipping, tariff_class = _shipping(order, rates, subtotal - discount)
    key: TaxKey | None = order.shipping_tax_rate
    if key is None:
        key = order.shipping_tax_class or tariff_class or None
    if key is None and not discountable:
        key = STANDARD_TAX_CLASS
    return Basket(discountable, undiscountable, subtotal, discount, shipping, key)


def add_up_goods(order: OrderInput) -> tuple[Amounts, Amounts, int, int]:
    """The first four fields of a `Basket`, which need neither an address nor a rate."""
    currency = order.currency
    per_unit = _PRODUCT_PER_MINOR_UNIT.get(currency)
    if per_unit is None:
        raise PricingError(f'"{currency}" is not an ISO 4217 currency code.', "unknown_currency")
    half = per_unit // 2
    discountable: Amounts = defaultdict(list)
    undiscountable: Amounts = {}
    for _, quantity, unit_price, discount, _, tax_class, tax_rate, terms in order.lines:
        key: TaxKey = tax_class if tax_rate is None else tax_rate
        product = quantity * unit_price
        if terms is not None:
            amount = line_amount(quantity, unit_price, discount, currency, terms.discount_percent)
            amounts = discountable if terms.discountable else undiscountable
            amounts.setdefault(terms.taxes or key, []).append(amount)
        elif discount or not 0 <= product < _MAX_PRODUCT:
            amount = line_amount(quantity, unit_price, discount, currency)
            discountable[key].append(amount)
        else:
            # Nearly every line is this plain, and two calls for each would be most of the work.
            discountable[key].append((product + half) // per_unit)
    subtotal = sum(map(sum, discountable.values()))
    discount = _order_discount(order, subtotal)
    if undiscountable:
        subtotal += sum(map(sum, undiscountable.values()))
    return discountable, undiscountable, subtotal, discount


def line_amount(
    quantity: int, unit_price: int, discount: int, currency: str, percent_off: int | None = None
) -> int:
    product = quantity * unit_price
    if abs(product) >= _MAX_PRODUCT:
        raise PricingError(
            f"A line's quantity times its unit price must stay below {MAX_AMOUNT:,}.",
            "amount_too_large",
            field="quantity",
        )
    amount = divide(product, _PRODUCT_PER_MINOR_UNIT[currency])
    if percent_off:
        return amount - divide(amount * percent_off, HUNDRED_PERCENT)
    if not discount:
        return amount
    discount = minor_units(discount, currency, "discount")
    if discount > abs(amount):
        raise PricingError(
            "A line's discount cannot be more than its quantity times its unit price.",
            "discount_too_large",
            field="discount",
        )
    return amount - discount if amount > 0 else amount + discount


def minor_units(amount: int, currency: str, field: str, *, signed: bool = False) -> int:
    """Convert an entered amount, which must be payable in the currency as it stands."""
    places = CURRENCY_PLACES[currency]
    per_unit: int = 10 ** (AMOUNT_PLACES - places)
    units, fraction = divmod(amount, per_unit)
    if fraction or (amount < 0 and not signed):
        fault = f"has more decimals than {currency} allows ({places})"
        raise PricingError(
            f"The {field.replace('_', ' ')} {format_fixed(amount, AMOUNT_PLACES)} "
            f"{fault if fraction else 'is negative'}.",
            "invalid_amount",
            field=field,
        )
    return units


def _order_discount(order: OrderInput, subtotal: int) -> int:
    if order.discount_percent:
        return divide(subtotal * order.discount_percent, HUNDRED_PERCENT)
    if not order.discount_amount:
        return 0
    wanted = minor_units(order.discount_amount, order.currency, "discount_amount")
    return min(wanted, subtotal) if subtotal >= 0 else max(-wanted, subtotal)


def _shipping(order: OrderInput, rates: Rates, goods: int) -> tuple[int, str]:
    currency = order.currency
    if order.shipping_amount is not None:
        return minor_units(order.shipping_amount, currency, "shipping_amount", signed=True), ""
    if not order.shipping_method:
        return 0, ""
    tariff = rates.tariff(order)
    free_from = tariff.free_from
    if free_from is not None and goods >= minor_units(free_from, currency, "free_from"):
        return 0, tariff.tax_class
    by_weight = _weight_charge(order, tariff.per_kg) if tariff.per_kg else 0
    return minor_units(tariff.amount, currency, "amount") + by_weight, tariff.tax_class


def _weight_charge(order: OrderInput, per_kg: int) -> int:
    weight = 0
    for _, quantity, _, _, grams, _, _, _ in order.lines:
        if quantity <= 0:
            continue
        if grams is None:
            raise PricingError(
                f'Shipping method "{order.shipping_method}" is charged by weight, '
                "but a line has no weight_grams.",
                "missing_weight",
            )
        weight += quantity * grams
    per_major_unit = _GRAMS_PER_KG * 10 ** (QUANTITY_PLACES + AMOUNT_PLACES)
    if weight * per_kg >= MAX_AMOUNT * per_major_unit:
        raise PricingError(
            f"Shipping by weight must stay below {MAX_AMOUNT:,}.", "amount_too_large"
        )
    return divide(weight * per_kg * 10 ** CURRENCY_PLACES[order.currency], per_major_unit)

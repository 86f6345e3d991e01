"""Everything before tax: line amounts, the order's discount and shipping."""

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
from orders.pricing.values import STANDARD_TAX_CLASS, OrderInput

# An explicit rate, or the name of a tax class.
TaxKey = int | str

_PRODUCT_PLACES = QUANTITY_PLACES + PRICE_PLACES
_MAX_PRODUCT = MAX_AMOUNT * 10**_PRODUCT_PLACES
_PRODUCT_PER_MINOR_UNIT: dict[str, int] = {
    currency: 10 ** (_PRODUCT_PLACES - places) for currency, places in CURRENCY_PLACES.items()
}
_GRAMS_PER_KG = 1000


class Basket(NamedTuple):
    amounts: dict[TaxKey, list[int]]
    subtotal: int
    discount: int
    shipping: int
    shipping_tax_key: TaxKey


def fill_basket(order: OrderInput, rates: Rates) -> Basket:
    currency = order.currency
    if currency not in CURRENCY_PLACES:
        raise PricingError(f'"{currency}" is not an ISO 4217 currency code.', "unknown_currency")
    amounts: dict[TaxKey, list[int]] = {}
    for _, quantity, unit_price, discount, _, tax_class, tax_rate in order.lines:
        amounts.setdefault(tax_class if tax_rate is None else tax_rate, []).append(
            line_amount(quantity, unit_price, discount, currency)
        )
    subtotal = sum(map(sum, amounts.values()))
    discount = _order_discount(order, subtotal)
    shipping, shipping_class = _shipping(order, rates, subtotal - discount)
    own_rate = order.shipping_tax_rate
    return Basket(
        amounts, subtotal, discount, shipping, shipping_class if own_rate is None else own_rate
    )


def line_amount(quantity: int, unit_price: int, discount: int, currency: str) -> int:
    product = quantity * unit_price
    if abs(product) >= _MAX_PRODUCT:
        raise PricingError(
            f"A line's quantity times its unit price must stay below {MAX_AMOUNT:,}.",
            "amount_too_large",
            field="quantity",
        )
    amount = divide(product, _PRODUCT_PER_MINOR_UNIT[currency])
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


def minor_units(amount: int, currency: str, field: str) -> int:
    """Convert an entered amount, which must be payable in the currency as it stands."""
    places = CURRENCY_PLACES[currency]
    per_unit: int = 10 ** (AMOUNT_PLACES - places)
    units, fraction = divmod(amount, per_unit)
    if fraction or amount < 0:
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
        return minor_units(order.shipping_amount, currency, "shipping_amount"), STANDARD_TAX_CLASS
    if not order.shipping_method:
        return 0, STANDARD_TAX_CLASS
    tariff = rates.tariff(order)
    free_from = tariff.free_from
    if free_from is not None and goods >= minor_units(free_from, currency, "free_from"):
        return 0, tariff.tax_class
    by_weight = _weight_charge(order, tariff.per_kg) if tariff.per_kg else 0
    return minor_units(tariff.amount, currency, "amount") + by_weight, tariff.tax_class


def _weight_charge(order: OrderInput, per_kg: int) -> int:
    weight = 0
    for _, quantity, _, _, grams, _, _ in order.lines:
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

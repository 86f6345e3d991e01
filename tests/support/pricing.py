"""Pricing's inputs from decimal text, and its figures back as text."""

from decimal import Decimal

from orders.pricing.money import format_amount, to_fixed
from orders.pricing.rates import TableRate, Tariff
from orders.pricing.values import OrderInput, line_terms

FIGURES = ("subtotal", "discount", "shipping", "tax", "total")
_NUMBERS = {
    *("discount_percent", "discount_amount", "cash_rounding"),
    *("shipping_amount", "shipping_tax_rate"),
}


def fixed(text, places=4):
    return None if text is None else to_fixed(Decimal(text), places)


def line(quantity, price, rate=None, *, discount=0, grams=None, tax_class="standard", **terms):
    """`rate` may map several taxes' names to their rates."""
    taxes = None
    if isinstance(rate, dict):
        rate, taxes = None, [{"name": name, "rate": part} for name, part in rate.items()]
    rare = line_terms(fixed(terms.get("percent_off")), terms.get("discountable", True), taxes)
    return 1, fixed(quantity), fixed(price, 6), fixed(discount), grams, tax_class, fixed(rate), rare


def order(*lines, currency="EUR", **fields):
    typed = {name: fixed(value) if name in _NUMBERS else value for name, value in fields.items()}
    return OrderInput(lines, currency, **typed)


def tax_rate(place, rate, tax_class="standard", name="", valid_from=None):
    country, _, region = place.partition("-")
    return TableRate(country, region, tax_class, fixed(rate), name, valid_from)


def tariff(method, country, amount, *, per_kg=0, free_from=None, tax_class="standard"):
    return Tariff(method, "EUR", country, fixed(amount), fixed(per_kg), fixed(free_from), tax_class)


def shown(figures):
    """Subtotal, discount, shipping, tax and total, on one line."""
    return " ".join(format_amount(figures[name], figures["currency"]) for name in FIGURES)

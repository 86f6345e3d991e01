"""Pricing's inputs from decimal text, and its figures back as text."""

from decimal import Decimal

from orders.pricing.money import format_amount, to_fixed
from orders.pricing.rates import Tariff
from orders.pricing.values import OrderInput

FIGURES = ("subtotal", "discount", "shipping", "tax", "total")
_NUMBERS = {"discount_percent", "discount_amount", "shipping_amount", "shipping_tax_rate"}


def fixed(text, places=4):
    return None if text is None else to_fixed(Decimal(text), places)


def line(quantity, price, rate=None, *, discount=0, grams=None, tax_class="standard"):
    return 1, fixed(quantity), fixed(price, 6), fixed(discount), grams, tax_class, fixed(rate)


def order(*lines, currency="EUR", **fields):
    typed = {name: fixed(value) if name in _NUMBERS else value for name, value in fields.items()}
    return OrderInput(lines, currency, **typed)


def tariff(amount, per_kg=0, free_from=None, tax_class="standard"):
    return Tariff(fixed(amount), fixed(per_kg), fixed(free_from), tax_class)


def shown(figures):
    """Subtotal, discount, shipping, tax and total, on one line."""
    return " ".join(format_amount(figures[name], figures["currency"]) for name in FIGURES)

"""Reprices an order that has no `tax_date` when a rate comes into force."""

from datetime import date, datetime, time

from django.utils import timezone

from orders.pricing.rates import Rates
from orders.pricing.values import STANDARD_TAX_CLASS, OrderInput


def today() -> date:
    return timezone.localdate(timezone=timezone.get_default_timezone())


def next_change(order: OrderInput, rates: Rates) -> date | None:
    if not rates.has_future_rates or order.tax_date:
        return None
    classes = {
        tax_class
        for *_, tax_class, tax_rate, terms in order.lines
        if tax_rate is None and not (terms and terms.taxes)
    }
    if order.shipping_tax_rate is None and (order.shipping_amount or order.shipping_method):
        classes |= {order.shipping_tax_class, STANDARD_TAX_CLASS, *rates.shipping_classes}
    return rates.next_change(order, classes)


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone())

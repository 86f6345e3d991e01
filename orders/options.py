"""The `ORDERS_*` settings that choose how orders are priced."""

from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from orders.pricing.provider import Provider, TableProvider


def rounds_per_line() -> bool:
    rounding = getattr(settings, "ORDERS_TAX_ROUNDING", "per_rate")
    if rounding not in {"per_rate", "per_line"}:
        raise ImproperlyConfigured(
            f"ORDERS_TAX_ROUNDING is {rounding!r}: use per_rate or per_line."
        )
    return rounding == "per_line"


@cache
def provider() -> Provider:
    name = getattr(settings, "ORDERS_PRICING_PROVIDER", "tables")
    if name == "tables":
        return TableProvider(round_per_line=rounds_per_line())
    try:
        make = import_string(name)
    except ImportError as error:
        message = f"ORDERS_PRICING_PROVIDER is {name!r}: use tables, or a provider's dotted path."
        raise ImproperlyConfigured(f"{message} ({error})") from error
    chosen: Provider = make()
    return chosen

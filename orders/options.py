"""The `ORDERS_*` settings that choose how orders are priced. A system check reads them all."""

import re
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from orders.pricing.provider import Provider, TableProvider
from orders.pricing.stripe_tax.provider import StripeProvider
from orders.tax_gate import TaxGate

_KEY = re.compile(r"[sr]k_\w+", re.ASCII)
_TAX_CODE = re.compile(r"txcd_\d{8}", re.ASCII)
# The key travels in each request, so plain HTTP is for a stand-in on this machine alone.
_API_BASE = re.compile(r"https://[\w.:/-]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


def rounds_per_line() -> bool:
    rounding = _text("ORDERS_TAX_ROUNDING", "per_rate")
    if rounding not in {"per_rate", "per_line"}:
        raise ImproperlyConfigured(
            f"ORDERS_TAX_ROUNDING is {rounding!r}: use per_rate or per_line."
        )
    return rounding == "per_line"


@cache
def provider() -> Provider:
    name = _text("ORDERS_PRICING_PROVIDER", "tables")
    if name == "tables":
        return TableProvider(round_per_line=rounds_per_line())
    if gate := tax_gate():
        return _stripe_provider(gate)
    message = (
        f"ORDERS_PRICING_PROVIDER is {name!r}: use tables, stripe, or a provider's dotted path."
    )
    try:
        chosen = import_string(name)()
    except (ImportError, TypeError) as error:
        raise ImproperlyConfigured(f"{message} ({error})") from error
    if not isinstance(chosen, Provider):
        raise ImproperlyConfigured(f"{message} (It is no Provider.)")
    return chosen


def tax_gate() -> TaxGate | None:
    if _text("ORDERS_PRICING_PROVIDER") != "stripe":
        return None
    return TaxGate("Stripe", _whole_number("ORDERS_STRIPE_RATE_LIMIT", 20, 1, 1000))


def _stripe_provider(gate: TaxGate) -> Provider:
    try:
        from orders.pricing.stripe_tax.client import StripeTaxClient
    except ModuleNotFoundError as error:
        raise ImproperlyConfigured(
            "ORDERS_PRICING_PROVIDER=stripe needs the stripe package: run `pip install stripe` "
            "in this environment, or install order-recalc[stripe]."
        ) from error
    key = _text("ORDERS_STRIPE_KEY")
    if not _KEY.fullmatch(key):
        raise ImproperlyConfigured(
            "ORDERS_STRIPE_KEY must be a secret or restricted key, which starts with sk_ or rk_."
        )
    api_base = _text("ORDERS_STRIPE_API_BASE", "https://api.stripe.com").rstrip("/")
    if not _API_BASE.fullmatch(api_base):
        raise ImproperlyConfigured("ORDERS_STRIPE_API_BASE must use https, or http on loopback.")
    return StripeProvider(
        StripeTaxClient(key, gate, api_base),
        account=f"{api_base} {key}",
        tax_codes=_tax_codes(),
        reuse_s=3600 * _whole_number("ORDERS_STRIPE_REUSE_HOURS", 24, 0, 24 * 90),
        round_per_line=rounds_per_line(),
    )


def _tax_codes() -> dict[str, str]:
    codes: dict[str, str] = {}
    for pair in filter(str.strip, _text("ORDERS_STRIPE_TAX_CODES").split(",")):
        tax_class, _, code = map(str.strip, pair.rpartition("="))
        if not tax_class or tax_class in codes or not _TAX_CODE.fullmatch(code):
            raise ImproperlyConfigured(
                f"ORDERS_STRIPE_TAX_CODES has {pair.strip()!r}: name each class once, "
                "as in standard=txcd_99999999,books=txcd_35010000."
            )
        codes[tax_class] = code
    return codes


def _text(name: str, default: str = "") -> str:
    return str(getattr(settings, name, default)).strip()


def _whole_number(name: str, default: int, least: int, most: int) -> int:
    text = _text(name, str(default))
    if not (text.isdecimal() and least <= int(text) <= most):
        raise ImproperlyConfigured(f"{name} is {text!r}: use a whole number, {least} to {most}.")
    return int(text)

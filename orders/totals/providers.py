"""Makes the pricing provider that the settings choose."""

import re
from contextlib import suppress
from functools import cache

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from orders.conf import OrdersSettings
from orders.pricing.errors import ProviderUnavailableError
from orders.pricing.provider import Provider, TableProvider
from orders.pricing.rates import PricedBy
from orders.pricing.stripe_tax.provider import StripeProvider
from orders.totals.tax_gate import TaxGate

_KEY = re.compile(r"[sr]k_\w+", re.ASCII)


def configured() -> PricedBy:
    conf = OrdersSettings.configured()
    return PricedBy(conf.pricing_provider, conf.tax_rounding)


@cache
def provider(recorded: PricedBy | None = None) -> Provider:
    """This process's own provider, or the one for the settings that another has recorded."""
    own = configured()
    if recorded is None:
        return _make(own)
    if recorded == own:
        return provider()
    if recorded.provider == own.provider:
        return _make(recorded)
    with suppress(ImproperlyConfigured):
        # A remote one needs the threads and deadline that only its own processes give it.
        if not (other := _make(recorded)).remote:
            return other
    raise ProviderUnavailableError(
        f"Orders are now priced by {recorded.provider}, but this process has "
        f"ORDERS_PRICING_PROVIDER={own.provider}. Restart it with the new settings."
    )


def _make(priced_by: PricedBy) -> Provider:
    name, per_line = priced_by.provider, priced_by.tax_rounding == "per_line"
    if name == "tables":
        return TableProvider(round_per_line=per_line)
    if name == "stripe" and (gate := tax_gate()):
        return _stripe_provider(OrdersSettings.configured(), gate, per_line=per_line)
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
    conf = OrdersSettings.configured()
    return TaxGate("Stripe", conf.stripe_rate_limit) if conf.pricing_provider == "stripe" else None


def _stripe_provider(conf: OrdersSettings, gate: TaxGate, *, per_line: bool) -> Provider:
    try:
        from orders.pricing.stripe_tax.client import StripeTaxClient
    except ModuleNotFoundError as error:
        raise ImproperlyConfigured(
            "ORDERS_PRICING_PROVIDER=stripe needs the stripe package: run `pip install stripe` "
            "in this environment, or install order-recalc[stripe]."
        ) from error
    if not _KEY.fullmatch(conf.stripe_key):
        raise ImproperlyConfigured(
            "ORDERS_STRIPE_KEY must be a secret or restricted key, which starts with sk_ or rk_."
        )
    return StripeProvider(
        StripeTaxClient(conf.stripe_key, gate, conf.stripe_api_base),
        account=f"{conf.stripe_api_base} {conf.stripe_key}",
        tax_codes=conf.stripe_tax_codes,
        reuse_s=3600 * conf.stripe_reuse_hours,
        round_per_line=per_line,
    )

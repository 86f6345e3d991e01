"""Foresees which open orders would fail without some rates, by pricing them both ways."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from orders.models import Order, TaxRate
from orders.models.rates import Rate
from orders.pricing.errors import PricingError
from orders.pricing.provider import TableProvider
from orders.pricing.rates import Rates, TableRate, Tariff
from orders.pricing.values import OrderInput
from orders.totals import providers
from orders.totals.loading import load_orders
from orders.totals.repricing import RATES

# A page waits for the answer.
MAX_ORDERS = 10_000


class Forecast(NamedTuple):
    failing: int
    # The open orders that were tried, and whether the rates apply to still more.
    tried: int
    has_more: bool


def forecast(rates: Sequence[Rate]) -> Forecast:
    """The rates are all of one model."""
    model = type(rates[0])
    if model is TaxRate and providers.provider().remote:
        return Forecast(0, 0, has_more=False)
    kind, code = (
        (TableRate, "missing_tax_rate") if model is TaxRate else (Tariff, "missing_shipping_rate")
    )
    gone = {_identity(model, rate) for rate in rates}
    [lookup] = [each for each in RATES if each.model is model]
    covered = lookup.covers(model._default_manager.filter(pk__in=[rate.pk for rate in rates]))
    ids = list(
        Order.objects.filter(covered).order_by("pk").values_list("pk", flat=True)[: MAX_ORDERS + 1]
    )
    waiting, failing = ids[:MAX_ORDERS], 0
    while waiting and (loaded := load_orders(waiting)):
        _, now = next(iter(loaded.values()))
        then = now.without(lambda rate: type(rate) is kind and _identity(model, rate) in gone)
        failing += sum(
            _failure(order, then) == code != _failure(order, now) for order, _ in loaded.values()
        )
        last = max(loaded)
        waiting = [order_id for order_id in waiting if order_id > last]
    return Forecast(failing, min(len(ids), MAX_ORDERS), len(ids) > MAX_ORDERS)


def _identity(model: type[Rate], rate: Any) -> tuple[Any, ...]:
    return tuple(getattr(rate, name) for name in model.identity)


def _failure(order: OrderInput, rates: Rates) -> str:
    try:
        TableProvider(round_per_line=False).price(order, rates)
    except PricingError as error:
        return error.code
    return ""

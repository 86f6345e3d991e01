"""The job that keeps each order's totals current."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

import recalc
from orders.errors import frozen_message
from orders.models import EventType, Order, PricingSettings, ShippingRate, Status, TaxRate, Totals
from orders.pricing.basket import add_up_goods
from orders.pricing.errors import PricingError, ProviderUnavailableError
from orders.pricing.money import format_amount
from orders.pricing.stated import stated_figures
from orders.pricing.values import OrderInput
from orders.totals import dated_rates, outbox, providers
from orders.totals.loading import Pricable, load_orders
from orders.totals.repricing import RATES


class TotalsJob(recalc.Job[Pricable]):
    name = "totals"
    model = Totals
    depends_on = RATES  # and the orders and lines, which name it in `touches`
    ignores = (PricingSettings,)  # whose change touches every order
    freezes = True
    memo_fields = ("memo",)

    # Properties, so that a wrong setting is reported by the checks and not on import.
    @property
    def remote(self) -> bool:  # type: ignore[override]
        return providers.provider().remote

    @property
    def concurrency(self) -> int:  # type: ignore[override]
        return providers.provider().concurrency

    @property
    def batch_size(self) -> int | None:  # type: ignore[override]
        return providers.provider().batch_size

    def load(self, keys: Sequence[int]) -> Mapping[int, Pricable]:
        return load_orders(keys, with_memos=self.remote)

    def compute(self, data: Pricable) -> Mapping[str, Any]:
        order, rates = data
        changes_on = dated_rates.next_change(order, rates)
        try:
            if order.stated_tax and (stated := stated_figures(order, rates)):
                return stated
            figures = providers.provider(rates.priced_by).price(order, rates)
        except PricingError as error:
            details = error.details | _known_figures(order)
            failure = recalc.PermanentError(str(error), error.code, details)
            failure.expires = dated_rates.start_of(changes_on) if changes_on else None
            raise failure from error
        except ProviderUnavailableError as error:
            raise recalc.TransientError(str(error)) from error
        if changes_on:
            return {**figures, recalc.EXPIRES: dated_rates.start_of(changes_on)}
        return figures

    def on_change(self, settled: Sequence[int], parked: Sequence[int]) -> None:
        outbox.record(EventType.PRICED, settled)
        outbox.record(EventType.FAILED, parked)

    def on_edit(self, keys: Sequence[int]) -> None:
        outbox.record(EventType.EDITED, keys)

    def on_delete(self, keys: Sequence[int], frozen: Sequence[int]) -> None:
        confirmed = Order.objects.filter(pk__in=frozen, status=Status.CONFIRMED)
        super().on_delete(keys, list(confirmed.values_list("pk", flat=True)[:1]))
        outbox.record(EventType.DELETED, keys)

    def exempt_from_audit(self, keys: Sequence[int]) -> Collection[int]:
        exempt = Order.objects.filter(pk__in=keys).exclude(status=Status.OPEN)
        return set(exempt.values_list("pk", flat=True))

    def frozen_message(self, key: int) -> str:
        status = Order.objects.values_list("status", flat=True).get(pk=key)
        return frozen_message(key, status)


def _known_figures(order: OrderInput) -> dict[str, str]:
    """What a cart can show before it has an address."""
    try:
        *_, subtotal, discount = add_up_goods(order)
    except PricingError:
        return {}
    return {
        "currency": order.currency,
        "subtotal": format_amount(subtotal, order.currency),
        "discount": format_amount(discount, order.currency),
    }


totals_job = recalc.register(TotalsJob())


@receiver([post_save, post_delete], sender=TaxRate)
@receiver([post_save, post_delete], sender=ShippingRate)
def _spare_later_orders(**_: Any) -> None:
    """An order that is created before a worker sees the change would be priced a second time."""
    transaction.on_commit(totals_job.follow_changes, robust=True)

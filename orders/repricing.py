"""Applies rate changes to open orders in chunks. Until then the orders read as pending."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When

import recalc
from orders.models import Line, Order, RateChange, ShippingRate, Status
from orders.models.rates import REPRICE_CHORE
from orders.pricing.values import STANDARD_TAX_CLASS
from orders.totals import totals_job
from recalc import Lane, State

CHUNK_ORDERS = 2000

_CURRENT = Q(totals__settled_generation=F("totals__generation"))
_FAILED = Q(totals__generation=F("totals__parked_generation"))
_STALE = Q(
    Q(totals__generation__gt=F("totals__settled_generation")),
    Q(totals__generation__gt=F("totals__parked_generation")),
    totals__frozen=False,
)


def awaiting_reprice(changes: Iterable[int] | None = None) -> Q:
    """Matches the orders that a rate change covers and has not reached yet."""
    taxed_by_table = Line.objects.filter(
        order=OuterRef(OuterRef("pk")), tax_rate=None, tax_class=OuterRef("tax_class")
    )
    no_own_rate = Order.objects.filter(pk=OuterRef(OuterRef("pk")), shipping_tax_rate=None)
    tariff_in_class = ShippingRate.objects.filter(
        method=OuterRef("shipping_method"), tax_class=OuterRef(OuterRef("tax_class"))
    )
    shipping_in_class = Exists(no_own_rate.filter(Exists(tariff_in_class))) | Q(
        Exists(no_own_rate.filter(shipping_amount__gt=0)), tax_class=STANDARD_TAX_CLASS
    )
    covering = RateChange.objects.filter(
        Q(country="") | Q(country=OuterRef("country")),
        Q(region="") | Q(region=OuterRef("region")),
        Q(method="") | Q(method=OuterRef("shipping_method"), currency=OuterRef("currency")),
        Q(tax_class="") | Exists(taxed_by_table) | shipping_in_class,
        done_order_id__lt=OuterRef("pk"),
        last_order_id__gte=OuterRef("pk"),
    )
    if changes is not None:
        covering = covering.filter(pk__in=changes)
    return Q(Exists(covering), status=Status.OPEN)


def with_state(orders: QuerySet[Order]) -> QuerySet[Any]:
    """Add `totals_state`, which is what every page and response must show."""
    state = Case(
        When(awaiting_reprice(), then=Value(State.PENDING.value)),
        When(_CURRENT, then=Value(State.CURRENT.value)),
        When(_FAILED, then=Value(State.FAILED.value)),
        default=Value(State.PENDING.value),
    )
    return orders.annotate(totals_state=state)


def in_state(orders: QuerySet[Order], state: State) -> QuerySet[Order]:
    stored = {State.CURRENT: _CURRENT, State.FAILED: _FAILED, State.PENDING: _STALE}[state]
    if not RateChange.objects.exists():
        # Without the subquery, the partial indexes serve these filters.
        return orders.filter(stored)
    if state is State.PENDING:
        return orders.filter(stored | awaiting_reprice())
    return orders.filter(stored & ~awaiting_reprice())


@recalc.chore(REPRICE_CHORE, every_ms=2000, feeds=totals_job.name)
def reprice_next_chunk() -> bool:
    """Walk the orders once for all waiting changes, starting with the one furthest behind."""
    progress = dict(RateChange.objects.values_list("pk", "done_order_id"))
    if not progress:
        return False
    RateChange.bound_committed()
    start = min(progress.values())
    ahead = Order.objects.filter(pk__gt=start).order_by("pk").values_list("pk", flat=True)
    chunk = list(ahead[:CHUNK_ORDERS])
    changes = RateChange.objects.filter(pk__in=progress)
    if not chunk:
        changes.delete()
        return False
    end = chunk[-1]
    covered = list(ahead.filter(awaiting_reprice(progress), pk__lte=end))
    with transaction.atomic():
        totals_job.touch_many(covered, lane=Lane.BULK, skip_frozen=True)
        changes.filter(done_order_id__lt=end).update(done_order_id=end)
        changes.filter(last_order_id__lte=end).delete()
    return True

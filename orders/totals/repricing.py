"""Applies rate changes to open orders in chunks. Until then the orders read as pending."""

from django.db import transaction

import recalc
from orders.models import Order, RateChange
from orders.models.rates import REPRICE_CHORE
from orders.totals.job import totals_job
from orders.totals.state import awaiting_reprice
from recalc import Lane

CHUNK_ORDERS = 2000


def reprice_all() -> None:
    """Every open order reads as pending from this commit until it is repriced."""
    RateChange.objects.create()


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

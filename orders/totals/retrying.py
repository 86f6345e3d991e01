"""Retries the orders that failed for want of a rate which has since come into force."""

from django.db import transaction

import recalc
from orders.models import Totals
from orders.totals.dated_rates import RETRY_ON, today
from orders.totals.job import totals_job
from recalc import Lane

CHUNK_ORDERS = 2000


@recalc.chore("dated_rates", every_ms=60_000, feeds=totals_job.name)
def retry_orders_whose_rate_has_begun() -> bool:
    due = Totals.objects.failed().filter(**{f"error_details__{RETRY_ON}__lte": str(today())})
    ids = list(due.values_list("pk", flat=True)[:CHUNK_ORDERS])
    if ids:
        with transaction.atomic():
            totals_job.touch_many(ids, lane=Lane.BULK, skip_frozen=True)
    return len(ids) == CHUNK_ORDERS

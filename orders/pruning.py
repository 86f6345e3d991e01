"""Deletes old events, deliveries, history and idempotency keys, a chunk at a time.

Each table is read from its oldest end, along an index, so its size does not matter.
"""

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

import recalc
from orders.conf import OrdersSettings
from orders.events import counters, numbering
from orders.events.webhooks import endpoints
from orders.models import Change, Delivery, Event, IdempotencyRecord, RateRevision

CHUNK_ROWS = 2000


@recalc.chore("prune", every_ms=60_000)
def prune() -> bool:
    keep = OrdersSettings.configured()
    deleted = {
        "events": _prune_events(_ago(keep.keep_events_days)),
        "deliveries": _prune(Delivery.objects.all(), "at", _ago(keep.keep_deliveries_days)),
        "history": sum(
            _prune(rows, "at", _ago(keep.keep_history_days))
            for rows in (Change.objects.all(), RateRevision.objects.all())
        ),
        "idempotency": _prune(
            IdempotencyRecord.objects.all(), "created_at", _ago(keep.keep_idempotency_days)
        ),
    }
    for kind, count in deleted.items():
        counters.pruned.add(count, kind)
    return max(deleted.values()) >= CHUNK_ROWS


def _ago(days: float) -> datetime:
    return timezone.now() - timedelta(days=days)


def _prune(rows: QuerySet[Any], time_field: str, cutoff: datetime) -> int:
    old = _oldest(rows, "pk", time_field, cutoff)
    if not old:
        return 0
    return rows.filter(pk__range=(old[0], old[-1]), **{f"{time_field}__lt": cutoff}).delete()[0]


def _prune_events(cutoff: datetime) -> int:
    """Events go strictly in sequence, so those that are kept have no gap."""
    events = Event.objects.filter(sequence__isnull=False)
    old = _oldest(events, "sequence", "created_at", cutoff)
    if not old:
        return 0
    with transaction.atomic():
        feed = numbering.lock_feed()
        if feed.pruned_sequence >= old[-1]:  # another step was quicker
            return 0
        feed.pruned_sequence, feed.pruned_uuid = old[-1], events.get(sequence=old[-1]).uuid
        feed.save()
        dropped = endpoints.drop_through(old[-1])
        deleted, _ = events.filter(sequence__range=(old[0], old[-1])).delete()
    counters.webhooks.add(dropped, "dropped")
    return deleted


def _oldest(rows: QuerySet[Any], key: str, time_field: str, cutoff: datetime) -> list[int]:
    """The keys of the first rows, up to the first that is too young."""
    first = rows.order_by(key).values_list(key, time_field)
    if not any(at < cutoff for _, at in first[:1]):
        return []
    return [row[0] for row in takewhile(lambda row: row[1] < cutoff, first[:CHUNK_ROWS])]

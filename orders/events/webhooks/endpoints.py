"""What an operator does with an endpoint, and the size of its backlog."""

from bisect import bisect_left
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Greatest
from django.db.models.signals import pre_save
from django.dispatch import receiver

import recalc
from orders.events import feed, numbering
from orders.events.webhooks import rounds, sender
from orders.events.webhooks.messages import Message, Outcome
from orders.models import Endpoint, Event, Retry
from orders.models.webhooks import WEBHOOKS_CHORE
from recalc.clock import now_ms
from recalc.monitor import bounded_count
from recalc.sql import one_of

# Past this many, events of types that an endpoint does not want count as waiting too.
EXACT_BACKLOG = 20_000
MAX_REPLAY = 10_000
# Events are numbered as they commit, so their times are in order only to within this.
LONGEST_TRANSACTION = timedelta(hours=1)


class Backlog(NamedTuple):
    waiting: int
    retrying: int

    def __str__(self) -> str:
        return f"{self.waiting:,} waiting, {self.retrying:,} to retry"


@receiver(pre_save, sender=Endpoint)
def _start_at_the_latest_event(instance: Endpoint, **_: Any) -> None:
    if instance.sent_sequence is None:
        instance.sent_sequence = feed.latest().sequence


def backlog(endpoint: Endpoint) -> Backlog:
    last = numbering.last_sequence()
    waiting = max(0, last - endpoint.sent_sequence)
    if endpoint.event_types and 0 < waiting <= EXACT_BACKLOG:
        waiting = _unsent(endpoint, last).count()
    # Events get their numbers from a worker or a reader, and there may be neither.
    waiting += bounded_count(_wanted(endpoint).filter(sequence=None))
    return Backlog(waiting, bounded_count(endpoint.retry_set.all()))


def next_attempt_ms(endpoint: Endpoint) -> int | None:
    """When a pause ends, or else the first retry is due. `None` if nothing waits for a time."""
    if not endpoint.enabled or endpoint.lease:
        return None
    first_retry = endpoint.retry_set.order_by("due_ms").values_list("due_ms", flat=True).first()
    due_ms = 0 if backlog(endpoint).waiting else first_retry or 0
    at_ms = max(endpoint.not_before_ms, due_ms)
    return at_ms if at_ms > now_ms() else None


def send_test(endpoint: Endpoint) -> Outcome:
    """Signed with the newest secret alone, so that it tells whether the receiver has that."""
    [outcome] = sender.send(endpoint.url, [endpoint.secret], [Message.test()]).result()
    rounds.log(endpoint, [outcome])
    if outcome.delivered:
        Endpoint.objects.filter(pk=endpoint.pk, retry=None).update(failures=0, error="")
    return outcome


@transaction.atomic
def rotate_secret(endpoint: Endpoint, secret: str) -> None:
    stored = Endpoint.objects.select_for_update().get(pk=endpoint.pk)
    old, stored.secret = stored.secret, secret
    stored.retire_secret(old)
    stored.save(update_fields=["secret", "old_secrets"])


@transaction.atomic
def resume(endpoint: Endpoint) -> None:
    """End an endpoint's pause, and have its retries fall due now."""
    _interrupt(endpoint, failures=0)
    endpoint.retry_set.update(due_ms=0)


@transaction.atomic
def replay(endpoint: Endpoint, sequences: Collection[int]) -> int:
    """Send these events again. Returns how many of them are still kept."""
    _interrupt(endpoint)
    endpoint.refresh_from_db()
    kept = Event.objects.filter(one_of("sequence", sequences)).values_list("sequence", flat=True)
    Retry.objects.bulk_create(
        # A later one is on its way already.
        [
            Retry(endpoint=endpoint, sequence=n, replay=True)
            for n in kept
            if n and n <= endpoint.sent_sequence
        ],
        update_conflicts=True,
        unique_fields=["endpoint", "sequence"],
        update_fields=["due_ms"],
    )
    return len(kept)


def replay_since(endpoint: Endpoint, moment: datetime) -> bool:
    """Send again every kept event from a moment on, even from before the endpoint was added."""
    numbering.number_all()
    later = _wanted(endpoint).filter(sequence__gte=_sequence_near(moment), created_at__gte=moment)
    first = later.order_by("sequence").values_list("sequence", flat=True).first()
    if first is None:
        return False
    with transaction.atomic():
        _interrupt(endpoint)
        before = max(first - 1, feed.oldest().sequence)
        Endpoint.objects.filter(pk=endpoint.pk, sent_sequence__gt=before).update(
            sent_sequence=before, replayed_through=Greatest("replayed_through", "sent_sequence")
        )
        endpoint.retry_set.filter(sequence__gt=before).delete()
    return True


def _sequence_near(moment: datetime) -> int:
    """A sequence number shortly before a moment, found by halving, as times have no index."""

    def is_recent(sequence: int) -> bool:
        made = Event.objects.filter(sequence=sequence).values_list("created_at", flat=True).first()
        return made is not None and moment - made < LONGEST_TRANSACTION

    return bisect_left(range(numbering.last_sequence() + 1), True, key=is_recent)


def drop_through(sequence: int) -> int:
    """Give up on the events that this transaction is about to prune. Returns how many were owed."""
    total = 0
    for endpoint in Endpoint.objects.select_for_update().order_by("pk"):
        dropped, _ = endpoint.retry_set.filter(sequence__lte=sequence).delete()
        if dropped or endpoint.sent_sequence < sequence:
            dropped += _unsent(endpoint, sequence).count()
            endpoint.sent_sequence = max(endpoint.sent_sequence, sequence)
            endpoint.dropped += dropped
            endpoint.lease = None
            endpoint.save()
            total += dropped
    return total


def _unsent(endpoint: Endpoint, through: int) -> QuerySet[Event]:
    return _wanted(endpoint).filter(sequence__gt=endpoint.sent_sequence, sequence__lte=through)


def _wanted(endpoint: Endpoint) -> QuerySet[Event]:
    events = Event.objects.all()
    return events.filter(type__in=endpoint.event_types) if endpoint.event_types else events


def _interrupt(endpoint: Endpoint, **changes: Any) -> None:
    """Lock an endpoint, and have a new round take the place of any pause or round in flight."""
    Endpoint.objects.filter(pk=endpoint.pk).update(lease=None, not_before_ms=0, **changes)
    transaction.on_commit(partial(recalc.wake, WEBHOOKS_CHORE))

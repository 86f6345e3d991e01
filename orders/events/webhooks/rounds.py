"""A round: lease an endpoint with what it is owed, and later save what came of sending that.

Nothing counts as sent until `finish` commits, so a round that dies is repeated after its lease.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from uuid import uuid4

from django.db import transaction
from django.db.models import QuerySet

from orders.conf import OrdersSettings
from orders.events import counters
from orders.events.payloads import NumberedEvent, events_at, events_between
from orders.events.webhooks.messages import Message, Outcome
from orders.events.webhooks.sender import CONCURRENCY, STARTING_S
from orders.models import Delivery, Endpoint, Retry
from recalc.clock import now_ms, retry_at_ms
from recalc.sql import insert_many

logger = logging.getLogger("orders")

# The most new events in a round, and the most retries. A failing endpoint gets a few of each.
ROUND_EVENTS = 1000
LEASE_MARGIN_S = 4
MAX_RETRY_DELAY_S = 4 * 3600
# An endpoint that answers may be refusing only some events, so the others must not wait long.
MAX_PAUSE_REFUSING_S = 5
MAX_PAUSE_UNAVAILABLE_S = 60
MAX_RETRY_AFTER_S = 3600


@dataclass(frozen=True)
class Round:
    endpoint: Endpoint
    fresh: list[NumberedEvent]
    # Where the endpoint stands once all of `fresh` has been tried.
    through: int
    retried: list[NumberedEvent]
    attempts: dict[int, int]
    # Those of `retried` that someone asked for again.
    replays: set[int]

    def messages(self) -> Iterator[Message]:
        """Retries and new events take turns, so that neither starves the other."""
        for event in chain.from_iterable(zip_longest(self.retried, self.fresh)):
            if event:
                number = event.sequence
                replay = number in self.replays or (
                    number not in self.attempts and number <= self.endpoint.replayed_through
                )
                yield Message.of(event, self.attempts.get(number, 0) + 1, replay=replay)


def free_endpoints() -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(enabled=True, not_before_ms__lte=now_ms())


@transaction.atomic
def begin(endpoint_id: int, last_sequence: int) -> Round | None:
    endpoint = free_endpoints().filter(pk=endpoint_id).select_for_update(skip_locked=True).first()
    if endpoint is None:
        return None
    size = CONCURRENCY if endpoint.failures else ROUND_EVENTS
    due = endpoint.retry_set.filter(due_ms__lte=now_ms()).order_by("due_ms")
    retries = due.values_list("sequence", "attempts", "replay")[:size]
    attempts = {sequence: count for sequence, count, _ in retries}
    replays = {sequence for sequence, _, replay in retries if replay}
    sent = endpoint.sent_sequence
    # Bounds the search for an endpoint that wants only a rare type.
    through = max(sent, min(last_sequence, sent + 10 * ROUND_EVENTS))
    fresh = events_between(sent, through, size, endpoint.event_types)
    if len(fresh) == size:
        through = fresh[-1].sequence
    retried = events_at(attempts) if attempts else []
    if not (fresh or retried):
        Endpoint.objects.filter(pk=endpoint_id).update(sent_sequence=through)
        return None
    lease_s = STARTING_S + OrdersSettings.configured().webhooks_timeout_s + LEASE_MARGIN_S
    endpoint.lease, endpoint.not_before_ms = uuid4(), now_ms() + round(lease_s * 1000)
    endpoint.save(update_fields=["lease", "not_before_ms"])
    return Round(endpoint, fresh, through, retried, attempts, replays)


def finish(round_: Round, outcomes: Sequence[Outcome]) -> None:
    leased = Endpoint.objects.filter(pk=round_.endpoint.pk, lease=round_.endpoint.lease)
    with transaction.atomic():
        if endpoint := leased.select_for_update().first():
            _advance(endpoint, round_, outcomes)
            _pace(endpoint, outcomes)
            endpoint.lease = None
            endpoint.save()
        log(round_.endpoint, outcomes)
    delivered = sum(outcome.delivered for outcome in outcomes)
    counters.webhooks.add(delivered, "delivered")
    counters.webhooks.add(len(outcomes) - delivered, "failed")


def log(endpoint: Endpoint, outcomes: Sequence[Outcome]) -> None:
    """Save the attempts, and disable the endpoint if it asked for that."""
    columns = (
        *("endpoint_id", "event_id", "sequence", "order_id", "type", "attempt", "replay"),
        *("delivered", "status", "response", "duration_ms"),
    )
    rows = [
        (endpoint.pk, *o.message[:-1], o.delivered, o.status, o.response, o.duration_ms)
        for o in outcomes
    ]
    insert_many(Delivery, columns, rows)
    if any(outcome.gone for outcome in outcomes):
        logger.warning("Webhook endpoint %r answered 410, and is disabled.", endpoint.name)
        # Its URL may have been changed since the request.
        Endpoint.objects.filter(pk=endpoint.pk, url=endpoint.url).update(
            enabled=False, error="The endpoint answered 410, which asks for no more events."
        )


def _advance(endpoint: Endpoint, round_: Round, outcomes: Sequence[Outcome]) -> None:
    tried = {outcome.message.sequence for outcome in outcomes}
    untried = (event.sequence for event in round_.fresh if event.sequence not in tried)
    endpoint.sent_sequence = next(untried, round_.through + 1) - 1
    if retried := [sequence for sequence in round_.attempts if sequence in tried]:
        endpoint.retry_set.filter(sequence__in=retried).delete()
    if endpoint.failures and any(outcome.delivered for outcome in outcomes):
        endpoint.retry_set.filter(unavailable=True).update(due_ms=0, unavailable=False)
    retries = [
        (
            *(endpoint.pk, outcome.message.sequence, outcome.message.attempt),
            retry_at_ms(outcome.message.attempt, 1000, MAX_RETRY_DELAY_S * 1000),
            outcome.unavailable or outcome.gone,
            outcome.message.replay,
        )
        for outcome in outcomes
        if not outcome.delivered
    ]
    if retries:
        columns = "endpoint_id", "sequence", "attempts", "due_ms", "unavailable", "replay"
        insert_many(Retry, columns, retries)


def _pace(endpoint: Endpoint, outcomes: Sequence[Outcome]) -> None:
    """Pause an endpoint that took nothing, or that asked for a pause."""
    failed = [outcome for outcome in outcomes if not outcome.delivered]
    if failed:
        if not endpoint.error:
            logger.warning("Webhook endpoint %r is failing. %s", endpoint.name, failed[-1].summary)
        endpoint.error = failed[-1].summary
    elif endpoint.error and not endpoint.retry_set.filter(attempts__gt=0).exists():
        endpoint.error = ""
    if len(failed) < len(outcomes):
        endpoint.failures, endpoint.not_before_ms = 0, now_ms()
    else:
        endpoint.failures += 1
        unavailable = all(outcome.unavailable for outcome in failed)
        most_s = MAX_PAUSE_UNAVAILABLE_S if unavailable else MAX_PAUSE_REFUSING_S
        endpoint.not_before_ms = retry_at_ms(endpoint.failures, 1000, most_s * 1000)
    if asked_s := max((outcome.retry_after_s for outcome in failed), default=0):
        asked_ms = now_ms() + min(asked_s, MAX_RETRY_AFTER_S) * 1000
        endpoint.not_before_ms = max(endpoint.not_before_ms, asked_ms)
        endpoint.error += f" It asked for a pause of {asked_s:,} s."

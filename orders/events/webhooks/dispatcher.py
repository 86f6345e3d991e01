"""The chore that starts rounds. It never waits for an endpoint."""

import logging
import os
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from django.db import close_old_connections
from django.db.models import Exists, OuterRef, Q

import recalc
from orders.events import numbering
from orders.events.webhooks import rounds, sender
from orders.events.webhooks.messages import Outcome
from orders.models import Retry
from orders.models.webhooks import WEBHOOKS_CHORE
from recalc.clock import now_ms

logger = logging.getLogger("orders")

STEP_ENDPOINTS = 10


# New events and finished rounds wake it. The interval is for retries, pauses and lost wake-ups.
@recalc.chore(WEBHOOKS_CHORE, every_ms=1000)
def start_rounds() -> bool:
    free = rounds.free_endpoints()
    if not free.exists():
        return False
    more_events = numbering.number_chunk()
    last = numbering.last_sequence()
    retry_due = Exists(Retry.objects.filter(endpoint=OuterRef("pk"), due_ms__lte=now_ms()))
    owed = free.filter(Q(sent_sequence__lt=last) | retry_due).order_by("not_before_ms")
    endpoint_ids = list(owed.values_list("pk", flat=True)[:STEP_ENDPOINTS])
    for endpoint_id in endpoint_ids:
        if round_ := rounds.begin(endpoint_id, last):
            _start(round_)
    return more_events or (bool(endpoint_ids) and owed.exists())


def _start(round_: rounds.Round) -> None:
    sent = sender.send(round_.endpoint.url, round_.endpoint.signing_secrets, round_.messages())
    sent.add_done_callback(lambda _: bookkeeper(os.getpid()).submit(_finish, round_, sent))


def _finish(round_: rounds.Round, sent: Future[list[Outcome]]) -> None:
    try:
        close_old_connections()
        rounds.finish(round_, sent.result())
    except Exception:
        logger.exception("A round of webhooks to %r will be repeated.", round_.endpoint.name)
    recalc.wake(WEBHOOKS_CHORE)


@cache
def bookkeeper(_process: int) -> ThreadPoolExecutor:
    """The thread that saves outcomes, so that the database never holds up a request."""
    return ThreadPoolExecutor(1, thread_name_prefix="webhook-outcomes")

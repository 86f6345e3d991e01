"""Makes events, and plays the worker's part in delivering them."""

import os
from datetime import timedelta
from uuid import uuid4

from django.db.models import F

from orders.events.webhooks import dispatcher
from orders.models import Endpoint, Event, EventType, Retry
from tests.support.waiting import wait_until


def add_events(count, kind=EventType.PRICED, order_id=None):
    """Save events as the outbox does, and return their ids."""
    events = [
        Event(
            uuid=uuid4(),
            type=kind,
            order_id=order_id or number + 1,
            status="open",
            currency="EUR",
            total=1000,
            generation=1,
            settled_generation=1,
            parked_generation=0,
        )
        for number in range(count)
    ]
    return [str(event.uuid) for event in Event.objects.bulk_create(events)]


def age(rows, field, days):
    rows.update(**{field: F(field) - timedelta(days=days)})


def wait_for_rounds():
    wait_until(lambda: not Endpoint.objects.exclude(lease=None).exists(), every=0.01)
    dispatcher.bookkeeper(os.getpid()).submit(int).result()


def run_round():
    dispatcher.start_rounds()
    wait_for_rounds()


def run_until(condition):
    """A busy machine may cut a round short, so this runs as many as it takes."""
    wait_until(lambda: run_round() or condition(), every=0)


def skip_waits():
    Endpoint.objects.update(not_before_ms=0)
    Retry.objects.update(due_ms=0)

"""Someone else's open transaction."""

from contextlib import contextmanager
from threading import Event

from django.db import transaction

from orders.models import Line, Order, Totals
from tests.support.engine import Elsewhere

LOCKS = {
    "totals": lambda order_id: list(Totals.objects.select_for_update().filter(pk=order_id)),
    "order": lambda order_id: Order.objects.filter(pk=order_id).update(customer="Theirs"),
    "line": lambda order_id: Line.objects.filter(order_id=order_id).update(sku="Theirs"),
}


@contextmanager
def holding(write, *arguments, commit=False):
    """Keep a write, or one of `LOCKS`, uncommitted on another connection until the block ends."""
    held, done = Event(), Event()

    def hold():
        with transaction.atomic():
            LOCKS.get(write, write)(*arguments)
            held.set()
            done.wait(60)
            transaction.set_rollback(not commit)

    other = Elsewhere(hold)
    try:
        assert held.wait(30)
        yield
    finally:
        done.set()
        other.result()

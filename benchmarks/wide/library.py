"""Calls into the product as a library. It is imported only once Django is set up."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F
from django.test import Client

from benchmarks.wide.site import timed
from orders.models import EventType, Line, Order
from orders.totals import outbox
from orders.totals.job import totals_job
from recalc.engine.registry import jobs
from recalc.engine.run import run_rows
from recalc.testing import settle
from recalc.worker.sweeper import all_chores, sweep


def log_in() -> str:
    client = Client()
    client.force_login(User.objects.create_superuser("benchmarks"))
    return client.cookies["sessionid"].value


@transaction.atomic
def record_events(ids: Sequence[int]) -> None:
    outbox.record(EventType.PRICED, list(ids))


def idle_sweep() -> float:
    settle()
    return timed(lambda: sweep(jobs["totals"]))


def idle_chores() -> float:
    settle()
    steps = [chore.step for chore in all_chores().values()]
    return timed(lambda: [step() for step in steps])


def touch(ids: Sequence[int]) -> float:
    return timed(transaction.atomic(lambda: totals_job.touch_many(ids)))


def recalculate(order_id: int) -> float:
    touch([order_id])
    return timed(lambda: run_rows(jobs["totals"], [order_id]))


def save_line(line_id: int) -> float:
    line = Line.objects.get(pk=line_id)
    line.quantity += 1
    return timed(line.save)


def update_lines(order_id: int) -> float:
    return timed(lambda: Line.objects.filter(order_id=order_id).update(quantity=F("quantity") + 1))


def create_lines(count: int) -> float:
    order = Order.objects.create(currency="EUR", country="DE")
    lines = [Line(order=order, quantity=1, unit_price=n) for n in range(count)]
    seconds = timed(lambda: Line.objects.bulk_create(lines))
    order.delete()
    return seconds


def delete_order(order_id: int) -> float:
    return timed(Order.objects.get(pk=order_id).delete)

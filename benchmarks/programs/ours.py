"""Feeds the product through its library."""

import django
from django.db import connection

django.setup()

from orders.totals.job import totals_job  # noqa: E402
from recalc import wake  # noqa: E402
from recalc.engine.registry import jobs  # noqa: E402


def enqueue(_ids: range) -> None:
    """The stale rows are the backlog. As after any bulk touch, only the sweeper needs waking."""
    wake(jobs["totals"].backlog.sweep_chore)


def edit(order_id: int, line_id: int, quantity: int) -> None:
    with totals_job.unwatched(), connection.cursor() as cursor:
        totals_job.touch(order_id)
        cursor.execute("UPDATE orders_line SET quantity = %s WHERE id = %s", [quantity, line_id])

"""Finds orders by status and state without reading the table, for the API and the admin."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from orders.models import Order, Status, Totals
from orders.totals.job import totals_job
from orders.totals.state import drifted_ids, in_state
from recalc import State
from recalc.sql import one_of
from recalc.states import FAILED
from recalc.watching import is_busy


def first_ids(
    sets: Iterable[QuerySet[Any]], count: int, *, newest_first: bool = False, **bounds: int
) -> list[int]:
    """Merge the sets in id order, within bounds such as `pk__gt`."""
    ids: set[int] = set()
    for rows in sets:
        ordered = rows.filter(**bounds).order_by("-pk" if newest_first else "pk")
        ids.update(ordered.values_list("pk", flat=True)[:count])
    return sorted(ids, reverse=newest_first)[:count]


def matching(status: Status | None, state: State | None, **lookups: Any) -> Iterator[QuerySet[Any]]:
    """Sets of orders or totals that together match, each of which an index holds in id order."""
    if lookups or state in (None, State.CURRENT):
        orders = Order.objects.filter(**lookups)
        orders = orders.filter(status=status) if status else orders
        yield in_state(orders, state) if state else orders
        return

    # Few orders are pending or failed, so these start from the totals' partial indexes.
    outdated = totals_job.outdated_sets() if is_busy() else []
    if state is State.PENDING and status in (None, Status.OPEN):
        yield Totals.objects.pending()
        yield from outdated
    elif state is State.FAILED and status is not Status.CONFIRMED:
        totals = Totals.objects.all()
        if status:
            totals = totals.filter(frozen=status is Status.CANCELLED)
        if outdated:
            changed = Order.objects.filter(totals_job.outdated(), pk=OuterRef("pk"))
            totals = totals.exclude(Exists(changed))
        yield totals.filter(FAILED)
        yield totals.filter(one_of("pk", drifted_ids()))

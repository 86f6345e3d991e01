"""Finds orders by status and state without reading the table, for the API and the admin."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Exists, Min, OuterRef, QuerySet

from orders.models import Order, RateChange, Status, Totals
from orders.totals.state import awaiting_reprice, in_state
from recalc import State
from recalc.states import FAILED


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
    repricing_from = RateChange.objects.aggregate(start=Min("done_order_id"))["start"]
    awaiting = Order.objects.filter(awaiting_reprice()) if repricing_from is not None else None
    if state is State.PENDING and status in (None, Status.OPEN):
        yield Totals.objects.pending()
        if awaiting is not None:
            yield awaiting.filter(pk__gt=repricing_from)
    elif state is State.FAILED and status is not Status.CONFIRMED:
        failed = Totals.objects.filter(FAILED)
        if status:
            failed = failed.filter(frozen=status is Status.CANCELLED)
        yield (
            failed
            if awaiting is None
            else failed.exclude(Exists(awaiting.filter(pk=OuterRef("pk"))))
        )

"""Finds the orders on a page of the list."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from django.db.models import Exists, Min, OuterRef, QuerySet
from pydantic import Field

from orders.api.paging import Paging
from orders.inputs import Code
from orders.models import Order, RateChange, Status, Totals
from orders.repricing import awaiting_reprice, in_state
from recalc import State
from recalc.models import PARKED


class OrderFilters(Paging):
    status: Status | None = None
    state: Annotated[State | None, Field(description="The state of the totals.")] = None
    reference: Code | None = None


def find_page(filters: OrderFilters) -> tuple[Sequence[int], str | None]:
    """Call this inside a `snapshot`."""
    ids: set[int] = set()
    for rows in _candidates(filters):
        page = rows.filter(pk__gt=filters.after).order_by("pk")[: filters.limit + 1]
        ids.update(page.values_list("pk", flat=True))
    return filters.cut(sorted(ids))


def _candidates(filters: OrderFilters) -> Iterator[QuerySet[Any]]:
    """Sets of orders or totals that together match, each of which an index holds in id order."""
    status, state = filters.status, filters.state
    if filters.reference or state in (None, State.CURRENT):
        given = filters.model_dump(include={"status", "reference"}, exclude_none=True)
        orders = Order.objects.filter(**given)
        yield in_state(orders, state) if state else orders
        return

    # Few orders are pending or failed, so these start from the totals' partial indexes.
    repricing_from = RateChange.objects.aggregate(start=Min("done_order_id"))["start"]
    awaiting = Order.objects.filter(awaiting_reprice()) if repricing_from is not None else None
    if state is State.PENDING and status in (None, Status.OPEN):
        yield Totals.objects.stale()
        if awaiting is not None:
            yield awaiting.filter(pk__gt=repricing_from)
    elif state is State.FAILED and status is not Status.CONFIRMED:
        failed = Totals.objects.filter(PARKED)
        if status:
            failed = failed.filter(frozen=status is Status.CANCELLED)
        yield (
            failed
            if awaiting is None
            else failed.exclude(Exists(awaiting.filter(pk=OuterRef("pk"))))
        )

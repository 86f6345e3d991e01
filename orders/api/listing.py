"""Finds the orders on a page of the list."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from orders.api.paging import Paging
from orders.inputs import Code
from orders.models import Order, Status
from orders.repricing import in_state
from recalc import State


class OrderFilters(Paging):
    status: Status | None = None
    state: Annotated[State | None, Field(description="The state of the totals.")] = None
    reference: Code | None = None


def find_page(filters: OrderFilters) -> tuple[Sequence[int], str | None]:
    orders = Order.objects.filter(
        pk__gt=filters.after,
        **filters.model_dump(include={"status", "reference"}, exclude_none=True),
    )
    matching = in_state(orders, filters.state) if filters.state else orders
    return filters.cut(
        list(matching.order_by("pk").values_list("pk", flat=True)[: filters.limit + 1])
    )

"""Finds the orders on a page of the list."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from orders.api.paging import Paging
from orders.editing.inputs import Code
from orders.models import Status
from orders.queries.find import first_ids, matching
from recalc import State


class OrderFilters(Paging):
    status: Status | None = None
    state: Annotated[State | None, Field(description="The state of the totals.")] = None
    reference: Code | None = None


def find_page(filters: OrderFilters) -> tuple[Sequence[int], str | None]:
    """Call this inside a `snapshot`."""
    exact = filters.model_dump(include={"reference"}, exclude_none=True)
    sets = matching(filters.status, filters.state, **exact)
    return filters.cut(first_ids(sets, filters.limit + 1, pk__gt=filters.after))

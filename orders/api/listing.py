"""Finds the orders on a page of the list."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

from orders.api.paging import Paging
from orders.editing.inputs import Code, Name
from orders.models import Status
from orders.queries.find import first_ids, matching
from recalc import State


def _read_moment(text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        if text[4] == "-":
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    message = "Must be a date or a time, such as 2027-01-31 or 2027-01-31T09:30:00Z. Send + as %2B."
    raise PydanticCustomError("invalid", message)


Moment = Annotated[datetime, BeforeValidator(_read_moment)]


class OrderFilters(Paging):
    status: Status | None = None
    state: Annotated[State | None, Field(description="The state of the totals.")] = None
    reference: Code | None = None
    customer: Annotated[Name | None, Field(description="The whole text, in its own case.")] = None
    created_after: Annotated[Moment | None, Field(description="At or after this time.")] = None
    created_before: Moment | None = None


def find_page(filters: OrderFilters) -> tuple[Sequence[int], str | None]:
    """Call this inside a `snapshot`."""
    lookups = filters.model_dump(include={"reference", "customer"}, exclude_none=True)
    if filters.created_after:
        lookups["created_at__gt"] = _just_before(filters.created_after)
    if filters.created_before:
        lookups["created_at__lte"] = _just_before(filters.created_before)
    sets = matching(filters.status, filters.state, **lookups)
    return filters.cut(first_ids(sets, filters.limit + 1, pk__gt=filters.after))


def _just_before(moment: datetime) -> datetime:
    """SQLite compares times as text, in which its own `.5` is less than Django's `.500000`."""
    return max(moment, datetime(1, 1, 2, tzinfo=UTC)) - timedelta(microseconds=1)

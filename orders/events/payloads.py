"""Loads numbered events, and gives them the form that the feed and webhooks share."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from typing_extensions import TypedDict  # pydantic cannot use typing's before Python 3.12

from orders.models import Event, EventType, Status
from orders.queries.damage import readable_totals
from orders.queries.present import OrderTotals, present_totals
from recalc import State
from recalc.sql import TolerantStatement, among, as_json, table_of


class NumberedEvent(NamedTuple):
    uuid: UUID
    sequence: int
    type: EventType
    created_at: datetime
    order_id: int
    reference: str | None
    status: Status
    generation: int
    settled_generation: int
    parked_generation: int
    error: str
    error_details: dict[str, str] | None
    currency: str
    subtotal: int | None
    discount: int | None
    shipping: int | None
    tax: int | None
    rounding: int
    total: int | None
    tax_by_rate: Any


class OrderEvent(TypedDict):
    """An order as it stood after one change. The highest `sequence` is the latest."""

    id: UUID
    sequence: int
    type: EventType
    created_at: datetime
    order_id: int
    reference: str | None
    currency: str
    status: Status
    generation: int
    totals: OrderTotals


def present(event: NumberedEvent) -> OrderEvent:
    event = readable_totals(event)
    state = State.of(event)
    return {
        "id": event.uuid,
        "sequence": event.sequence,
        "type": event.type,
        "created_at": event.created_at,
        "order_id": event.order_id,
        "reference": event.reference,
        "currency": event.currency,
        "status": event.status,
        "generation": event.generation,
        "totals": present_totals(event, state),
    }


def events_between(
    after: int, through: int, limit: int, types: Collection[str] = ()
) -> list[NumberedEvent]:
    """The first events in a range of sequence numbers, of the given types or else of all."""
    rows = _between(
        after=after, through=through, limit=limit, types=as_json(types or EventType.values)
    )
    return list(map(NumberedEvent._make, rows))


def events_at(sequences: Collection[int]) -> list[NumberedEvent]:
    return list(map(NumberedEvent._make, _at(sequences=as_json(sequences))))


def _select() -> sa.Select[Any]:
    event = table_of(Event).c
    numbered = sa.select(*(event[name] for name in NumberedEvent._fields))
    return numbered.where(event.sequence.is_not(None)).order_by(event.sequence)


@TolerantStatement
def _between() -> sa.ClauseElement:
    event = table_of(Event).c
    in_range = event.sequence > sa.bindparam("after"), event.sequence <= sa.bindparam("through")
    return _select().where(*in_range, among(event.type, "types")).limit(sa.bindparam("limit"))


@TolerantStatement
def _at() -> sa.ClauseElement:
    return _select().where(among(table_of(Event).c.sequence, "sequences"))

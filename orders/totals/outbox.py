"""Saves events in the transaction of the change, while it holds the totals' locks."""

from collections.abc import Collection
from functools import partial
from typing import Any

import sqlalchemy as sa
from django.db import transaction

import recalc
from orders.models import Endpoint, Event, EventType, Order, Totals
from orders.models.webhooks import WEBHOOKS_CHORE
from recalc.monitor import current_task_id
from recalc.sql import Statement, among, as_json, new_uuid, table_of

_COPIED = (
    *("order_id", "settled_generation", "parked_generation", "error", "error_details"),
    *("subtotal", "discount", "shipping", "tax", "rounding", "total", "tax_by_rate"),
)


def record(kind: EventType, order_ids: Collection[int]) -> None:
    if not order_ids:
        return
    saved = _record(kind=kind.value, ids=as_json(order_ids), task=current_task_id())
    if any(wants_webhooks for (wants_webhooks,) in saved):
        transaction.on_commit(partial(recalc.wake, WEBHOOKS_CHORE))


@Statement
def _record() -> sa.ClauseElement:
    """Returns, for each event, whether any endpoint wants webhooks."""
    order, totals = table_of(Order).c, table_of(Totals).c
    kind = sa.bindparam("kind", type_=sa.Text())
    edited, is_priced = (
        kind == EventType.EDITED.value,
        totals.settled_generation > totals.parked_generation,
    )
    values: dict[str, Any] = {
        "uuid": new_uuid(),
        "type": kind,
        "task_id": sa.bindparam("task", type_=sa.Text()),
        "reference": order.reference,
        "status": order.status,
        "currency": sa.func.coalesce(sa.func.nullif(totals.currency, ""), order.currency),
        # A later edit may have been committed since the figures' snapshot.
        "generation": sa.case(
            (kind == EventType.PRICED.value, totals.settled_generation),
            (edited & is_priced, totals.settled_generation),
            else_=totals.generation,
        ),
        **{name: totals[name] for name in _COPIED},
    }
    rows = sa.select(*values.values()).where(
        order.id == totals.order_id, among(totals.order_id, "ids")
    )
    endpoint = table_of(Endpoint).c
    any_endpoint = sa.select(endpoint.id).where(endpoint.enabled).exists()
    return table_of(Event).insert().from_select(list(values), rows).returning(any_endpoint)

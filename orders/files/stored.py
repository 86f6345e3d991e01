"""Reads whole orders, a few at a time, each with its lines and totals from one snapshot."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from orders import limits
from orders.files.lines import PLACES, LineRow
from orders.models import ImportKey, Line, Order
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.totals.state import with_state
from recalc.sql import Statement, among, as_json, fixed_point, one_of, snapshot, table_of

FIGURES = ("subtotal", "discount", "shipping", "tax", "total")
LINES_AT_ONCE = 20_000

_TOTALS = (*FIGURES, "tax_by_rate", "generation", "error")
_OWN_KEY = re.compile(r"order-([0-9]{1,19})-[0-9]+")


class Stored(NamedTuple):
    id: int
    key: str
    status: str
    state: str
    fields: dict[str, Any]
    totals: dict[str, Any]
    lines: dict[int, LineRow]


def read_orders(ids: Collection[int]) -> Iterator[Stored]:
    """Yield the orders that still exist, by id. No transaction is open while the caller works."""
    waiting = sorted(ids)
    while waiting:
        with snapshot():
            lines = _lines(ids=as_json(waiting), limit=LINES_AT_ONCE)
            count = len(waiting)
            if len(lines) == LINES_AT_ONCE:
                count = waiting.index(lines[-1][0])
                if not count:
                    count, lines = 1, _lines(ids=as_json(waiting[:1]), limit=limits.MAX_ID)
            orders = _orders(waiting[:count])
        del waiting[:count]
        lines_of = {
            order_id: {row[1]: row[2:] for row in rows}
            for order_id, rows in groupby(lines, itemgetter(0))
        }
        for order in orders:
            yield Stored(
                order["id"],
                order["import_key__key"] or _own_key(order["id"], order["created_at"]),
                order["status"],
                order["totals_state"],
                {name: order[name] for name in ORDER_FIELDS},
                {name: order[f"totals__{name}"] for name in _TOTALS},
                lines_of.get(order["id"], {}),
            )


def ids_by_reference(references: Collection[str]) -> dict[str, int]:
    return dict(_by_reference(references=as_json(references)))


def ids_by_key(keys: Collection[str]) -> dict[str, int]:
    """Find orders that were exported from this database under `keys`, or imported under them."""
    if not keys:
        return {}
    ids = [int(match[1]) for match in map(_OWN_KEY.fullmatch, keys) if match]
    born_here = Order.objects.filter(pk__in=[pk for pk in ids if pk <= limits.MAX_ID])
    found = {_own_key(pk, created): pk for pk, created in born_here.values_list("pk", "created_at")}
    return found | dict(ImportKey.objects.filter(one_of("key", keys)).values_list("key", "pk"))


def _own_key(order_id: int, created_at: datetime) -> str:
    # The time tells this order from the one with the same id in another database.
    return f"order-{order_id}-{created_at:%Y%m%d%H%M%S%f}"


def _orders(ids: list[int]) -> list[dict[str, Any]]:
    names = ("id", "status", "created_at", "totals_state", "import_key__key", *ORDER_FIELDS)
    orders = with_state(Order.objects.filter(one_of("id", ids))).order_by("pk")
    return list(orders.values(*names, *(f"totals__{name}" for name in _TOTALS)))


@Statement
def _lines() -> sa.ClauseElement:
    line = table_of(Line).c
    values = (
        fixed_point(line[name], PLACES[name]) if name in PLACES else line[name]
        for name in LINE_FIELDS
    )
    return (
        sa.select(line.order_id, line.id, *values)
        .where(among(line.order_id, "ids"))
        .order_by(line.order_id, line.id)
        .limit(sa.bindparam("limit"))
    )


@Statement
def _by_reference() -> sa.ClauseElement:
    order = table_of(Order).c
    return sa.select(order.reference, order.id).where(among(order.reference, "references"))

"""Reads orders with their totals and lines, in a fixed number of statements.

The models say which fields there are. Reads inside one `snapshot` see one moment.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from orders import limits
from orders.errors import OrderNotFoundError
from orders.models import Line, Order, Totals
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.queries.damage import DRIFTED, blank_unreadable, drifted_totals, readable_totals
from orders.queries.lines import PLACES, LineRow, row_type
from orders.totals.job import totals_job
from recalc import State
from recalc.clock import now_ms
from recalc.monitor import unrepaired
from recalc.sql import (
    UNREADABLE,
    Statement,
    TolerantStatement,
    among,
    as_json,
    fixed_point,
    snapshot,
    table_of,
    text_or_blank,
)
from recalc.watching import anything_waiting, undrained

LINES_AT_ONCE = 20_000

_TOTALS_DEFAULTS = {
    field.attname: field.get_default()
    for field in Totals._meta.concrete_fields
    if field.name != "memo"
}
TotalsRow: Any = row_type("TotalsRow", _TOTALS_DEFAULTS)
# An order that was inserted behind the triggers' back has no totals until its first edit.
_NO_TOTALS = TotalsRow(**_TOTALS_DEFAULTS | {"generation": 0})

Lines = dict[int, LineRow]


class OrderRecord(NamedTuple):
    id: int
    status: str
    created_at: datetime
    fields: dict[str, Any]
    totals: TotalsRow
    # The generation that callers see, and name in `If-Match`.
    generation: int
    # Whether a write by the ORM or SQL, or a change of rates, has yet to reach its totals.
    is_outdated: bool

    @property
    def state(self) -> State:
        if self.is_outdated or self.totals is _NO_TOTALS:
            return State.PENDING
        return State.FAILED if self.is_drifted else State.of(self.totals)

    @property
    def is_drifted(self) -> bool:
        return self.totals.error_code == DRIFTED and State.of(self.totals) is State.CURRENT


def read_order(order_id: int) -> OrderRecord:
    if found := read_orders([order_id]):
        return found[0]
    raise OrderNotFoundError(order_id)


def read_orders(ids: Collection[int]) -> list[OrderRecord]:
    """Those that exist, by id."""
    with snapshot():
        rows = _orders(ids=as_json(ids), now_ms=now_ms())
        outdated: Collection[int] = ()
        if any(waiting for waiting, *_ in rows[:1]):
            covered = Order.objects.filter(totals_job.outdated(), pk__in=ids)
            outdated = set(covered.values_list("pk", flat=True))
    records = []
    for _, drifted, generation, order_id, status, created, *values in rows:
        fields = dict(zip(ORDER_FIELDS, values, strict=False))
        totals = TotalsRow._make(values[len(fields) :])
        fields["created_at"] = created or UNREADABLE
        damaged = blank_unreadable(fields)
        created_at = fields.pop("created_at")
        totals = readable_totals(totals, damaged) if totals.order_id else _NO_TOTALS
        is_outdated = order_id in outdated
        if drifted and not is_outdated and State.of(totals) is State.CURRENT:
            totals = drifted_totals(totals)
        records.append(
            OrderRecord(order_id, status, created_at, fields, totals, generation, is_outdated)
        )
    return records


def read_whole_order(order_id: int) -> tuple[OrderRecord, Lines]:
    with snapshot():
        return read_order(order_id), _lines_of([order_id]).get(order_id, {})


def read_whole_orders(ids: Collection[int]) -> Iterator[tuple[OrderRecord, Lines]]:
    """Those that exist, by id, a few at a time. No transaction is open while the caller works."""
    waiting = sorted(ids)
    while waiting:
        with snapshot():
            lines, count = _lines_of(waiting, LINES_AT_ONCE), len(waiting)
            if sum(map(len, lines.values())) == LINES_AT_ONCE:
                # The last order's lines may be cut short. If it is also the first, read them all.
                count = waiting.index(max(lines))
                if not count:
                    count, lines = 1, _lines_of(waiting[:1])
            orders = read_orders(waiting[:count])
        del waiting[:count]
        for order in orders:
            yield order, lines.get(order.id, {})


def read_lines(line_ids: Collection[int]) -> Lines:
    return _by_id(_lines(ids=as_json(line_ids)))


def ids_by_reference(references: Collection[str]) -> dict[str, int]:
    return dict(by_reference(ids=as_json(references)))


def _lines_of(order_ids: Collection[int], limit: int = limits.MAX_ID) -> dict[int, Lines]:
    rows = _lines_of_orders(ids=as_json(order_ids), limit=limit)
    return {order_id: _by_id(own) for order_id, own in groupby(rows, itemgetter(0))}


def _by_id(rows: Any) -> Lines:
    return {line_id: LineRow._make(values) for _, line_id, *values in rows}


def select_orders(*columns: Any) -> sa.Select[Any]:
    """From the orders in `ids`, and their totals."""
    orders, totals = table_of(Order), table_of(Totals)
    # The second condition keeps PostgreSQL on the totals' index.
    joined = (totals.c.order_id == orders.c.id) & among(totals.c.order_id, "ids")
    rows = sa.select(*columns).select_from(orders.outerjoin(totals, joined))
    return rows.where(among(orders.c.id, "ids"))


def visible_generation() -> sa.ColumnElement[int]:
    """For `select_orders`. It counts the writes by the ORM or SQL that are still in the inbox."""
    totals = table_of(Totals).c
    waiting = sa.case((totals.frozen, 0), else_=undrained(totals_job.name, table_of(Order).c.id))
    return sa.func.coalesce(totals.generation, 0) + waiting


@TolerantStatement
def _orders() -> sa.ClauseElement:
    order, totals = table_of(Order).c, table_of(Totals).c
    findings = unrepaired(totals_job.name)
    key, generation = findings.selected_columns
    return select_orders(
        anything_waiting(),
        findings.where(key == sa.cast(order.id, sa.Text), generation == totals.generation).exists(),
        visible_generation(),
        *(order[name] for name in ("id", "status", "created_at", *ORDER_FIELDS)),
        *(totals[name] for name in TotalsRow._fields),
    ).order_by(order.id)


def select_lines(by: str) -> sa.Select[Any]:
    line = table_of(Line).c
    values = (_line_value(name) for name in LINE_FIELDS)
    rows = sa.select(line.order_id, line.id, *values).where(among(line[by], "ids"))
    return rows.order_by(line.order_id, line.id)


def _line_value(name: str) -> sa.ColumnElement[Any]:
    column = table_of(Line).c[name]
    if name in PLACES:
        return fixed_point(column, PLACES[name])
    return text_or_blank(column) if isinstance(column.type, sa.String) else column


_lines = Statement(lambda: select_lines("id"))
_lines_of_orders = Statement(lambda: select_lines("order_id").limit(sa.bindparam("limit")))


@Statement
def by_reference() -> sa.ClauseElement:
    order = table_of(Order).c
    return sa.select(order.reference, order.id).where(among(order.reference, "ids"))

"""Locks and reads all that a list of changes needs, in a fixed number of statements.

Locks are taken in the order of every other writer: totals, then orders, then lines, each by id.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import sqlalchemy as sa

from orders import limits
from orders.editing.changes import Create, Update
from orders.errors import TooManyLinesError
from orders.models import Line, Order, Totals
from orders.models.orders import ORDER_FIELDS
from orders.queries import read
from orders.queries.damage import blank_unreadable
from orders.queries.lines import LineRow
from recalc.sql import Pipeline, Row, Statement, TolerantStatement, among, as_json, table_of


@dataclass(slots=True)
class LockedOrder:
    id: int
    status: str
    fields: dict[str, Any]
    generation: int = 0
    # Known only if a change may add lines, or needs them all.
    line_count: int = 0
    # Those that the changes name, or all if one needs them.
    lines: read.Lines = field(default_factory=dict)


@dataclass(slots=True)
class Loaded:
    orders: dict[int, LockedOrder]
    # Orders of which someone else has locked a part, if we were not to wait.
    busy: set[int]
    # The order that has each of the references that the changes give.
    owners: dict[str, int]
    order_ids: Iterator[int]
    line_ids: Iterator[int]


class Loader:
    """Making one sends the statements. `finish` takes their rows, after the caller's own."""

    def __init__(self, db: Pipeline, changes: Sequence[Create | Update], *, wait: bool) -> None:
        self._db, self._wait = db, wait
        self._updates = updates = [change for change in changes if isinstance(change, Update)]
        creates = [change for change in changes if isinstance(change, Create)]

        references = {change.fields.get("reference") for change in changes if change.fields} - {
            None
        }
        self._owners = self._send(read.by_reference, references)
        upserted = {change.fields["reference"] for change in creates if change.upsert}
        if upserted:
            db.flush()
        owners: dict[str, int] = dict(self._owners if upserted else ())
        self._whole = {owners[reference] for reference in upserted & owners.keys()}
        new = [change for change in creates if change.fields["reference"] not in owners]

        ids = {change.order_id for change in updates} | self._whole
        self._totals = self._send(_lock_totals(wait), ids)
        self._orders = self._send(_lock_orders(wait), ids)
        named = {line_id for change in updates for line_id in change.line_ids}
        self._lines = self._send(_lock_lines("id", wait), named)
        # Read last, so that it counts any write that the locks have waited for.
        counted = {c.order_id for c in updates if c.add or (c.fields and "currency" in c.fields)}
        self._generations = self._send(_generations, ids, counted=as_json(counted | self._whole))

        line_count = sum(len(c.lines) for c in new) + sum(len(c.add) for c in updates)
        self._new_ids = db.new_ids(Order, len(new)), db.new_ids(Line, line_count)

    def finish(self) -> Loaded:
        self._db.flush()
        orders = {
            order_id: LockedOrder(order_id, status, dict(zip(ORDER_FIELDS, values, strict=True)))
            for order_id, status, *values in self._orders
        }
        for locked in orders.values():
            blank_unreadable(locked.fields)  # as readers show them, so that an edit can repair it
        locked_totals, busy = {order_id for (order_id,) in self._totals}, set()
        for order_id, generation, has_totals, line_count in self._generations:
            order = orders.get(order_id)
            if order and (self._wait or order_id in locked_totals or not has_totals):
                order.generation, order.line_count = generation, line_count or 0
            elif not self._wait:
                busy.add(order_id)
        _attach(self._lines, orders)
        busy |= self._with_skipped_lines(orders) | self._read_all_lines(orders)
        for order_id in busy:
            orders.pop(order_id, None)
        return Loaded(orders, busy, dict(self._owners), *self._new_ids)

    def _with_skipped_lines(self, orders: dict[int, LockedOrder]) -> set[int]:
        """Tell a line that is locked from one that is not there."""
        missing = {
            (change.order_id, line_id)
            for change in self._updates
            if not self._wait and change.order_id in orders
            for line_id in change.line_ids
            if line_id not in orders[change.order_id].lines
        }
        found = self._send(_find_lines, [line_id for _, line_id in missing])
        self._db.flush()
        return {order_id for order_id, _ in missing.intersection(found)}

    def _read_all_lines(self, orders: dict[int, LockedOrder]) -> set[int]:
        """For an upsert to match, or a new currency to check. Returns the orders found busy."""
        whole = self._whole & orders.keys()
        for change in self._updates:
            order, currency = orders.get(change.order_id), (change.fields or {}).get("currency")
            if order and currency and currency != order.fields["currency"]:
                whole.add(order.id)
        if sum(orders[order_id].line_count for order_id in whole) > limits.MAX_LINES_READ:
            raise TooManyLinesError(limits.MAX_LINES_READ)
        rows = self._send(_lock_lines("order_id", self._wait), whole)
        self._db.flush()
        _attach(rows, orders)
        skipped = {i for i in whole if len(orders[i].lines) < orders[i].line_count}
        return set() if self._wait else skipped

    def _send(self, statement: Statement, keys: Collection[Any], **more: Any) -> list[Row]:
        return self._db.send(statement, ids=as_json(keys), **more) if keys else []


def _attach(lines: list[Row], orders: dict[int, LockedOrder]) -> None:
    for order_id, line_id, *values in lines:
        if order_id in orders:
            orders[order_id].lines[line_id] = LineRow._make(values)


def _locking(rows: sa.Select[Any], wait: bool) -> Statement:
    # FOR NO KEY UPDATE, which does not block the checks of foreign keys.
    return TolerantStatement(lambda: rows.with_for_update(key_share=True, skip_locked=not wait))


@cache
def _lock_totals(wait: bool) -> Statement:
    key = table_of(Totals).c.order_id
    return _locking(sa.select(key).where(among(key, "ids")).order_by(key), wait)


@cache
def _lock_orders(wait: bool) -> Statement:
    order = table_of(Order).c
    rows = sa.select(order.id, order.status, *(order[name] for name in ORDER_FIELDS))
    return _locking(rows.where(among(order.id, "ids")).order_by(order.id), wait)


@cache
def _lock_lines(by: str, wait: bool) -> Statement:
    return _locking(read.select_lines(by), wait)


@Statement
def _find_lines() -> sa.ClauseElement:
    line = table_of(Line).c
    return sa.select(line.order_id, line.id).where(among(line.id, "ids"))


@Statement
def _generations() -> sa.ClauseElement:
    order, totals = table_of(Order).c, table_of(Totals).c
    lines = sa.select(sa.func.count()).where(table_of(Line).c.order_id == order.id)
    return read.select_orders(
        order.id,
        read.visible_generation(),
        totals.order_id.is_not(None),
        sa.case((among(order.id, "counted"), lines.scalar_subquery())),
    )

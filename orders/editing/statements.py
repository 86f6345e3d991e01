"""The reads and writes of an edit. They check nothing and touch nothing: `editing` does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from orders.editing.rules import Values
from orders.models import Line, Order
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from recalc.sql import (
    PreparedStatement,
    Statement,
    among,
    as_json,
    insert_many,
    table_of,
    update_many,
)

_LINE_COLUMNS = ("id", *LINE_FIELDS)


class Locked(NamedTuple):
    order: dict[str, Any]
    line_count: int
    lines: dict[int, dict[str, Any]]


def read(order_id: int, generation: int, line_ids: Sequence[int]) -> Locked:
    """Read a locked order that was at `generation`, and those of the lines that are its own."""
    line_id = line_ids[0] if len(line_ids) == 1 else None
    [(line_count, *row)] = _order_and_line(id=order_id, generation=generation, line_id=line_id)
    order, line = row[: len(ORDER_FIELDS)], row[len(ORDER_FIELDS) :]
    found = _lines(ids=as_json(line_ids)) if len(line_ids) > 1 else [tuple(line)]
    lines = {
        values[0]: dict(zip(_LINE_COLUMNS, values, strict=True))
        for owner, *values in found
        if owner == order_id
    }
    return Locked(dict(zip(ORDER_FIELDS, order, strict=True)), line_count, lines)


def insert_order(order: Values) -> int:
    return insert_many(Order, ORDER_FIELDS, [_row(order, ORDER_FIELDS)])[0]


def update_order(order_id: int, order: Values) -> None:
    _update_order(key=order_id, **order)


def insert_lines(order_id: int, lines: Sequence[dict[str, Any]]) -> list[int]:
    """Also gives each line its `id`."""
    if not lines:
        return []
    rows = [(order_id, *_row(line, LINE_FIELDS)) for line in lines]
    ids = insert_many(Line, ("order_id", *LINE_FIELDS), rows)
    for line, line_id in zip(lines, ids, strict=True):
        line["id"] = line_id
    return ids


def update_lines(lines: Sequence[Values]) -> None:
    if len(lines) == 1 and lines[0]["taxes"] is None:  # a plain parameter cannot hold JSON
        # For a set, PostgreSQL expects a hundred rows, and would sooner scan a small table.
        _update_line(key=lines[0]["id"], **lines[0])
    elif lines:
        update_many(Line, LINE_FIELDS, [_row(line, _LINE_COLUMNS) for line in lines])


def delete_lines(ids: Sequence[int]) -> None:
    if ids:
        _delete_lines(ids=as_json(ids))


def _row(values: Values, names: Sequence[str]) -> tuple[Any, ...]:
    return tuple(values[name] for name in names)


@PreparedStatement
def _order_and_line() -> sa.ClauseElement:
    """The number of lines, the order's fields, and the line or nulls.

    Every write raises the generation, so a count that was noted at `generation` still holds.
    """
    orders, lines = table_of(Order), table_of(Line)
    order, key = orders.c, sa.bindparam("id", type_=orders.c.id.type)
    counted = sa.select(sa.func.count()).where(lines.alias().c.order_id == key)
    line_count = counted.scalar_subquery()
    columns = *(order[name] for name in ORDER_FIELDS), *_line_columns()
    joined = orders.outerjoin(lines, lines.c.id == sa.bindparam("line_id"))
    return sa.select(line_count, *columns).select_from(joined).where(order.id == key)


@Statement
def _lines() -> sa.ClauseElement:
    return sa.select(*_line_columns()).where(among(table_of(Line).c.id, "ids"))


def _line_columns() -> list[sa.Column[Any]]:
    return [table_of(Line).c[name] for name in ("order_id", *_LINE_COLUMNS)]


def _update_one(model: type[Order | Line], names: Sequence[str]) -> sa.ClauseElement:
    table = table_of(model)
    update = table.update().where(table.c.id == sa.bindparam("key"))
    return update.values({name: sa.bindparam(name) for name in names})


_update_order = PreparedStatement(lambda: _update_one(Order, ORDER_FIELDS))
_update_line = PreparedStatement(lambda: _update_one(Line, LINE_FIELDS))


@Statement
def _delete_lines() -> sa.ClauseElement:
    return table_of(Line).delete().where(among(table_of(Line).c.id, "ids"))

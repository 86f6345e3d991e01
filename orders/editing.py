"""The one write path for the API and the admin. Each call is all or nothing.

It takes values of the models' own types, and its number of statements does not depend on the
number of lines.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa
from django.db import IntegrityError, transaction

from orders import history, rules
from orders.errors import InvalidEditError, OrderChangedError, OrderNotFoundError
from orders.models import Change, Line, Order
from orders.rules import LINE_DEFAULTS, ORDER_DEFAULTS, Values
from orders.totals import totals_job
from recalc import Lane
from recalc.sql import (
    PreparedStatement,
    Statement,
    among,
    as_json,
    insert_many,
    table_of,
    update_many,
)
from recalc.touching import touch_new

ORDER_FIELDS = tuple(ORDER_DEFAULTS)
LINE_FIELDS = tuple(LINE_DEFAULTS)


class Edit(NamedTuple):
    id: int
    generation: int
    added: list[int]


def create_order(fields: Values, lines: Sequence[Values] = (), *, actor: str) -> Edit:
    order = rules.merge_order(ORDER_DEFAULTS, fields)
    rules.check_line_count(len(lines), "lines")
    new_lines = _complete_lines(lines, order["currency"], "lines")
    totals_job.admit()
    with _unique_reference(order), transaction.atomic():
        [order_id] = insert_many(Order, ORDER_FIELDS, [_row(order, ORDER_FIELDS)])
        touch_new(totals_job, [order_id])
        added = _insert_lines(order_id, new_lines)
        given = history.differences(ORDER_DEFAULTS, order)
        count = len(added)
        history.record(
            order_id, 1, actor, "created", lines_after=count, fields=given, line_count=count
        )
    return Edit(order_id, 1, added)


def edit_order(
    order_id: int,
    fields: Values | None = None,
    *,
    add: Sequence[Values] = (),
    update: Sequence[Values] = (),
    remove: Sequence[int] = (),
    actor: str,
    seen_generation: int | None = None,
    lane: Lane = Lane.LIVE,
) -> Edit:
    """Change fields and lines together. Each of `update` has the line's `id` and its changes."""
    if lane is Lane.LIVE:
        totals_job.admit(order_id)
    with transaction.atomic():
        generation = _touch(order_id, seen_generation, lane=lane)
        [(line_count, *stored)] = _order(id=order_id, generation=generation - 1)
        old = dict(zip(ORDER_FIELDS, stored, strict=True))
        order = rules.merge_order(old, fields) if fields else old
        currency = order["currency"]
        changed = history.differences(old, order)
        if changed:
            with _unique_reference(order):
                _update_order(key=order_id, **order)

        updated, removed = _change_lines(order_id, update, remove, currency)
        new_lines = _complete_lines(add, currency, "add")
        line_count += len(new_lines) - len(removed)
        if new_lines:
            rules.check_line_count(line_count, "add")
        added = _insert_lines(order_id, new_lines)
        if "currency" in changed:
            _check_discounts(order_id, currency)

        history.record(
            order_id,
            generation,
            actor,
            "edited",
            lines_after=line_count,
            fields=changed,
            added=history.describe_lines(new_lines),
            updated=updated,
            removed=history.describe_lines(removed),
        )
    return Edit(order_id, generation, added)


def recalculate(order_id: int, *, actor: str, seen_generation: int | None = None) -> Edit:
    """Price an order again without waiting for quiet. This also revives a parked order."""
    totals_job.admit(order_id)
    with transaction.atomic():
        generation = _touch(order_id, seen_generation, hurry=True)
        history.record(order_id, generation, actor, "recalculated")
    return Edit(order_id, generation, [])


def check_unchanged(generation: int, seen_generation: int | None) -> None:
    if seen_generation not in (None, generation):
        raise OrderChangedError("The order has changed since it was read. Read it again.")


def _touch(
    order_id: int, seen_generation: int | None, *, lane: Lane = Lane.LIVE, hurry: bool = False
) -> int:
    generation = totals_job.touch_many([order_id], lane=lane, hurry=hurry).get(order_id)
    if generation is None:
        raise OrderNotFoundError(order_id)
    check_unchanged(generation - 1, seen_generation)
    return generation


@contextmanager
def _unique_reference(order: Values) -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:
        if "reference" not in str(error):
            raise
        message = f'Another order has the reference "{order["reference"]}".'
        raise InvalidEditError("reference", message) from None


def _row(values: Values, names: Sequence[str]) -> tuple[Any, ...]:
    return tuple(values[name] for name in names)


def _complete_lines(lines: Sequence[Values], currency: str, path: str) -> list[dict[str, Any]]:
    complete = [{**LINE_DEFAULTS, **line} for line in lines]
    for index, line in enumerate(complete):
        rules.check_line(line, currency, f"{path}.{index}")
    return complete


def _insert_lines(order_id: int, lines: list[dict[str, Any]]) -> list[int]:
    if not lines:
        return []
    rows = [(order_id, *_row(line, LINE_FIELDS)) for line in lines]
    ids = insert_many(Line, ("order_id", *LINE_FIELDS), rows)
    for line, line_id in zip(lines, ids, strict=True):
        line["id"] = line_id
    return ids


def _change_lines(
    order_id: int, update: Sequence[Values], remove: Sequence[int], currency: str
) -> tuple[list[Values], list[Values]]:
    """Returns the history's account of the updates, and the removed lines."""
    named = [(f"update.{index}.id", change["id"]) for index, change in enumerate(update)]
    named += [(f"remove.{index}", line_id) for index, line_id in enumerate(remove)]
    if not named:
        return [], []
    ids = [line_id for _, line_id in named]
    stored = {
        row[1]: dict(zip(("id", *LINE_FIELDS), row[1:], strict=True))
        for row in (_line(id=ids[0]) if len(ids) == 1 else _lines(ids=as_json(ids)))
        if row[0] == order_id
    }
    seen = set()
    for path, line_id in named:
        if line_id not in stored:
            raise InvalidEditError(path, f"Order {order_id} has no line {line_id}.")
        if line_id in seen:
            raise InvalidEditError(path, f"Line {line_id} is named more than once.")
        seen.add(line_id)

    lines = []
    updated: list[Values] = []
    for index, change in enumerate(update):
        old = stored[change["id"]]
        line = {**old, **change}
        rules.check_line(line, currency, f"update.{index}")
        if changed := history.differences(old, change):
            lines.append(line)
            naming = {name: line[name] for name in ("id", "sku", "description")}
            updated.append(naming | {"fields": changed})
    if len(lines) == 1:
        # For a set, PostgreSQL expects a hundred rows, and would sooner scan a small table.
        _update_line(key=lines[0]["id"], **lines[0])
    elif lines:
        update_many(Line, LINE_FIELDS, [_row(line, ("id", *LINE_FIELDS)) for line in lines])
    if remove:
        _delete_lines(ids=as_json(remove))
    return updated, [stored[line_id] for line_id in remove]


def _check_discounts(order_id: int, currency: str) -> None:
    """A line's discount may have more decimals than the order's new currency."""
    for line in Line.objects.filter(order_id=order_id).exclude(discount=0).values():
        try:
            rules.check_line(line, currency, "")
        except InvalidEditError as error:
            raise InvalidEditError("currency", f"Line {line['id']}: {error}") from None


@PreparedStatement
def _order() -> sa.ClauseElement:
    """The number of lines, and then the order's fields.

    Every write raises the generation, so a count that was noted at `generation` still holds.
    """
    order, change = table_of(Order).c, table_of(Change).c
    key = sa.bindparam("id", type_=order.id.type)
    noted = sa.select(change.lines_after).where(
        change.order_id == key, change.generation == sa.bindparam("generation")
    )
    counted = sa.select(sa.func.count()).where(table_of(Line).c.order_id == key)
    line_count = sa.func.coalesce(noted.limit(1).scalar_subquery(), counted.scalar_subquery())
    return sa.select(line_count, *(order[name] for name in ORDER_FIELDS)).where(order.id == key)


def _update_one(model: type[Order | Line], names: Sequence[str]) -> sa.ClauseElement:
    table = table_of(model)
    update = table.update().where(table.c.id == sa.bindparam("key"))
    return update.values({name: sa.bindparam(name) for name in names})


_update_order = PreparedStatement(lambda: _update_one(Order, ORDER_FIELDS))
_update_line = PreparedStatement(lambda: _update_one(Line, LINE_FIELDS))


def _select_lines(which: sa.ColumnElement[bool]) -> sa.ClauseElement:
    line = table_of(Line).c
    return sa.select(*(line[name] for name in ("order_id", "id", *LINE_FIELDS))).where(which)


_line = PreparedStatement(lambda: _select_lines(table_of(Line).c.id == sa.bindparam("id")))
_lines = Statement(lambda: _select_lines(among(table_of(Line).c.id, "ids")))


@Statement
def _delete_lines() -> sa.ClauseElement:
    return table_of(Line).delete().where(among(table_of(Line).c.id, "ids"))

"""The one write path for the API and the admin. Each call is all or nothing.

It takes values of the models' own types, and its number of statements does not depend on the
number of lines.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction

from orders.editing import history, rules, statements
from orders.editing.rules import Values
from orders.errors import InvalidEditError, OrderChangedError, OrderNotFoundError
from orders.models import Line
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.totals.job import totals_job
from recalc import Lane


class Edit(NamedTuple):
    id: int
    generation: int
    added: list[int]


def create_order(fields: Values, lines: Sequence[Values] = (), *, actor: str) -> Edit:
    order = rules.merge_order(ORDER_DEFAULTS, fields)
    rules.check_line_count(len(lines), "lines")
    new_lines = _complete_lines(lines, order["currency"], "lines")
    totals_job.admit()
    with _unique_reference(order), totals_job.unwatched():
        order_id = statements.insert_order(order)
        totals_job.touch_new([order_id])
        added = statements.insert_lines(order_id, new_lines)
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
    with totals_job.unwatched():
        generation = _touch(order_id, seen_generation, lane=lane)
        line_ids = [*(change["id"] for change in update), *remove]
        old, line_count, lines = statements.read(order_id, generation - 1, line_ids)
        order = rules.merge_order(old, fields) if fields else old
        currency = order["currency"]
        changed = history.differences(old, order)
        if changed:
            with _unique_reference(order):
                statements.update_order(order_id, order)

        updated, removed = _change_lines(order_id, lines, update, remove, currency)
        new_lines = _complete_lines(add, currency, "add")
        line_count += len(new_lines) - len(removed)
        if new_lines:
            rules.check_line_count(line_count, "add")
        added = statements.insert_lines(order_id, new_lines)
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
    """Price an order again without waiting for quiet. This also retries a failed order."""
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
    if seen_generation is not None:
        generation = totals_job.lock([order_id])[order_id].generation
    check_unchanged(generation - 1, seen_generation)
    return generation


@contextmanager
def _unique_reference(order: Values) -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:
        # The reference is an order's only unique field besides its id.
        cause: Any = error.__cause__
        code = getattr(cause, "sqlstate", None) or cause.sqlite_errorname
        if code not in {"23505", "SQLITE_CONSTRAINT_UNIQUE"}:
            raise
        message = f'Another order has the reference "{order["reference"]}".'
        raise InvalidEditError("reference", message) from None


def _complete_lines(lines: Sequence[Values], currency: str, path: str) -> list[dict[str, Any]]:
    return [
        rules.merge_line(LINE_DEFAULTS, line, currency, f"{path}.{index}")
        for index, line in enumerate(lines)
    ]


def _change_lines(
    order_id: int,
    stored: Mapping[int, Values],
    update: Sequence[Values],
    remove: Sequence[int],
    currency: str,
) -> tuple[list[Values], list[Values]]:
    """Returns the history's account of the updates, and the removed lines."""
    named = [(f"update.{index}.id", change["id"]) for index, change in enumerate(update)]
    named += [(f"remove.{index}", line_id) for index, line_id in enumerate(remove)]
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
        line = rules.merge_line(old, change, currency, f"update.{index}")
        if changed := history.differences(old, line):
            lines.append(line)
            naming = {name: line[name] for name in ("id", "sku", "description")}
            updated.append(naming | {"fields": changed})
    statements.update_lines(lines)
    statements.delete_lines(remove)
    return updated, [stored[line_id] for line_id in remove]


def _check_discounts(order_id: int, currency: str) -> None:
    """A line's discount may have more decimals than the order's new currency."""
    for line in Line.objects.filter(order_id=order_id).exclude(discount=0).values():
        try:
            rules.check_line(line, currency, "")
        except InvalidEditError as error:
            raise InvalidEditError("currency", f"Line {line['id']}: {error}") from None

"""Saves one chunk of whole orders in one short transaction."""

from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from django.db import IntegrityError

from orders import editing
from orders.editing import history, lifecycle
from orders.errors import OrderChangedError
from orders.files.planner import Step
from orders.models import ImportKey, Line, Order, Status
from orders.models.orders import ORDER_DEFAULTS, ORDER_FIELDS
from orders.queries.lines import text_columns
from orders.totals.job import totals_job
from recalc import Lane
from recalc.sql import insert_many

_order_row = itemgetter(*ORDER_FIELDS)


def save(steps: list[Step], actor: str) -> None:
    """Raises `OrderChangedError`, having saved nothing, if the steps are out of date."""
    new = [step for step in steps if step.order_id is None]
    old = {step.order_id: step for step in steps if step.order_id is not None and step.writes}
    # Made before the transaction, during which SQLite's other writers wait.
    lines = text_columns([line for step in new for line in step.draft.lines])
    line_columns = _without_defaults(Line, lines)
    with totals_job.unwatched():
        seen = {order_id: step.generation for order_id, step in old.items()}
        if old and not _lock_unchanged(seen):
            raise OrderChangedError("Someone else is changing the same orders.")
        for order_id, step in old.items():
            if step.edit:
                editing.edit_order(order_id, **step.edit._asdict(), actor=actor, lane=Lane.BULK)
        created = _create(new, line_columns, actor) if new else {}
        for status in Status.CONFIRMED, Status.CANCELLED:
            if closing := {
                k: step.outcome for k, step in (old | created).items() if step.closing == status
            }:
                lifecycle.close_locked(closing, status, actor)


def _lock_unchanged(seen: dict[int, int | None]) -> bool:
    sealed = len(totals_job.lock(seen)) == len(seen) and totals_job.seal(seen)
    return sealed and {key: row.generation for key, row in totals_job.lock(seen).items()} == seen


def _create(steps: list[Step], line_columns: dict[str, list[Any]], actor: str) -> dict[int, Step]:
    drafts = [step.draft for step in steps]
    columns = zip(*(_order_row(draft.fields) for draft in drafts), strict=True)
    fields = _without_defaults(Order, dict(zip(ORDER_FIELDS, columns, strict=True)))
    try:
        ids = insert_many(Order, list(fields), zip(*fields.values(), strict=True))
        by_id = dict(zip(ids, drafts, strict=True))
        if keys := [(order_id, draft.key) for order_id, draft in by_id.items() if draft.key]:
            insert_many(ImportKey, ("order_id", "key"), keys)
    except IntegrityError as error:
        raise OrderChangedError("Someone else is creating the same orders.") from error
    totals_job.touch_new(ids, Lane.BULK)
    owners = chain.from_iterable(repeat(key, len(draft.lines)) for key, draft in by_id.items())
    if line_columns:
        insert_many(
            Line, ("order_id", *line_columns), zip(owners, *line_columns.values(), strict=True)
        )
    entries = (
        (
            key,
            1,
            {"fields": history.differences(ORDER_DEFAULTS, d.fields), "line_count": len(d.lines)},
        )
        for key, d in by_id.items()
    )
    history.record_many(entries, actor, "created")
    return dict(zip(ids, steps, strict=True))


def _without_defaults(
    model: type[Order | Line], columns: Mapping[str, Iterable[Any]]
) -> dict[str, list[Any]]:
    """Most files leave most columns as the database would fill them, and each one costs time."""
    kept = {}
    for name, column in columns.items():
        field: Any = model._meta.get_field(name)
        values = list(column)
        if values.count(None if field.null else field.db_default) < len(values):
            kept[name] = values
    return kept

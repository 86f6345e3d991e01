"""Saves any number of submissions in one transaction: load, plan, write.

On PostgreSQL the locks and reads are one round trip, and the writes and the commit another.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from django.db import IntegrityError, transaction

from orders.editing import answers, history
from orders.editing.changes import GuardFailed, Outcome, Result, Submission
from orders.editing.load import Loader, LockedOrder
from orders.editing.plan import Plan
from orders.errors import OrderBusyError
from orders.models import Line, Order
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.queries.lines import text_columns
from orders.totals.job import totals_job
from recalc import Lane
from recalc.sql import Pipeline, Row, Statement, among, as_json, inserting, table_of, updating

TRIES = 3
MANY_ROWS = 200

_order_row = itemgetter(*ORDER_FIELDS)


def commit(
    submissions: Sequence[Submission],
    *,
    wait: bool = True,
    small: bool = False,
    lock_timeout_ms: int | None = None,
    on_commit: Callable[[], None] | None = None,
) -> list[Outcome]:
    """Unless it is to `wait`, a change to an order that someone has locked gets `OrderBusyError`.

    `small` promises few rows. `on_commit` runs before Redis is told.
    """
    for tries_left in reversed(range(TRIES)):
        try:
            with totals_job.editing(small=small, lock_timeout_ms=lock_timeout_ms) as db:
                if on_commit:
                    transaction.on_commit(on_commit)
                return _save(db, submissions, wait=wait)
        except IntegrityError:
            # Someone has taken a reference or a key since we looked. The next try sees that.
            if not tries_left:
                raise
    raise AssertionError


def _save(db: Pipeline, submissions: Sequence[Submission], *, wait: bool) -> list[Outcome]:
    guards = {each.guard for each in submissions if each.guard}
    guarded = {guard: db.send(guard.statement, **dict(guard.parameters)) for guard in guards}
    loader = Loader(db, [change for each in submissions for change in each.changes], wait=wait)
    # After the locks, so that a retry which has waited for its first try finds the answer.
    earlier = answers.request(db, [each.key for each in submissions if each.key])
    plan = Plan(loader.finish())
    known, new = answers.by_key(earlier), {}

    outcomes: list[Outcome] = []
    for changes, actor, _, key, answer, guard in submissions:
        if guard and guarded[guard] != [guard.row]:
            outcomes.append(GuardFailed())
            continue
        if key and (first := known.get((key.caller_id, key.key))):
            outcomes.append(first)
            continue
        results = [plan.apply(change, actor) for change in changes]
        outcomes.append(results)
        # A submission that only met locks will be sent again, and so must not use up its key.
        if key and (first := answer(results)) and not _only_met_locks(results):
            known[key.caller_id, key.key] = new[key] = first

    _write_orders(db, plan)
    _write_lines(db, plan)
    _touch(db, plan, submissions[0].lane)
    history.save(db, plan.history)
    answers.save(db, new)
    return outcomes


def _only_met_locks(results: list[Result]) -> bool:
    return bool(results) and all(isinstance(result, OrderBusyError) for result in results)


def _write_orders(db: Pipeline, plan: Plan) -> None:
    def rows(ids: Collection[int]) -> list[Row]:
        return [(i, *_order_row(plan.orders[i].fields)) for i in sorted(ids)]

    if len(plan.renamed) > 1:
        # One may take the reference that another gives up, in whatever order they are written.
        _send(db, updating(Order, ("reference",)), [(i, None) for i in plan.renamed])
    _send(db, updating(Order, ORDER_FIELDS), rows(plan.changed - plan.created))
    if created := rows(plan.created):
        _insert(
            db, Order, dict(zip(("id", *ORDER_FIELDS), zip(*created, strict=True), strict=True))
        )


def _write_lines(db: Pipeline, plan: Plan) -> None:
    def columns(orders: dict[int, LockedOrder]) -> dict[str, Iterable[Any]]:
        lines = [order.lines[line_id] for line_id, order in orders.items()]
        return {"id": orders, **text_columns(lines)}

    if plan.removed_lines:
        db.send(_delete_lines, ids=as_json(plan.removed_lines))
    if plan.updated_lines:
        # One field, such as the quantity, is common enough for a statement of its own.
        names = (
            tuple(plan.updated_line_fields) if len(plan.updated_line_fields) == 1 else LINE_FIELDS
        )
        rows = zip(*itemgetter("id", *names)(columns(plan.updated_lines)), strict=True)
        _send(db, updating(Line, names), list(rows))
    if plan.added_lines:
        owners = [order.id for order in plan.added_lines.values()]
        _insert(db, Line, columns(plan.added_lines) | {"order_id": owners})


def _insert(db: Pipeline, model: type[Order | Line], columns: Mapping[str, Iterable[Any]]) -> None:
    """Many rows leave out the columns that the database would fill alike, as each costs time."""
    kept = {}
    for name, column in columns.items():
        field: Any = model._meta.get_field(name)
        values = list(column)
        default = None if field.null else field.db_default
        if len(values) < MANY_ROWS or values.count(default) < len(values):
            kept[name] = values
    _send(db, inserting(model, tuple(kept)), list(zip(*kept.values(), strict=True)))


def _touch(db: Pipeline, plan: Plan, lane: Lane | None) -> None:
    for hurry, ids in (False, plan.touches.keys() - plan.hurried), (True, plan.hurried):
        counts = {order_id: plan.touches[order_id] for order_id in sorted(ids)}
        totals_job.touch_edits(db, counts, plan.edited, lane=lane, hurry=hurry)


def _send(db: Pipeline, statement: Statement, rows: list[Row]) -> None:
    if rows:
        db.send(statement, rows=as_json(rows))


@Statement
def _delete_lines() -> Any:
    return table_of(Line).delete().where(among(table_of(Line).c.id, "ids"))

"""Confirms, cancels and deletes orders."""

from collections.abc import Callable, Collection
from decimal import Decimal

from django.db import models, transaction

import recalc
from orders import history
from orders.editing import check_unchanged
from orders.errors import NotConfirmableError, OrderChangedError, OrderNotFoundError
from orders.events import outbox
from orders.models import EventType, Order, Status, Totals
from orders.pricing.money import format_amount
from orders.repricing import in_state
from orders.totals import totals_job
from recalc.computing import Round
from recalc.freezing import evaluate, freeze
from recalc.sql.derived import Standing

UNLOCKED_TRIES = 2

_EVENTS = {Status.CONFIRMED: EventType.CONFIRMED, Status.CANCELLED: EventType.CANCELLED}

Hook = Callable[[], None] | None


def confirm(
    order_id: int,
    *,
    actor: str,
    seen_generation: int | None = None,
    seen_total: Decimal | None = None,
    on_frozen: Hook = None,
) -> None:
    """Price an order afresh and freeze it. `on_frozen` runs last in the freezing transaction.

    With `seen_generation`, neither the order nor that generation's totals may have changed.
    With `seen_total`, no other total is frozen.
    """
    _close(order_id, Status.CONFIRMED, actor, seen_generation, on_frozen, seen_total)


def cancel(
    order_id: int, *, actor: str, seen_generation: int | None = None, on_frozen: Hook = None
) -> None:
    """Freeze an order with totals that match its lines, or with the reason why there are none."""
    _close(order_id, Status.CANCELLED, actor, seen_generation, on_frozen)


def delete(order_id: int, *, actor: str, seen_generation: int | None = None) -> None:
    with transaction.atomic():
        generation = _lock(order_id).generation
        check_unchanged(generation, seen_generation)
        Order.objects.filter(pk=order_id).delete()
        history.record(order_id, generation, actor, "deleted")


def close_locked(order_ids: Collection[int], status: Status, round_: Round | None) -> None:
    """Freeze orders on the terms of `recalc.freezing.freeze`, and save their events."""
    freeze(totals_job, order_ids, round_)
    # The plain queryset, as the orders' own would touch them and refuses a status.
    models.QuerySet(Order).filter(pk__in=order_ids).update(status=status)
    outbox.record(_EVENTS[status], order_ids)


def _close(
    order_id: int,
    status: Status,
    actor: str,
    seen: int | None,
    on_frozen: Hook,
    seen_total: Decimal | None = None,
) -> None:
    for attempt in range(UNLOCKED_TRIES + 1):
        # Under constant editing the last try prices with the lock held, if pricing is local.
        under_lock = attempt == UNLOCKED_TRIES and not totals_job.remote
        round_ = None if under_lock else _price(order_id, status)
        with transaction.atomic():
            row = _lock(order_id)
            if row.frozen:
                raise recalc.FrozenError(totals_job.frozen_message(order_id))
            check_unchanged(row.generation, seen)
            if under_lock:
                round_ = _price(order_id, status)
            if not _holds(round_, row):
                continue
            if round_ and status is Status.CONFIRMED:
                _require_figures(round_, order_id)
                unseen = seen_total not in (None, _total(round_, order_id))
                was_read = unseen or seen is not None
                if was_read and _is_outdated(row, round_):
                    totals_job.touch(order_id, hurry=True)
                    break
                if unseen:
                    break
            close_locked([order_id], status, round_)
            history.record(order_id, row.generation + 1, actor, status.value)
            if on_frozen:
                on_frozen()
            return
    else:
        raise NotConfirmableError("The order is being edited. Try again.", passing=True)
    raise OrderChangedError("The total has changed since it was read. Read the order again.")


def _price(order_id: int, status: Status) -> Round | None:
    """Cancelling keeps current totals as they are, which may spare a paid call."""
    current = in_state(Order.objects.filter(pk=order_id), recalc.State.CURRENT)
    if status is Status.CANCELLED and current.exists():
        return None
    # With no round, as for an order that has only just appeared, a confirm must not go ahead.
    return evaluate(totals_job, order_id) or Round(0, {})


def _holds(round_: Round | None, row: Standing) -> bool:
    """Whether what was priced, or what is stored, still belongs to the locked row."""
    if round_ is None:
        return row.settled_generation == row.generation
    priced = row.key in round_.results or row.key in round_.failures
    return priced and round_.standings[row.key].generation == row.generation


def _lock(order_id: int) -> Standing:
    rows = totals_job.rows.lock([order_id])
    if not rows:
        raise OrderNotFoundError(order_id)
    return rows[0]


def _require_figures(round_: Round, order_id: int) -> None:
    if failure := round_.failures.get(order_id):
        passing = isinstance(failure, recalc.TransientError)
        raise NotConfirmableError(f"The order cannot be priced. {failure}", passing=passing)


def _total(round_: Round, order_id: int) -> Decimal:
    figures = round_.results[order_id]
    return Decimal(format_amount(figures["total"], figures["currency"]))


def _is_outdated(row: Standing, round_: Round) -> bool:
    """Whether the latest generation is settled, but with other figures than the fresh ones."""
    if row.settled_generation != row.generation:
        return False
    stored = Totals.objects.values(*totals_job.rows.outcomes.compared_fields).get(pk=row.key)
    return any(round_.results[row.key][name] != value for name, value in stored.items())

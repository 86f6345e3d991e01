"""Confirms, cancels and deletes orders."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from django.db import models, transaction

from orders.editing import history
from orders.errors import NotConfirmableError, OrderChangedError, OrderNotFoundError
from orders.models import EventType, Order, Status
from orders.pricing.money import format_amount
from orders.queries.read import read_orders
from orders.totals import outbox
from orders.totals.job import totals_job
from recalc import Evaluation, FrozenError, RowState, State, TransientError

UNLOCKED_TRIES = 2

_BUSY = "The order is being edited. Try again."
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
    order_id: int,
    *,
    actor: str,
    seen_generation: int | None = None,
    seen_total: Decimal | None = None,
    on_frozen: Hook = None,
) -> None:
    """Freeze an order with totals that match its lines, or with the reason why there are none.

    With `seen_total`, no other total is frozen.
    """
    _close(order_id, Status.CANCELLED, actor, seen_generation, on_frozen, seen_total)


def delete(order_id: int, *, actor: str, seen_generation: int | None = None) -> None:
    with totals_job.unwatched():
        generation = _lock(order_id).generation
        _check_unchanged(generation, seen_generation)
        Order.objects.filter(pk=order_id).delete()
        history.record({order_id: generation}, actor, "deleted")


def close_locked(outcomes: Mapping[int, Any], status: Status, actor: str) -> None:
    """Freeze orders on the terms of `Job.freeze`, and save their events and history."""
    with totals_job.unwatched():
        generations = totals_job.freeze(outcomes)
        # The plain queryset, as the orders' own refuses a status.
        models.QuerySet(Order).filter(pk__in=outcomes).update(status=status)
    outbox.record(_EVENTS[status], outcomes)
    history.record(generations, actor, status.value)


def _close(
    order_id: int,
    status: Status,
    actor: str,
    seen: int | None,
    on_frozen: Hook,
    seen_total: Decimal | None,
) -> None:
    for attempt in range(UNLOCKED_TRIES + 1):
        # Under constant editing the last try prices with the lock held, if pricing is local.
        under_lock = attempt == UNLOCKED_TRIES and not totals_job.remote
        # Cancelling keeps current totals as they are, which may spare a paid call.
        keep = status is Status.CANCELLED and _is_current(order_id, seen_total)
        priced = None if keep or under_lock else totals_job.evaluate(order_id)
        with transaction.atomic():
            _seal(order_id, seen)
            if under_lock:
                priced = totals_job.evaluate(order_id)
            if priced is None:
                if not (keep and _is_current(order_id, seen_total)):
                    continue
            elif not totals_job.holds(order_id, priced):
                continue
            elif not _may_freeze(order_id, status, priced, seen, seen_total):
                break  # an error here would roll back the touch that corrects the stored totals
            close_locked({order_id: priced and priced.outcome}, status, actor)
            if on_frozen:
                on_frozen()
            return
    else:
        raise NotConfirmableError(_BUSY, transient=True)
    raise OrderChangedError("The total has changed since it was read. Read the order again.")


def _seal(order_id: int, seen: int | None) -> None:
    """Shut out every other writer of an order that is open and as the caller saw it."""
    if _lock(order_id).frozen:
        raise FrozenError(totals_job.frozen_message(order_id))
    if not totals_job.seal([order_id]):
        raise NotConfirmableError(_BUSY, transient=True)
    _check_unchanged(_lock(order_id).generation, seen)


def _check_unchanged(generation: int, seen: int | None) -> None:
    if seen not in (None, generation):
        raise OrderChangedError


def _is_current(order_id: int, seen_total: Decimal | None) -> bool:
    current = (each.totals for each in read_orders([order_id]) if each.state is State.CURRENT)
    return any(
        seen_total is None or seen_total == Decimal(format_amount(each.total or 0, each.currency))
        for each in current
    )


def _lock(order_id: int) -> RowState:
    if row := totals_job.lock([order_id]).get(order_id):
        return row
    raise OrderNotFoundError(order_id)


def _may_freeze(
    order_id: int, status: Status, priced: Evaluation, seen: int | None, seen_total: Decimal | None
) -> bool:
    """Whether the caller saw the fresh figures. Stored ones that differ are priced again."""
    figures = priced.outcome
    # A cancel needs no total, and compares one only if it names one.
    if status is Status.CANCELLED and (seen_total is None or isinstance(figures, Exception)):
        return True
    if isinstance(figures, Exception):
        transient = isinstance(figures, TransientError)
        raise NotConfirmableError(f"The order cannot be priced. {figures}", transient=transient)
    same_total = seen_total in (None, Decimal(format_amount(figures["total"], figures["currency"])))
    if (seen is not None or not same_total) and totals_job.differs(order_id, priced):
        totals_job.touch(order_id, hurry=True)
        return False
    return same_total

"""Saves one chunk of whole orders in one short transaction."""

from django.db import IntegrityError

from orders import editing
from orders.editing import lifecycle
from orders.errors import DuplicateReferenceError, OrderChangedError
from orders.files.planner import Step
from orders.models import ImportKey, Status
from orders.totals.job import totals_job
from recalc import Lane
from recalc.sql import insert_many


def save(steps: list[Step], actor: str) -> None:
    """Raises `OrderChangedError`, having saved nothing, if the steps are out of date."""
    new = [step for step in steps if step.order_id is None]
    old = {step.order_id: step for step in steps if step.order_id is not None and step.writes}
    changes: list[editing.Create | editing.Update] = [
        *(editing.Create(step.draft.fields, step.draft.lines) for step in new),
        *(editing.Update(order_id, *step.edit) for order_id, step in old.items() if step.edit),
    ]
    with totals_job.unwatched():
        seen = {order_id: step.generation for order_id, step in old.items()}
        if old and not _lock_unchanged(seen):
            raise OrderChangedError("Someone else is changing the same orders.")
        try:
            results = editing.submit(editing.Submission(changes, actor, Lane.BULK))
            ids = [editing.saved(result).id for result in results]  # type: ignore[arg-type, union-attr]
            created = dict(zip(ids, new, strict=False))
            if keys := [(key, step.draft.key) for key, step in created.items() if step.draft.key]:
                insert_many(ImportKey, ("order_id", "key"), keys)
        except (DuplicateReferenceError, IntegrityError) as error:
            raise OrderChangedError("Someone else is creating the same orders.") from error
        for status in Status.CONFIRMED, Status.CANCELLED:
            if closing := {
                k: step.outcome for k, step in (old | created).items() if step.closing == status
            }:
                lifecycle.close_locked(closing, status, actor)


def _lock_unchanged(seen: dict[int, int | None]) -> bool:
    sealed = len(totals_job.lock(seen)) == len(seen) and totals_job.seal(seen)
    return sealed and {key: row.generation for key, row in totals_job.lock(seen).items()} == seen

"""The way into the write path, for the API, the admin and files."""

from collections.abc import Sequence

from django.db import OperationalError, connection

from orders.editing.changes import Create, Edit, Outcome, Result, Submission, Update
from orders.editing.commit import commit
from orders.editing.rules import Values
from orders.editing.sharing import shared_commits
from orders.totals.job import totals_job
from recalc import Lane
from recalc.outages import is_contention

# A longer edit would keep the others in a shared commit waiting.
MAX_SHARED_LINES = 50
# A list of changes holds its other orders while it waits for one.
LIST_LOCK_TIMEOUT_MS = 500


def submit(submission: Submission) -> Outcome:
    """Save the changes that can be saved. Inside a caller's transaction, they are part of it."""
    changes = submission.changes
    only = changes[0] if len(changes) == 1 else None
    if changes and submission.lane is not Lane.BULK:
        totals_job.admit(only.order_id if isinstance(only, Update) else None)
    if connection.in_atomic_block:
        return commit([submission])[0]
    if only is None:
        return _commit_list(submission)
    if _is_small(only) and submission.lane is None:
        return shared_commits.save(submission)
    return commit([submission])[0]


def create_order(fields: Values, lines: Sequence[Values] = (), *, actor: str) -> Edit:
    return _submit_one(Create.checked(fields, lines), actor)


def edit_order(
    order_id: int,
    fields: Values | None = None,
    *,
    add: Sequence[Values] = (),
    update: Sequence[Values] = (),
    remove: Sequence[int] = (),
    actor: str,
    seen_generation: int | None = None,
) -> Edit:
    """Change fields and lines together. Each of `update` has the line's `id` and its changes."""
    return _submit_one(Update(order_id, fields, add, update, remove, _only(seen_generation)), actor)


def recalculate(order_id: int, *, actor: str, seen_generation: int | None = None) -> Edit:
    """Price an order again without waiting for quiet. This also retries a failed order."""
    change = Update(order_id, if_generation=_only(seen_generation), recalculate=True)
    return _submit_one(change, actor)


def saved(result: Result) -> Edit:
    if isinstance(result, Exception):
        raise result
    return result


def _submit_one(change: Create | Update, actor: str) -> Edit:
    outcome = submit(Submission([change], actor))
    assert isinstance(outcome, list)  # noqa: S101 - it had no key and no guard
    return saved(outcome[0])


def _commit_list(submission: Submission) -> Outcome:
    """Wait briefly for locked orders. Then refuse their changes, and save the others."""
    try:
        return commit([submission], lock_timeout_ms=LIST_LOCK_TIMEOUT_MS)[0]
    except OperationalError as error:
        if not is_contention(error):
            raise
    return commit([submission], wait=False)[0]


def _is_small(change: Create | Update) -> bool:
    if isinstance(change, Create):
        return not change.upsert and len(change.lines) <= MAX_SHARED_LINES
    # A new currency has every line checked.
    lines = len(change.add) + len(change.update) + len(change.remove)
    return lines <= MAX_SHARED_LINES and "currency" not in (change.fields or ())


def _only(generation: int | None) -> list[int] | None:
    return None if generation is None else [generation]

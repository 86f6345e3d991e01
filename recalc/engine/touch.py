"""The editor's side: raise generations now, and tell Redis after the commit."""

import logging
from collections.abc import Collection, Mapping
from functools import cache, partial
from threading import BoundedSemaphore
from typing import Any

from django.db import transaction

from recalc.engine.registry import RegisteredJob
from recalc.engine.run import run_rows
from recalc.errors import BacklogFullError, FrozenError
from recalc.policy import Policy
from recalc.schedule.chores import wake
from recalc.states import Lane

logger = logging.getLogger("recalc")


def touch(
    job: RegisteredJob,
    keys: Collection[Any],
    *,
    lane: Lane | None = None,
    hurry: bool = False,
    skip_frozen: bool = False,
) -> dict[Any, int]:
    wanted = {job.rows.parse_key(key) for key in keys}
    if not wanted:
        return {}
    lane, window = timing(job, len(wanted), lane, hurry=hurry)
    generations, frozen = job.rows.raise_generations(wanted, lane, *window)
    if frozen and not skip_frozen:
        raise FrozenError(job.definition.frozen_message(frozen[0]))
    if generations:
        _after_commit(job, generations, lane, window)
    return generations


def touch_unlocked(
    job: RegisteredJob, keys: set[Any], *, lane: Lane | None = None, waited_ms: int = 0
) -> set[Any]:
    """Touch rows for writes made `waited_ms` ago. Returns those that someone else has locked."""
    if not keys:
        return set()
    lane, (quiet_ms, max_wait_ms) = timing(job, len(keys), lane, hurry=False)
    waited_ms = min(max(0, waited_ms), quiet_ms)
    window = quiet_ms - waited_ms, max_wait_ms - waited_ms
    generations, locked = job.rows.raise_free_generations(keys, lane, *window)
    if generations:
        _after_commit(job, generations, lane, window)
    return locked


def admit(job: RegisteredJob, key: Any) -> None:
    if job.policy.when_full == "reject" and not job.backlog.admits(key):
        raise BacklogFullError("Too many recalculations are waiting. Try again shortly.")


def timing(
    job: RegisteredJob, count: int, lane: Lane | None, *, hurry: bool
) -> tuple[Lane, tuple[int, int]]:
    """Choose the lane, and the quiet window and max wait."""
    if lane is None:
        lane = Lane.BULK if count > Policy.configured().batch_size else Lane.LIVE
    if lane is Lane.BULK or hurry:
        return lane, (0, 0)
    return lane, (job.policy.quiet_ms, job.policy.max_wait_ms)


def _after_commit(
    job: RegisteredJob, generations: Mapping[Any, int], lane: Lane, window: tuple[int, int]
) -> None:
    transaction.on_commit(partial(notify, job, generations, lane, window))


def notify(
    job: RegisteredJob, generations: Mapping[Any, int], lane: Lane, window: tuple[int, int]
) -> None:
    """Tell Redis of touches that are committed."""
    if lane is Lane.LIVE:
        _schedule(job, generations, window)
    else:
        wake(job.backlog.sweep_chore)


def _schedule(job: RegisteredJob, generations: Mapping[Any, int], window: tuple[int, int]) -> None:
    overflow = job.backlog.touch(generations, *window)
    if not overflow or job.policy.when_full != "caller_runs" or job.remote:
        return
    # Whatever is not run here is still marked in the database, where the sweeper finds it.
    threads = _caller_threads()
    if not threads.acquire(blocking=False):
        return
    try:
        report = run_rows(job, overflow)
        report.counts["caller_ran"] += len(overflow)
        job.backlog.announce(overflow, report.increments())
    except Exception:
        logger.exception("The edit is saved, but its recalculation is left to the sweeper.")
    finally:
        threads.release()


@cache
def _caller_threads() -> BoundedSemaphore:
    return BoundedSemaphore(max(1, Policy.configured().web_threads // 4))

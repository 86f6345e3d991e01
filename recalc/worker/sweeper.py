"""Feeds Redis the stale rows that it does not know: bulk work, retries, and lost touches."""

from functools import partial
from typing import TYPE_CHECKING, Any

from recalc.clock import now_ms
from recalc.policy import MAX_BATCH_SIZE
from recalc.registry import Chore, chores, jobs
from recalc.states import Lane

if TYPE_CHECKING:
    from recalc.job import Job

# A live row that fell due more lately than this is most likely in a batch already.
LIVE_GRACE_MS = 250
MAX_PAGES = 10


def all_chores() -> dict[str, Chore]:
    sweeps = [
        Chore(job.backlog.sweep_chore, partial(sweep, job), job.policy.sweep_ms, urgent=True)
        for job in jobs.values()
    ]
    return {chore.name: chore for chore in sweeps} | chores


def sweep(job: "Job[Any]") -> None:
    for lane, (room, cursor) in job.backlog.sweep_positions().items():
        due_ms = now_ms() - (LIVE_GRACE_MS if lane is Lane.LIVE else 0)
        _fill(job, lane, room, cursor, due_ms)


def _fill(
    job: "Job[Any]", lane: Lane, room: int, cursor: tuple[int, Any] | None, due_ms: int
) -> None:
    for _ in range(MAX_PAGES):
        if room < job.policy.batch_size:
            return
        limit = min(room, MAX_BATCH_SIZE)
        page = job.rows.stale_page(lane, cursor or (-1, None), due_ms, limit)
        if not page and not cursor:
            return
        cursor = page[-1] if len(page) == limit else None
        room -= job.backlog.offer(lane, [key for _, key in page], cursor)
        if cursor is None:
            return

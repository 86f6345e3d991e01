"""Feeds Redis the pending rows that it does not know: bulk work, retries, and lost touches."""

import logging
from functools import partial

from recalc.clock import now_ms
from recalc.engine.registry import RegisteredJob, jobs
from recalc.policy import MAX_BATCH_SIZE
from recalc.schedule.chores import Chore, chores
from recalc.states import Lane
from recalc.worker.inbox import inbox_chore

logger = logging.getLogger("recalc")

# A live row that fell due more lately than this is most likely in a batch already.
LIVE_GRACE_MS = 250
MAX_PAGES = 10


def all_chores() -> dict[str, Chore]:
    sweeps = [
        Chore(job.backlog.sweep_chore, partial(sweep, job), job.policy.sweep_ms, urgent=True)
        for job in jobs.values()
    ]
    return {chore.name: chore for chore in (inbox_chore(), *sweeps)} | chores


def sweep(job: RegisteredJob) -> None:
    if job.backlog.rebuild():
        logger.warning("Redis lost part of the schedule of %s, which is being rebuilt.", job.name)
    _fill(job, Lane.LIVE, now_ms() - LIVE_GRACE_MS)
    _fill(job, Lane.BULK, now_ms())


def _fill(job: RegisteredJob, lane: Lane, due_ms: int) -> None:
    for page_number in range(MAX_PAGES):
        room, cursor = job.backlog.sweep_position(lane)
        if room < job.policy.batch_size:
            return
        # Room left after a page means a stretch of rows that Redis knows: cross it in long strides.
        limit = MAX_BATCH_SIZE if page_number else min(room, MAX_BATCH_SIZE)
        page = job.rows.pending_page(lane, cursor or (-1, None), due_ms, limit)
        job.backlog.offer(lane, page, room, last=len(page) < limit)
        if len(page) < limit:
            return

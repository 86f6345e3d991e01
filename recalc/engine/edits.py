"""For a write path that touches its own rows, many at once and in few round trips."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from recalc.engine.registry import RegisteredJob
from recalc.engine.touch import notify, timing
from recalc.sql.pipeline import Pipeline, can_pipeline, pipelined
from recalc.states import Lane
from recalc.watching.inbox import UNWATCHED_SETTING, unwatched


@contextmanager
def editing(job: RegisteredJob, *, small: bool, lock_timeout_ms: int | None) -> Iterator[Pipeline]:
    if not can_pipeline():
        with unwatched(job.name):
            yield Pipeline()
        return
    settings = {UNWATCHED_SETTING: job.name}
    if lock_timeout_ms:
        settings["lock_timeout"] = str(lock_timeout_ms)
    with pipelined(settings, small=small) as pipeline:
        yield pipeline


def touch_edits(
    job: RegisteredJob,
    pipeline: Pipeline,
    counts: Mapping[Any, int],
    edited: Collection[Any],
    *,
    lane: Lane | None,
    hurry: bool,
) -> None:
    if not counts:
        return
    lane, window = timing(job, len(counts), lane, hurry=hurry)
    rows = [(key, count, key in edited) for key, count in counts.items()]
    generations = job.rows.raise_by(pipeline, rows, lane, *window)

    def after_commit() -> None:
        # Redis hears of each row once, and so cannot count these.
        if lane is Lane.LIVE and (repeats := sum(counts.values()) - len(counts)):
            job.backlog.tally.keep({"touches": repeats, "coalesced": repeats})
        notify(job, dict(generations), lane, window)

    transaction.on_commit(after_commit)

"""Helpers for tests of code that uses jobs."""

from typing import Any

from recalc.engine.flush import finish_feeding
from recalc.engine.registry import jobs
from recalc.engine.run import run_rows

MAX_PASSES = 100


def settle() -> None:
    """Compute every pending row of every job now, in this process. No worker or Redis is needed.

    Rows that a job's `on_change` touches are computed too. Each generation runs once, so a row
    that meets a transient failure stays pending.
    """
    tried: set[tuple[str, Any, int]] = set()
    for _ in range(MAX_PASSES):
        tried_before = len(tried)
        for name, job in jobs.items():
            finish_feeding(job)
            stale = job.model.objects.pending().order_by("pk").values_list("pk", "generation")
            rows = [row for row in stale if (name, *row) not in tried]
            tried.update((name, *row) for row in rows)
            for start in range(0, len(rows), job.policy.batch_size):
                run_rows(job, [key for key, _ in rows[start : start + job.policy.batch_size]])
        if len(tried) == tried_before:
            return
    raise RuntimeError(f"Jobs were still touching one another after {MAX_PASSES} passes.")

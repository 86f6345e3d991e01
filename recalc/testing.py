"""Helpers for tests of code that uses jobs."""

from typing import Any

from recalc.engine.drain import drain_all
from recalc.engine.registry import jobs
from recalc.engine.report import Report
from recalc.engine.run import run_rows
from recalc.states import PENDING
from recalc.watching.inbox import is_busy, rows_of

MAX_PASSES = 100


def settle() -> None:
    """Compute every pending row of every job now, in this process. No worker or Redis is needed.

    Rows that depend on those are computed too. Each generation runs once, so a row that meets a
    transient failure stays pending. A job that reads a table it has not declared fails the test.
    """
    tried: set[tuple[Any, ...]] = set()
    for _ in range(MAX_PASSES):
        tried_before = len(tried)
        for name, job in jobs.items():
            if is_busy():
                drain_all(job)
            pending = (
                rows_of(job.model).filter(PENDING).order_by("pk").values_list("pk", "generation")
            )
            rows = [row for row in pending if (name, *row) not in tried]
            tried.update((name, *row) for row in rows)
            tables: set[str] = set()
            for start in range(0, len(rows), job.policy.batch_size):
                keys = [key for key, _ in rows[start : start + job.policy.batch_size]]
                run_rows(job, keys, Report(tables=tables))
            if rows and (forgotten := job.undeclared(tables)):
                raise AssertionError("\n".join(forgotten))
        if len(tried) == tried_before:
            return
    raise RuntimeError(f"Jobs were still touching one another after {MAX_PASSES} passes.")

"""Runs rows from load to write, in whichever process calls it."""

from collections.abc import Collection
from typing import Any

from recalc.clock import now_ms
from recalc.engine.compute import Outcomes, compute
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.engine.write import write
from recalc.errors import PermanentError, TransientError

# How often a row may take a worker down on its own before it is parked.
MAX_LONE_CRASHES = 2

_SUPERSEDED = TransientError(
    "The job is not declared as it was at the last `migrate`. Run that, and restart old workers."
)


def run_rows(job: RegisteredJob, keys: Collection[Any], report: Report | None = None) -> Report:
    """Settle those of the rows that are pending. Missing, parked and frozen rows are skipped."""
    report = report or Report()
    for outcomes in compute(job, keys, report):
        report.counts["computed"] += len(outcomes.results)
        if outcomes.superseded:
            outcomes.results, outcomes.failures = {}, dict.fromkeys(outcomes.rows, _SUPERSEDED)
        with report.timing("write"):
            write(job, outcomes, report)
    return report


def run_suspect(job: RegisteredJob, key: Any, report: Report) -> None:
    """Run a row that is alone after a crash, unless it has crashed alone too often."""
    counted = job.rows.count_crash(key)
    if counted is None:
        return
    generation, runs = counted
    if runs <= MAX_LONE_CRASHES:
        run_rows(job, [key], report)
        return
    rows = {row.key: row._replace(generation=generation) for row in job.rows.read([key])}
    error = PermanentError("Computing this killed or hung a worker, time after time.", "crashed")
    write(job, Outcomes(now_ms(), rows, failures=dict.fromkeys(rows, error)), report)

"""Runs rows from load to write, in whichever process calls it."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from recalc.clock import now_ms
from recalc.computing import Round, rounds
from recalc.errors import PermanentError
from recalc.report import Report
from recalc.writing import write

if TYPE_CHECKING:
    from recalc.job import Job

# How often a row may take a worker down on its own before it is parked.
MAX_LONE_CRASHES = 2


def run(job: "Job[Any]", keys: Collection[Any], report: Report | None = None) -> Report:
    """Settle those of the rows that are stale. Missing, parked and frozen rows are skipped."""
    report = report or Report()
    for round_ in rounds(job, keys, report):
        report.counts["computed"] += len(round_.results)
        with report.timing("write"):
            write(job, round_, report)
    return report


def run_suspect(job: "Job[Any]", key: Any, report: Report) -> None:
    """Run a row that is alone after a crash, unless it has crashed alone too often."""
    counted = job.rows.count_crash(key)
    if counted is None:
        return
    generation, runs = counted
    if runs <= MAX_LONE_CRASHES:
        run(job, [key], report)
        return
    standings = {row.key: row._replace(generation=generation) for row in job.rows.read([key])}
    error = PermanentError("Computing this killed or hung a worker, time after time.", "crashed")
    write(job, Round(now_ms(), standings, failures=dict.fromkeys(standings, error)), report)

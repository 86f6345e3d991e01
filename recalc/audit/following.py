"""Sees an audit to its end from a command, doing the work itself when no worker does."""

from collections.abc import Callable, Iterator
from time import monotonic, sleep
from typing import Any

from recalc.audit import partitions
from recalc.engine.registry import RegisteredJob
from recalc.engine.run import run_rows
from recalc.models.audit import AuditRun
from recalc.schedule.state import read_fleet
from recalc.states import Lane

POLL_S = 0.2


class CancelledError(Exception):
    """Someone cancelled the audit."""


class Follower:
    def __init__(self, job: RegisteredJob, say: Callable[[str], None]) -> None:
        self._job = job
        self._say = say
        self._progress: Any = None
        self._progress_at = monotonic()
        self._working = False

    def follow(self, run: AuditRun) -> Iterator[AuditRun]:
        """Yield the run as it advances; last, finished and with its repairs settled."""
        while run.finished_at is None:
            if not (self._must_work(run.seen) and partitions.step(self._job, run.pk)):
                sleep(POLL_S)
            try:
                run.refresh_from_db()
            except AuditRun.DoesNotExist:
                raise CancelledError from None
            yield run
        if run.repaired:
            self._settle_repairs(run)

    def _settle_repairs(self, run: AuditRun) -> None:
        assert run.finished_at  # noqa: S101
        during = [int(moment.timestamp() * 1000) for moment in (run.started_at, run.finished_at)]
        # One that meets a transient failure is left to the workers' retries.
        touched = self._job.model.objects.pending().filter(
            lane=Lane.BULK, not_before_ms__range=during, attempts=0
        )
        oldest = touched.order_by("not_before_ms", "pk").values_list("pk", flat=True)
        while keys := list(oldest[: self._job.policy.batch_size]):
            if self._must_work(keys):
                report = run_rows(self._job, keys)
                self._job.backlog.announce(keys, report.increments())
            else:
                sleep(POLL_S)

    def _must_work(self, progress: Any) -> bool:
        if progress != self._progress:
            self._progress, self._progress_at = progress, monotonic()
        fleet = read_fleet()
        if fleet and fleet.workers:
            patience_ms = self._job.policy.lease_ms + self._job.policy.timeout_ms
            if not self._working and monotonic() < self._progress_at + patience_ms / 1000:
                return False
            reason = "The workers are making no progress"
        else:
            reason = "No worker is running" if fleet else "Redis cannot be reached"
        if not self._working:
            self._working = True
            self._say(f"{reason}, so this command does the work itself.")
        return True

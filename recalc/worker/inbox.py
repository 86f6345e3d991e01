"""The workers' part in watching: they insist on the triggers, and drain what those record."""

from contextlib import closing, suppress
from time import monotonic

from django.db import OperationalError, connection

from recalc.engine.drain import drain
from recalc.engine.failures import report_error
from recalc.engine.install import out_of_date
from recalc.engine.registry import RegisteredJob, jobs
from recalc.outages import is_outage
from recalc.schedule.chores import Chore
from recalc.watching import is_busy

# A trigger cannot call Redis, so the inbox is polled: four times in the shortest quiet window.
MIN_POLL_MS, MAX_POLL_MS = 100, 1000
STEP_S = 0.2
REPORT_EVERY_S = 60

_quiet_until: dict[str, float] = {}


def inbox_chore() -> Chore:
    quiet_ms = min((job.policy.quiet_ms for job in jobs.values()), default=0)
    return Chore(
        "inbox", drain_inbox, min(max(MIN_POLL_MS, quiet_ms // 4), MAX_POLL_MS), urgent=True
    )


def drain_inbox() -> bool:
    stop_at = monotonic() + STEP_S
    busy = list(jobs.values()) if is_busy() else []
    while busy and monotonic() < stop_at:
        busy = [job for job in busy if _drain_alone(job)]
    return bool(busy)


def _drain_alone(job: RegisteredJob) -> bool:
    """One job's fault, such as a `Lookup` that raises, holds up no other job."""
    try:
        return drain(job)
    except Exception as error:
        if is_outage(error):
            raise
        if monotonic() >= _quiet_until.get(job.name, 0):
            _quiet_until[job.name] = monotonic() + REPORT_EVERY_S
            report_error(f"The changes of {job.name} could not be drained.", error, job=job.name)
        return False


def require_triggers() -> None:
    """A worker waits for a database that is down. The status then reports any missing triggers."""
    with suppress(OperationalError), closing(connection):
        if names := out_of_date():
            raise SystemExit(
                f"The triggers of {', '.join(names)} are missing or out of date, so changes would "
                "go unnoticed. Run `migrate`, and start the worker again."
            )

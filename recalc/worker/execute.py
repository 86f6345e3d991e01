"""Does the work of one lease: a batch, or a step of a chore."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from time import monotonic
from typing import Any

from recalc.clock import now_ms
from recalc.engine.failures import report_error
from recalc.engine.registry import RegisteredJob, jobs
from recalc.engine.report import Report
from recalc.engine.run import run_rows, run_suspect
from recalc.outages import is_outage, note_outage
from recalc.policy import Policy
from recalc.schedule import chores, leases
from recalc.schedule.backlog import Claim
from recalc.schedule.chores import Chore
from recalc.schedule.connection import ScheduleDown

logger = logging.getLogger("recalc")

# For this long, a task that ran swept rows takes the next batch itself, which spares a message.
FOLLOW_ON_S = 0.25


def claim_batch(job: RegisteredJob, slots: int) -> Claim | int:
    # A slow job leaves a slot for each of the others.
    return job.backlog.claim(slots, max(1, slots - (len(jobs) - 1)))


def run_batches(job: RegisteredJob, lease: str) -> dict[str, float]:
    """Run a message's batch, and any that follow on. Returns the sum of their figures."""
    stop_at = monotonic() + FOLLOW_ON_S
    figures: dict[str, float] = {}
    while summary := run_batch(job, lease):
        for name, value in summary.items():
            if not isinstance(value, str):
                figures[name] = round(figures.get(name, 0) + value, 1)
        if summary["kind"] != "swept" or "aborted" in summary or monotonic() > stop_at:
            break
        following = claim_batch(job, leases.all_slots())
        if not isinstance(following, Claim):
            break
        lease = following.lease
    return figures


def run_batch(job: RegisteredJob, lease: str) -> dict[str, Any] | None:
    """Returns a summary, or `None` if another message had the lease."""
    batch = job.backlog.start(lease)
    if batch is None:
        return None
    report = Report()
    claimed = len(batch.keys) + batch.superseded
    report.counts.update(batches=1, claimed=claimed, superseded=batch.superseded)
    try:
        with _renewing(lease, job.policy):
            if batch.kind == "suspect" and len(batch.keys) == 1:
                run_suspect(job, batch.keys[0], report)
            elif batch.keys:
                run_rows(job, batch.keys, report)
    except Exception as error:
        # The rows are still pending, so the sweeper brings them back.
        report.counts["aborted"] += 1
        _log_failure(f"A batch of {job.name}", error)

    summary = {"job": job.name, "kind": batch.kind, **report.summary()}
    del summary["batches"]
    line = " ".join(f"{name}={value}" for name, value in summary.items())
    # An aborted batch comes back every second, and its cause is logged above.
    level = logging.DEBUG if "aborted" in summary else logging.INFO
    logger.log(level, "batch %s", line, extra={"batch": summary})
    job.backlog.release(lease, batch.keys, report.increments(), summary | {"at_ms": now_ms()})
    return summary


def run_chore(chore: Chore, lease: str) -> None:
    policy = Policy.configured()
    if not chores.start(lease, policy.lease_ms):
        return
    more = False
    try:
        with _renewing(lease, policy):
            more = bool(chore.step())
    except Exception as error:
        _log_failure(f"The chore '{chore.name}'", error)
    chores.finish(lease, chore.name, more=more)


@contextmanager
def outliving_redis(work: str) -> Iterator[None]:
    """A lease that cannot be taken or released simply expires."""
    try:
        yield
    except ScheduleDown as error:
        _log_failure(work, error)


def _log_failure(work: str, error: Exception) -> None:
    if is_outage(error):
        note_outage(error)
    elif isinstance(error, ScheduleDown):
        logger.warning("%s will be tried again: %s", work, str(error).partition("\n")[0])
    else:
        report_error(f"{work} failed, and will be tried again.", error)


@contextmanager
def _renewing(lease: str, policy: Policy) -> Iterator[None]:
    """Keep a lease alive while the work goes on, but not once it counts as hung."""
    finished = Event()
    hung_at = monotonic() + policy.timeout_ms / 1000

    def renew() -> None:
        while not finished.wait(policy.lease_ms / 4000) and monotonic() < hung_at:
            with suppress(ScheduleDown):
                leases.renew(lease, policy.lease_ms)

    Thread(target=renew, name="recalc-lease", daemon=True).start()
    try:
        yield
    finally:
        finished.set()

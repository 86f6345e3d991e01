"""One step of an audit: claim a partition, check some of it, and move its checkpoint.

Partitions are cut from the key index as they are needed, so they are even for any kind of key.
A claim only saves work. What makes each row count once is that the checkpoint, the counts and the
repairs commit together, and only if the checkpoint is still where the step found it.
"""

import logging
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from recalc.audit import findings
from recalc.audit.inspection import Inspection, Inspector
from recalc.audit.pages import keys_after
from recalc.clock import now_ms
from recalc.engine.registry import RegisteredJob
from recalc.engine.run import MAX_LONE_CRASHES
from recalc.models.audit import AuditPartition, AuditRun

logger = logging.getLogger("recalc")

# A live edit may have to wait this long, and one page more, for a worker slot.
STEP_S = 0.15
MAX_PAGES_IN_PARTITION = 20
# A small table is cut into about this many, so that it too is shared among the workers.
FEW_PARTITIONS = 16
BUSY_PAUSE_MS = 1000


def step(job: RegisteredJob, run_id: int) -> bool:
    """Returns false if nothing could be claimed."""
    partition = claim(job, run_id)
    if partition is None:
        return False
    try:
        checkpoint(job, partition, inspect(job, partition))
    except findings.RowBusyError:
        _unmoved(partition).update(attempts=0, claimed_until_ms=now_ms() + BUSY_PAUSE_MS)
    except KeyboardInterrupt:
        _unmoved(partition).update(attempts=0, claimed_until_ms=0)
        raise
    return True


@transaction.atomic
def claim(job: RegisteredJob, run_id: int) -> AuditPartition | None:
    run = _lock(run_id)
    if run is None:
        return None
    free = run.partitions.filter(claimed_until_ms__lte=now_ms())
    partition = free.order_by("pk").first() or _split(job, run)
    if partition is None:
        _finish_if_done(run)
        return None
    if partition.attempts >= MAX_LONE_CRASHES and not partition.suspect:
        partition.suspect, partition.attempts = True, 0
    # The short claim recovers quickly from a kill. A step that is merely slow gets the long one.
    slow = job.remote or partition.attempts
    partition.claimed_until_ms = now_ms() + (job.policy.timeout_ms if slow else job.policy.lease_ms)
    partition.attempts += 1
    partition.save()
    return partition


def inspect(job: RegisteredJob, partition: AuditPartition) -> Inspection:
    inspector = Inspector(job, _key(job, partition.after), _key(job, partition.through))
    stop_at = monotonic() + STEP_S
    if partition.suspect and partition.attempts > MAX_LONE_CRASHES:
        inspector.give_up_on_next()
    elif partition.suspect:
        inspector.check_page(1, stop_at)
    else:
        inspector.check_page(job.policy.batch_size, stop_at)
        while not inspector.inspection.finished and monotonic() < stop_at:
            inspector.check_page(job.policy.batch_size, stop_at)
    return inspector.inspection


@transaction.atomic
def checkpoint(job: RegisteredJob, partition: AuditPartition, inspection: Inspection) -> None:
    with inspection.report.timing("write"):
        run = _lock(partition.run_id)
        if inspection.finished:
            moved, _ = _unmoved(partition).delete()
        else:
            after = None if inspection.reached is None else str(inspection.reached)
            moved = _unmoved(partition).update(after=after, attempts=0, claimed_until_ms=0)
        if run is None or not moved:
            return
        if inspection.suspects:
            findings.record(job, run, inspection.suspects)
    times = {f"{name}_ms": ms for name, ms in inspection.report.step_ms.items()}
    for name, amount in {**inspection.counts, **times}.items():
        setattr(run, name, getattr(run, name) + amount)
    forgotten = {*run.undeclared.splitlines(), *job.undeclared(inspection.report.tables or set())}
    run.undeclared = "\n".join(sorted(forgotten))
    run.save()
    _finish_if_done(run)


def _lock(run_id: int) -> AuditRun | None:
    """Whoever changes a run or its partitions locks the run first."""
    return AuditRun.objects.select_for_update().filter(pk=run_id, finished_at=None).first()


def _split(job: RegisteredJob, run: AuditRun) -> AuditPartition | None:
    if run.fully_split:
        return None
    pages = run.total // (FEW_PARTITIONS * job.policy.batch_size)
    size = job.policy.batch_size * min(max(1, pages), MAX_PAGES_IN_PARTITION)
    after = run.split_through
    ahead = keys_after(job.rows, _key(job, after))
    through = next(iter(ahead[size - 1 : size]), None)
    if through is None:
        through, run.fully_split = ahead.last(), True
    if through is not None:
        run.split_through = str(through)
    run.save(update_fields=["split_through", "fully_split"])
    return None if through is None else AuditPartition(run=run, after=after, through=str(through))


def _finish_if_done(run: AuditRun) -> None:
    if not run.fully_split or run.partitions.exists():
        return
    run.finished_at = timezone.now()
    run.save(update_fields=["finished_at"])
    names = "job", "checked", "drifted", "repaired", "skipped", "unchecked"
    line = " ".join(f"{name}={getattr(run, name)}" for name in names)
    level = logging.WARNING if run.drifted or run.unchecked else logging.INFO
    transaction.on_commit(lambda: logger.log(level, "audit %s", line))


def _unmoved(partition: AuditPartition) -> QuerySet[AuditPartition]:
    return AuditPartition.objects.filter(pk=partition.pk, after=partition.after)


def _key(job: RegisteredJob, text: str | None) -> Any:
    return None if text is None else job.rows.parse_key(text)

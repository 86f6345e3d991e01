"""Starts, joins and cancels audits. The database allows each job one unfinished run."""

from functools import partial
from typing import Any

from django.db import models, transaction

from recalc.engine.registry import RegisteredJob
from recalc.models.audit import AuditRun
from recalc.schedule.chores import wake

AUDIT_CHORE = "audit"
RUNS_KEPT = 100


def start(
    job: RegisteredJob,
    *,
    repair: bool = False,
    remote: bool = False,
    nightly: bool = False,
    user: str = "",
) -> tuple[AuditRun, bool]:
    """Return the job's unfinished run, and whether this call made it."""
    defaults: dict[str, Any] = {"repair": repair, "remote": remote, "nightly": nightly}
    defaults["user"] = user
    defaults["total"] = models.QuerySet(job.rows.source).count  # called only for a new run
    run, made = AuditRun.objects.get_or_create(job=job.name, finished_at=None, defaults=defaults)
    runs = AuditRun.objects.filter(job=job.name)
    if made:
        runs.filter(
            pk__in=list(runs.order_by("-pk").values_list("pk", flat=True)[RUNS_KEPT:])
        ).delete()
    elif remote:
        # The job may have become remote since the run began, which pauses it.
        runs.filter(pk=run.pk).update(remote=True)
    transaction.on_commit(partial(wake, AUDIT_CHORE))
    return run, made


@transaction.atomic
def cancel(job: RegisteredJob) -> bool:
    """Forget the job's unfinished run, if it has one. Its repairs stand."""
    run = AuditRun.objects.select_for_update().filter(job=job.name, finished_at=None).first()
    return bool(run and run.delete())

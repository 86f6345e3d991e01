"""The workers' part in audits. While none is due, each chore is one small query."""

from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from recalc.audit import nightly, partitions
from recalc.audit.runs import AUDIT_CHORE
from recalc.engine.registry import jobs
from recalc.models.audit import AuditRun
from recalc.policy import Policy
from recalc.schedule.chores import chore


def _parallel() -> int:
    try:
        return Policy.configured().audit_parallel
    except ImproperlyConfigured:
        return 1  # The system check reports it, and stops start-up.


@chore(AUDIT_CHORE, every_ms=5000, parallel=_parallel())
def continue_audits() -> bool:
    unfinished = AuditRun.objects.filter(finished_at=None, job__in=list(jobs)).order_by("pk")
    return any(
        partitions.step(jobs[name], run_id)
        for run_id, name, may_call_remote in unfinished.values_list("pk", "job", "remote")
        if may_call_remote or not jobs[name].remote
    )


@chore("start nightly audits", every_ms=10_000)
def start_nightly_audits() -> None:
    nightly.start_due_audits(timezone.now())

"""Each job's last finished audit, for the status and the metrics."""

from collections.abc import Iterator

from django.utils import timezone

from recalc.audit.models import AuditRun
from recalc.monitor.findings import JOB_LABEL, Fact, Finding, Gauge, Trouble, watch
from recalc.monitor.words import duration
from recalc.registry import jobs

OVERDUE_S = 26 * 3600


@watch
def last_audits() -> Iterator[Finding]:
    for job in jobs:
        finished = AuditRun.objects.filter(job=job, finished_at__isnull=False)
        run = finished.order_by("finished_at").last()
        label = "Last audit" if len(jobs) == 1 else f"Last audit of {job}"
        finished_at, unrepaired = 0.0, 0
        if run and run.finished_at:
            finished_at, unrepaired = run.finished_at.timestamp(), run.drifted - run.repaired
            age_s = timezone.now().timestamp() - finished_at
            counts = f"{run.checked:,} checked, {run.drifted:,} drifted, {run.repaired:,} repaired"
            yield Fact(label, f"{duration(age_s)} ago: {counts}")
            yield from _troubles(job, age_s, unrepaired)
        else:
            yield Fact(label, "none yet")
        yield Gauge(
            "recalc_audit_finished_timestamp_seconds",
            "When the last audit finished; 0 before the first.",
            finished_at,
            {JOB_LABEL: job},
        )
        yield Gauge(
            "recalc_audit_unrepaired_rows",
            "Drift that the last audit found and left.",
            unrepaired,
            {JOB_LABEL: job},
        )


def _troubles(job: str, age_s: float, unrepaired: int) -> Iterator[Trouble]:
    if unrepaired > 0:
        yield Trouble(
            f"The last audit of {job} left drifted rows: {unrepaired:,}.",
            "Run `recalc audit --repair`.",
        )
    if age_s > OVERDUE_S:
        yield Trouble(
            f"No audit of {job} has finished for {duration(age_s)}.",
            "Run `recalc audit`, and look in the workers' log for why the nightly one did not.",
        )

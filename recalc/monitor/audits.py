"""Each job's last audit and any under way, for the status and the metrics."""

from collections.abc import Iterator
from time import time
from typing import Any

import sqlalchemy as sa

from recalc.audit.nightly import is_audited_nightly
from recalc.engine.registry import jobs
from recalc.models.audit import AuditFinding, AuditRun, Drift
from recalc.monitor.findings import JOB_LABEL, Fact, Finding, Gauge, Link, Trouble, watch
from recalc.monitor.words import duration
from recalc.sql import table_of

OVERDUE_S = 26 * 3600


@watch
def last_audits() -> Iterator[Finding]:
    for name, job in jobs.items():
        if not job.has_source:
            continue
        yield from _last_audit(name, nightly=is_audited_nightly(job))
        for run in AuditRun.objects.filter(job=name, finished_at=None):
            text = f"under way on {name}, begun {duration(run.seconds)} ago: {run.progress}"
            yield Fact(f"Audit {run.pk}", text)


def _last_audit(job: str, *, nightly: bool) -> Iterator[Finding]:
    run = AuditRun.objects.filter(job=job, finished_at__isnull=False).order_by("finished_at").last()
    text, finished_at, left = "none yet", 0.0, 0
    if run and run.finished_at:
        finished_at, left = run.finished_at.timestamp(), run.drifted - run.repaired
        text = (
            f"{duration(time() - finished_at)} ago: "
            f"{run.checked:,} checked, {run.drifted:,} drifted, {run.repaired:,} repaired"
        )
    label = "Last audit" if len(jobs) == 1 else f"Last audit of {job}"
    yield Fact(label, text if nightly else f"{text} (no nightly audit is planned)")

    labels = {JOB_LABEL: job}
    yield Gauge("recalc_audit_unrepaired_rows", "Drift left by the last audit.", left, labels)
    findings = [Link("The findings", "recalc_auditrun_change", [run.pk])] if run else []
    if left > 0:
        cause = f"The last audit of {job} left drifted rows: {left:,}."
        yield Trouble(cause, "Run `recalc audit --repair`.", links=findings)
    for sentence in run.undeclared.splitlines() if run else ():
        yield Trouble(sentence, "Then run `migrate`.", links=findings)
    # With no nightly audit none is overdue, so the alert gets nothing to fire on.
    if nightly:
        help_text = "When the last audit finished; 0 before the first."
        yield Gauge("recalc_audit_finished_timestamp_seconds", help_text, finished_at, labels)
        if finished_at and time() - finished_at > OVERDUE_S:
            yield Trouble(
                f"No audit of {job} has finished for {duration(time() - finished_at)}.",
                "Run `recalc audit`, and look in the workers' log for why the nightly one did not.",
                links=[Link("The audits", "recalc_auditrun_changelist")],
            )


def unrepaired(job: str) -> sa.Select[Any]:
    """The `key`, as text, and `generation` of each result that the latest audit found wrong."""
    finding, run = table_of(AuditFinding).c, table_of(AuditRun).c
    later = table_of(AuditRun).alias("later").c
    return sa.select(finding.key, finding.generation).where(
        (finding.kind == Drift.DIFFERS.value) | (finding.kind == Drift.FAILS.value),
        run.id == finding.run_id,
        run.job == job,
        ~sa.exists().where(later.job == job, later.id > run.id, later.finished_at.is_not(None)),
    )


def repairing_audit(job: str, key: Any, generations: range) -> int | None:
    """The number of the audit that repaired a row at one of these generations."""
    findings = AuditFinding.objects.filter(run__job=job, run__repair=True, key=str(key))
    within = findings.filter(generation__gte=generations.start, generation__lt=generations.stop)
    return within.values_list("run", flat=True).last()

"""Each job's last audit and any under way, for the status and the metrics."""

from collections.abc import Iterator
from time import time

from recalc.audit.nightly import is_audited_nightly
from recalc.engine.registry import jobs
from recalc.models.audit import AuditRun
from recalc.monitor.findings import JOB_LABEL, Fact, Finding, Gauge, Trouble, watch
from recalc.monitor.words import duration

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
    text, finished_at, unrepaired = "none yet", 0.0, 0
    if run and run.finished_at:
        finished_at, unrepaired = run.finished_at.timestamp(), run.drifted - run.repaired
        text = (
            f"{duration(time() - finished_at)} ago: "
            f"{run.checked:,} checked, {run.drifted:,} drifted, {run.repaired:,} repaired"
        )
    label = "Last audit" if len(jobs) == 1 else f"Last audit of {job}"
    yield Fact(label, text if nightly else f"{text} (no nightly audit is planned)")

    labels = {JOB_LABEL: job}
    yield Gauge("recalc_audit_unrepaired_rows", "Drift left by the last audit.", unrepaired, labels)
    if unrepaired > 0:
        cause = f"The last audit of {job} left drifted rows: {unrepaired:,}."
        yield Trouble(cause, "Run `recalc audit --repair`.")
    for sentence in run.undeclared.splitlines() if run else ():
        yield Trouble(sentence, "Then run `migrate`.")
    # With no nightly audit none is overdue, so the alert gets nothing to fire on.
    if nightly:
        help_text = "When the last audit finished; 0 before the first."
        yield Gauge("recalc_audit_finished_timestamp_seconds", help_text, finished_at, labels)
        if finished_at and time() - finished_at > OVERDUE_S:
            yield Trouble(
                f"No audit of {job} has finished for {duration(time() - finished_at)}.",
                "Run `recalc audit`, and look in the workers' log for why the nightly one did not.",
            )

"""Starts each job's repairing audit once a day, however many workers ask."""

from datetime import datetime, time, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from recalc.audit import runs
from recalc.engine.registry import RegisteredJob, jobs
from recalc.models.audit import AuditSchedule
from recalc.policy import Policy


def is_audited_nightly(job: RegisteredJob) -> bool:
    allowed = job.has_source and (not job.remote or Policy.configured().audit_remote)
    return allowed and Policy.configured().audit_at is not None


def start_due_audits(now: datetime) -> None:
    at = Policy.configured().audit_at
    if at is None:
        return
    due = _latest(at, now)
    served = dict(AuditSchedule.objects.values_list("job", "served_until"))
    for job in filter(is_audited_nightly, jobs.values()):
        if job.name not in served:
            # A new job owes nothing for the nights before this minute.
            first = {"served_until": now.replace(second=0, microsecond=0) - timedelta(seconds=1)}
            schedule, _ = AuditSchedule.objects.get_or_create(job=job.name, defaults=first)
            served[job.name] = schedule.served_until
        if served[job.name] < due:
            _start(job, due, now)


@transaction.atomic
def _start(job: RegisteredJob, due: datetime, now: datetime) -> None:
    owed = AuditSchedule.objects.filter(job=job.name, served_until__lt=due)
    if not owed.select_for_update().first():
        return
    _, made = runs.start(job, repair=True, remote=Policy.configured().audit_remote, nightly=True)
    # While another audit is under way, this one stays owed.
    if made:
        # `due` is the later one if the clocks went forward past it.
        owed.update(served_until=max(due, now))


def _latest(at: time, now: datetime) -> datetime:
    """The last time that the clock on the wall showed `at`."""
    local = timezone.localtime(now, timezone.get_default_timezone()) if settings.USE_TZ else now
    today = datetime.combine(local.date(), at, local.tzinfo)
    return today if today <= local else today - timedelta(days=1)

"""An audit keeps all of its progress in these tables, so any process can take it further."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from recalc.states import STEPS

JOB_NAME_LENGTH = 100


class AuditRun(models.Model):
    job = models.CharField(max_length=JOB_NAME_LENGTH)
    nightly = models.BooleanField(default=False)
    # Who started it in the admin.
    user = models.CharField(max_length=150, default="", db_default="")
    repair = models.BooleanField("repairs", default=False)
    remote = models.BooleanField("may make remote calls", default=False)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    total = models.BigIntegerField("rows at the start", default=0)
    checked = models.BigIntegerField(default=0)
    drifted = models.BigIntegerField(default=0)
    repaired = models.BigIntegerField(default=0)
    skipped = models.BigIntegerField(default=0, help_text="Frozen, or waiting to be recalculated.")
    unchecked = models.BigIntegerField(default=0, help_text="Met a transient failure.")

    undeclared = models.TextField("forgotten dependencies", default="")

    # Added up over all processes.
    load_ms = models.FloatField(default=0)
    compute_ms = models.FloatField(default=0)
    write_ms = models.FloatField(default=0)

    # The last key that has been given to a partition.
    split_through = models.TextField(null=True)  # noqa: DJ001 - "" is a possible key
    fully_split = models.BooleanField(default=False)

    class Meta:
        default_permissions = ("view",)
        permissions = [("start_audit", "Can start an audit")]
        indexes = [models.Index(fields=["job", "finished_at"], name="audit_run_by_job")]
        constraints = [
            models.UniqueConstraint(
                fields=["job"], condition=Q(finished_at=None), name="audit_runs_do_not_overlap"
            )
        ]

    def __str__(self) -> str:
        return f"Audit {self.pk} of {self.job}"

    @property
    def seen(self) -> int:
        return self.checked + self.skipped + self.unchecked

    @property
    def progress(self) -> str:
        return f"{self.seen:,} of {max(self.total, self.seen):,} rows"

    @property
    def seconds(self) -> float:
        return round(((self.finished_at or timezone.now()) - self.started_at).total_seconds(), 3)

    @property
    def step_seconds(self) -> dict[str, float]:
        return {step: round(getattr(self, f"{step}_ms") / 1000, 3) for step in STEPS}


class AuditPartition(models.Model):
    """The keys in `(after, through]` that are still to be checked. It is deleted when done."""

    run = models.ForeignKey(AuditRun, on_delete=models.CASCADE, related_name="partitions")
    # The checkpoint. Null is the start of the table.
    after = models.TextField(null=True)  # noqa: DJ001 - "" is a possible key
    through = models.TextField()
    claimed_until_ms = models.BigIntegerField(default=0)
    # Steps that began at this checkpoint and have not ended.
    attempts = models.IntegerField(default=0)
    # Steps kept dying here, so the rows are checked one at a time.
    suspect = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Keys after {self.after} through {self.through}"


class Drift(models.TextChoices):
    DIFFERS = "differs", "The stored result differs"
    FAILS = "fails", "It no longer computes"
    COMPUTES = "computes", "It has failed, but computes"
    MISSING = "missing", "It has no stored result"


class AuditFinding(models.Model):
    run = models.ForeignKey(AuditRun, on_delete=models.CASCADE, related_name="findings")
    key = models.TextField(db_index=True)
    generation = models.BigIntegerField(null=True)
    kind = models.CharField(max_length=8, choices=Drift)
    detail = models.TextField(blank=True)
    # For each field that differs, its stored and its computed value.
    values = models.JSONField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.key}: {self.get_kind_display()}."


class AuditSchedule(models.Model):
    """No nightly audit of the job is owed for any time up to `served_until`."""

    job = models.CharField(max_length=JOB_NAME_LENGTH, primary_key=True)
    served_until = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Nightly audits of {self.job}"

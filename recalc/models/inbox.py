"""The changes that triggers have recorded, and that workers have yet to turn into touches."""

from django.db import models

from recalc.states import Stage


class Change(models.Model):
    """Triggers only append here, so it has no foreign key or unique index to wait for."""

    watch = models.TextField()
    # The nearest key, as the database spells it in text.
    key = models.TextField()
    at_ms = models.BigIntegerField()
    stage = models.SmallIntegerField(db_default=Stage.NEW.value)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["watch", "stage", "key"], name="recalc_change_by_watch")]

    def __str__(self) -> str:
        return f"{self.watch}: {self.key}"


class Walk(models.Model):
    """The source rows that are still to be matched against a watch's wide changes."""

    watch = models.TextField(primary_key=True)
    first = models.TextField()
    last = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.watch}: {self.first} to {self.last}"


class Expiry(models.Model):
    """When a result stops being current by itself."""

    job = models.TextField()
    key = models.TextField()
    at_ms = models.BigIntegerField(db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["job", "key"], name="recalc_one_expiry")]

    def __str__(self) -> str:
        return f"{self.job}: {self.key}"

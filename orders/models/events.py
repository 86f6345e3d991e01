"""The outbox: each event is saved in the transaction of the change that it tells of."""

from uuid import UUID

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from orders import limits
from orders.models.totals import StoredFigures


class EventType(models.TextChoices):
    PRICED = "order.priced"
    EDITED = "order.edited"
    FAILED = "order.failed"
    CONFIRMED = "order.confirmed"
    CANCELLED = "order.cancelled"
    DELETED = "order.deleted"


class Event(StoredFigures):
    uuid = models.UUIDField()
    # Given after commit, since row ids become visible out of order.
    sequence = models.BigIntegerField(null=True)
    type = models.CharField(max_length=20, choices=EventType)
    # No foreign key: an event outlives its order, and checking one would lock the order's row.
    order_id = models.BigIntegerField()
    reference = models.CharField(max_length=limits.CODE_LENGTH, null=True)  # noqa: DJ001
    status = models.CharField(max_length=9)
    generation = models.BigIntegerField()
    settled_generation = models.BigIntegerField()
    parked_generation = models.BigIntegerField()
    error = models.TextField()
    error_details = models.JSONField(null=True)
    # The Celery task that wrote the totals.
    task_id = models.TextField(null=True)  # noqa: DJ001
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["id"], condition=Q(sequence=None), name="event_unnumbered"),
            models.Index(fields=["order_id"], name="event_by_order"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["sequence"], condition=Q(sequence__isnull=False), name="event_sequence"
            )
        ]

    def __str__(self) -> str:
        return f"{self.type} {self.order_id}"


class Feed(models.Model):
    """One row. Whoever numbers or prunes events holds its lock."""

    # The last event that was pruned, so that a cursor which rests on it stays good.
    pruned_sequence = models.BigIntegerField(default=0)
    pruned_uuid = models.UUIDField(default=UUID(int=0))

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Events after {self.pruned_sequence}"

"""Who changed what in an order."""

from django.db import models
from django.db.models.functions import Now

from orders import limits


class Change(models.Model):
    # No foreign key, so that the record of a deletion remains.
    order_id = models.BigIntegerField()
    generation = models.BigIntegerField()
    actor = models.CharField(max_length=limits.NAME_LENGTH)
    # created, edited, recalculated, confirmed, cancelled or deleted
    action = models.CharField(max_length=20)
    # Any of: "fields": {name: [old, new]}; "added" and "removed": [lines];
    # "updated": [{"id", "sku", "description", "fields": {name: [old, new]}}]; "line_count".
    details = models.JSONField()
    at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["order_id", "generation"], name="change_by_order")]

    def __str__(self) -> str:
        return f"Order {self.order_id} {self.action} by {self.actor}"

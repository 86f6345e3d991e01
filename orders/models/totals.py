"""An order's totals, in a table of their own so that saving an order can never overwrite them."""

from django.db import models

from orders.models.orders import Order
from recalc.models import Edited
from recalc.states import PENDING


class StoredFigures(models.Model):
    """Whole minor units of `currency`, such as cents. Null until first computed."""

    currency = models.CharField(max_length=3, default="")
    subtotal = models.BigIntegerField(null=True)
    discount = models.BigIntegerField(null=True)
    shipping = models.BigIntegerField(null=True)
    tax = models.BigIntegerField(null=True)
    rounding = models.BigIntegerField(default=0, db_default=0)
    total = models.BigIntegerField(null=True)
    tax_by_rate = models.JSONField(null=True)

    class Meta:
        abstract = True


class Totals(Edited, StoredFigures):
    order = models.OneToOneField(
        Order, on_delete=models.CASCADE, primary_key=True, related_name="totals"
    )
    # The pricing provider's own notes, such as its last paid answer.
    memo = models.JSONField(null=True)

    class Meta:
        verbose_name_plural = "totals"
        default_permissions = ()
        # For pages of pending orders. The sweeper's index is in order of time.
        indexes = [models.Index(fields=["order"], condition=PENDING, name="totals_pending")]

    def __str__(self) -> str:
        return f"Totals of order {self.pk}"

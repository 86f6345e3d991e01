"""Marks the sample orders. No form, file or request can make such a mark."""

from django.db import models

from orders import limits
from orders.models.orders import Order


class Sample(models.Model):
    order = models.OneToOneField(
        Order, on_delete=models.CASCADE, primary_key=True, related_name="sample"
    )
    # An order that is given another reference has been put to real use.
    reference = models.CharField(max_length=limits.CODE_LENGTH)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.reference

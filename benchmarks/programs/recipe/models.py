"""Plain models over the product's tables, so that every contestant has the same data."""

# ruff: noqa: DJ001, DJ008
from typing import Any, ClassVar
from uuid import uuid4

from django.db import models


def decimal(digits: int, places: int, *, null: bool = True) -> Any:
    return models.DecimalField(max_digits=digits, decimal_places=places, null=null)


class Table(models.Model):
    objects: ClassVar[models.Manager[Any]] = models.Manager()

    class Meta:
        abstract = True
        managed = False


class Order(Table):
    reference = models.CharField(null=True)
    status = models.CharField()
    currency = models.CharField()
    country = models.CharField()
    region = models.CharField()
    postal_code = models.CharField()
    prices_include_tax = models.BooleanField()
    tax_exempt = models.BooleanField()
    discount_percent = decimal(7, 4)
    discount_amount = decimal(14, 4)
    shipping_method = models.CharField()
    shipping_amount = decimal(14, 4)
    shipping_tax_rate = decimal(7, 4)

    class Meta(Table.Meta):
        db_table = "orders_order"


class Line(Table):
    order = models.ForeignKey(Order, models.CASCADE)
    sku = models.CharField(max_length=64, blank=True)
    description = models.CharField(max_length=1000, blank=True)
    quantity = decimal(13, 4, null=False)
    unit_price = decimal(15, 6, null=False)
    discount = decimal(14, 4, null=False)
    weight_grams = models.PositiveIntegerField(null=True)
    tax_class = models.CharField(max_length=64)
    tax_rate = decimal(7, 4)

    class Meta(Table.Meta):
        db_table = "orders_line"


class Figures(Table):
    currency = models.CharField()
    subtotal = models.BigIntegerField()
    discount = models.BigIntegerField()
    shipping = models.BigIntegerField()
    tax = models.BigIntegerField()
    total = models.BigIntegerField()
    tax_by_rate = models.JSONField()

    class Meta(Table.Meta):
        abstract = True


class Totals(Figures):
    order_id = models.BigIntegerField(primary_key=True)

    class Meta(Table.Meta):
        db_table = "orders_totals"


class Event(Figures):
    uuid = models.UUIDField(default=uuid4)
    type = models.CharField(default="order.priced")
    order_id = models.BigIntegerField()
    reference = models.CharField(null=True)
    status = models.CharField()
    generation = models.BigIntegerField()
    settled_generation = models.BigIntegerField(default=0)
    parked_generation = models.BigIntegerField(default=0)
    error = models.TextField(default="")

    class Meta(Table.Meta):
        db_table = "orders_event"

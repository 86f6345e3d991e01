"""Orders and their lines. Every write to either marks the order's totals pending."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now, Upper

from orders import limits
from orders.models.fields import (
    amount_field,
    decimal_field,
    numbers_constraint,
    optional_text,
    percent_constraint,
    percent_field,
)
from orders.pricing.values import STANDARD_TAX_CLASS
from recalc.sources import Touching

_STATUS_IS_GUARDED = "An order's status changes only through orders.editing.lifecycle."


class Status(models.TextChoices):
    OPEN = "open"
    CONFIRMED = "confirmed"
    CANCELLED = "cancelled"


class OrderQuerySet(models.QuerySet[Any]):
    """A status set here would not come with frozen totals."""

    def update(self, **kwargs: Any) -> int:
        if "status" in kwargs:
            raise ValueError(_STATUS_IS_GUARDED)
        return super().update(**kwargs)

    def bulk_create(self, objs: Iterable[Any], *args: Any, **kwargs: Any) -> list[Any]:
        orders = list(objs)
        if any(order.status != Status.OPEN for order in orders):
            raise ValueError(_STATUS_IS_GUARDED)
        return super().bulk_create(orders, *args, **kwargs)


class Order(Touching):
    touches = {"totals": "pk"}

    reference = models.CharField(max_length=limits.CODE_LENGTH, unique=True, null=True, blank=True)
    customer = models.CharField(max_length=limits.NAME_LENGTH, blank=True)
    status = models.CharField(
        max_length=9, choices=Status, default=Status.OPEN, db_default=Status.OPEN, editable=False
    )
    currency = models.CharField(max_length=3)
    country = models.CharField(max_length=2, blank=True)
    region = models.CharField(max_length=3, blank=True)
    postal_code = models.CharField(max_length=limits.POSTAL_CODE_LENGTH, blank=True)
    street = optional_text(limits.NAME_LENGTH)
    city = optional_text(limits.NAME_LENGTH)
    prices_include_tax = models.BooleanField(default=False)
    tax_exempt = models.BooleanField(default=False)
    discount_percent = percent_field(null=True, blank=True)
    discount_amount = amount_field(null=True, blank=True)
    shipping_method = models.CharField(max_length=limits.CODE_LENGTH, blank=True)
    shipping_amount = decimal_field(limits.AMOUNT, null=True, blank=True)
    shipping_tax_rate = percent_field(null=True, blank=True)
    shipping_tax_class = optional_text(limits.CODE_LENGTH)
    tax_date = models.DateField(null=True, blank=True)
    cash_rounding = amount_field(null=True, blank=True)
    metadata = models.JSONField(default=dict, db_default={}, blank=True)
    # Written by imports alone. See `orders.pricing.stated`.
    stated_tax = models.TextField(blank=True, default="", db_default="")
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    objects = OrderQuerySet.as_manager()  # type: ignore[misc]

    class Meta(Touching.Meta):
        indexes = [
            models.Index(fields=["status", "id"], name="order_by_status"),
            # For the admin's search in any case.
            models.Index(
                Upper("reference"), condition=Q(reference__isnull=False), name="order_by_reference"
            ),
            models.Index(fields=["customer", "id"], name="order_by_customer"),
            models.Index(fields=["created_at"], name="order_by_creation"),
        ]
        constraints = [
            numbers_constraint(
                "order_amounts_are_numbers", "discount_amount", "shipping_amount", "cash_rounding"
            ),
            percent_constraint("discount_percent", "order_discount_percent"),
            percent_constraint("shipping_tax_rate", "order_shipping_tax_rate"),
            models.CheckConstraint(
                condition=Q(discount_percent=None) | Q(discount_amount=None),
                name="order_one_discount",
                violation_error_message="Give the discount as a percentage or an amount, not both.",
            ),
        ]

    def __str__(self) -> str:
        return self.reference or f"Order {self.pk}"

    def save_base(self, *args: Any, **kwargs: Any) -> None:
        # Saving an order that is already closed raises `FrozenError` further on instead.
        frozen = Order.objects.filter(pk=self.pk).exclude(status=Status.OPEN)
        if self.status != Status.OPEN and not frozen.exists():
            raise ValueError(_STATUS_IS_GUARDED)
        self.reference = self.reference or None
        super().save_base(*args, **kwargs)


class Line(Touching):
    touches = {"totals": "order"}

    order = models.ForeignKey(Order, on_delete=models.CASCADE, related_name="lines")
    sku = models.CharField("SKU", max_length=limits.CODE_LENGTH, blank=True)
    description = models.CharField(max_length=limits.DESCRIPTION_LENGTH, blank=True)
    quantity = decimal_field(limits.QUANTITY)
    unit_price = decimal_field(limits.UNIT_PRICE)
    discount = amount_field(default=Decimal(0), blank=True)
    weight_grams = models.PositiveIntegerField(
        null=True, blank=True, validators=[MaxValueValidator(limits.MAX_WEIGHT_GRAMS)]
    )
    tax_class = models.CharField(max_length=limits.CODE_LENGTH, default=STANDARD_TAX_CLASS)
    tax_rate = percent_field(null=True, blank=True)
    # Several taxes instead of `tax_rate`, as in [{"name": "GST", "rate": "5"}].
    taxes = models.JSONField(null=True, blank=True)
    discount_percent = percent_field(null=True, blank=True)
    # False for such as a gift card, which takes no share of the order's discount or shipping.
    discountable = models.BooleanField(default=True, db_default=True)

    class Meta(Touching.Meta):
        constraints = [
            numbers_constraint(
                "line_amounts_are_numbers", "quantity", "unit_price", "discount", "weight_grams"
            ),
            percent_constraint("tax_rate", "line_tax_rate"),
            percent_constraint("discount_percent", "line_discount_percent"),
            models.CheckConstraint(
                condition=Q(discount_percent=None) | Q(discount=0),
                name="line_one_discount",
                violation_error_message="Give the discount as a percentage or an amount, not both.",
            ),
        ]

    def __str__(self) -> str:
        return self.description or self.sku or f"Line {self.pk}"


def _editable_defaults(model: type[models.Model]) -> dict[str, Any]:
    return {
        field.name: field.get_default()
        for field in model._meta.concrete_fields
        if field.editable and not field.primary_key and not field.is_relation
    }


ORDER_DEFAULTS = _editable_defaults(Order)
LINE_DEFAULTS = _editable_defaults(Line)
ORDER_FIELDS = tuple(ORDER_DEFAULTS)
LINE_FIELDS = tuple(LINE_DEFAULTS)

"""The rate tables. `orders.totals.repricing` says which orders a change to one affects."""

from decimal import Decimal
from typing import Any, ClassVar

from django.db import models
from django.db.models.functions import Now

from orders import limits
from orders.models.fields import (
    amount_field,
    numbers_constraint,
    optional_text,
    percent_constraint,
    percent_field,
)
from orders.pricing.values import STANDARD_TAX_CLASS


class Rate(models.Model):
    # The fields that say which orders a rate applies to.
    scope: ClassVar[tuple[str, ...]]
    # The fields that no two rates may share, in any case.
    identity: ClassVar[tuple[str, ...]]

    country = models.CharField(max_length=2, blank=True)

    class Meta:
        abstract = True


class TaxRate(Rate):
    scope = ("country", "region", "tax_class")
    identity = (*scope, "name", "valid_from")

    region = models.CharField(max_length=3, blank=True)
    tax_class = models.CharField(max_length=limits.CODE_LENGTH, default=STANDARD_TAX_CLASS)
    rate = percent_field()
    name = optional_text(limits.CODE_LENGTH)
    valid_from = models.DateField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["country", "region", "tax_class", "name"],
                condition=models.Q(valid_from=None),
                name="one_undated_tax_rate",
            ),
            models.UniqueConstraint(
                fields=["country", "region", "tax_class", "name", "valid_from"],
                name="one_dated_tax_rate",
            ),
            percent_constraint("rate", "tax_rate_percent"),
        ]

    def __str__(self) -> str:
        place = "-".join(filter(None, (self.country, self.region))) or "Everywhere"
        since = f"from {self.valid_from}" if self.valid_from else ""
        return ", ".join(filter(None, (place, self.tax_class, self.name, since)))


class ShippingRate(Rate):
    scope = identity = ("method", "currency", "country")

    method = models.CharField(max_length=limits.CODE_LENGTH)
    currency = models.CharField(max_length=3)
    amount = amount_field(default=Decimal(0))
    per_kg = amount_field(default=Decimal(0))
    free_from = amount_field(null=True, blank=True)
    # Empty if shipping is taxed as the goods are.
    tax_class = optional_text(limits.CODE_LENGTH)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["method", "currency", "country"], name="one_shipping_rate"
            ),
            models.CheckConstraint(condition=models.Q(per_kg__gte=0), name="shipping_rate_per_kg"),
            numbers_constraint("shipping_amounts_are_numbers", "amount", "per_kg", "free_from"),
        ]

    def __str__(self) -> str:
        return f"{self.method}, {self.currency}, {self.country or 'everywhere'}"


class RateRevision(models.Model):
    """One write to a rate. Triggers make these, so that plain SQL is on record too."""

    # The rate's model, such as "taxrate".
    kind = models.CharField(max_length=20)
    rate_id = models.BigIntegerField()
    # Each column's value. Null before the rate was added, and after it was deleted.
    old = models.JSONField(null=True)
    new = models.JSONField(null=True)
    # Empty unless the write came through the admin or the API.
    actor = models.CharField(max_length=limits.NAME_LENGTH, db_default="")
    at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["rate_id"], name="revision_by_rate")]

    def __str__(self) -> str:
        return f"Revision of {self.kind} {self.rate_id}"

    @property
    def versions(self) -> list[Any]:
        """The rate as it was and as it became, or `None` where there was none."""
        model: Any = self._meta.apps.get_model("orders", self.kind)
        return [values and _as_rate(model, values) for values in (self.old, self.new)]


def _as_rate(model: type[Rate], values: dict[str, Any]) -> Rate:
    stored = {f: values[f.name] for f in model._meta.fields if values.get(f.name) is not None}
    return model(**{field.name: field.to_python(str(value)) for field, value in stored.items()})

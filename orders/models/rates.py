"""The rate tables. Every ORM write to one also commits a request to reprice what it affects."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, ClassVar, TypeVar

from django.db import models, transaction

import recalc
from orders import limits
from orders.models.fields import amount_field, optional_text, percent_constraint, percent_field
from orders.models.orders import Order
from orders.pricing.values import STANDARD_TAX_CLASS

RateT = TypeVar("RateT", bound="Rate")

REPRICE_CHORE = "reprice"
# Beyond this many scopes in one write, repricing every order is cheaper than matching them.
MAX_SCOPES = 100


class RateChange(models.Model):
    """The open orders that a rate's change affects. Blank fields match anything."""

    country = models.CharField(max_length=2, blank=True)
    region = models.CharField(max_length=3, blank=True)
    tax_class = models.CharField(max_length=limits.CODE_LENGTH, blank=True)
    method = models.CharField(max_length=limits.CODE_LENGTH, blank=True)
    currency = models.CharField(max_length=3, blank=True)
    done_order_id = models.BigIntegerField(default=0)
    # Set only after the commit: until then a new order may still be priced at the old rate.
    last_order_id = models.BigIntegerField(default=limits.MAX_ID)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Rate change {self.pk}"

    @classmethod
    def bound_committed(cls) -> None:
        """Spare the orders that are created from now on."""
        ids = list(cls.objects.filter(last_order_id=limits.MAX_ID).values_list("pk", flat=True))
        if ids:
            newest = Order.objects.aggregate(newest=models.Max("pk", default=0))["newest"]
            cls.objects.filter(pk__in=ids).update(last_order_id=newest)


def _begin_repricing() -> None:
    RateChange.bound_committed()
    recalc.wake(REPRICE_CHORE)


@contextmanager
def _repricing(model: type["Rate"], rates: models.QuerySet[Any]) -> Iterator[list[Any]]:
    """Cover `rates` as they were and as they become, and any new rates added to the list."""
    stored: models.QuerySet[Any] = models.QuerySet(model)
    with transaction.atomic():
        before = list(stored.filter(pk__in=rates.values("pk")).select_for_update())
        written: list[Any] = []
        yield written
        after = stored.filter(pk__in=[rate.pk for rate in before])
        scopes = {
            tuple(getattr(rate, name) for name in model.scope)
            for rate in (*before, *after, *written)
        }
        changes = [RateChange(**dict(zip(model.scope, scope, strict=True))) for scope in scopes]
        RateChange.objects.bulk_create(changes if len(changes) <= MAX_SCOPES else [RateChange()])
        transaction.on_commit(_begin_repricing, robust=True)


class RateQuerySet(models.QuerySet[RateT]):
    def update(self, **kwargs: Any) -> int:
        with _repricing(self.model, self):
            return super().update(**kwargs)

    def delete(self) -> tuple[int, dict[str, int]]:
        with _repricing(self.model, self):
            return super().delete()

    delete.queryset_only = True  # type: ignore[attr-defined]

    def bulk_create(self, objs: Iterable[RateT], *args: Any, **kwargs: Any) -> list[RateT]:
        rates = list(objs)
        with _repricing(self.model, self.filter(pk__in=[r.pk for r in rates if r.pk])) as written:
            written.extend(rates)
            return super().bulk_create(rates, *args, **kwargs)


class Rate(models.Model):
    # The fields that say which orders a rate applies to.
    scope: ClassVar[tuple[str, ...]]
    # The fields that no two rates may share, in any case.
    identity: ClassVar[tuple[str, ...]]

    country = models.CharField(max_length=2, blank=True)

    objects = RateQuerySet.as_manager()

    class Meta:
        abstract = True

    def save_base(self, *args: Any, **kwargs: Any) -> None:
        with _repricing(type(self), self._stored()) as written:
            written.append(self)
            super().save_base(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        with _repricing(type(self), self._stored()):
            return super().delete(*args, **kwargs)

    def _stored(self) -> models.QuerySet[Any]:
        return models.QuerySet(type(self)).filter(pk=self.pk)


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
        ]

    def __str__(self) -> str:
        return f"{self.method}, {self.currency}, {self.country or 'everywhere'}"

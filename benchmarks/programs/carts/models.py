# ruff: noqa: DJ008
from decimal import Decimal
from typing import Any

from django.db import models

from benchmarks.programs.carts.settings import CONTESTANT


def money() -> "models.DecimalField[Any, Any]":
    return models.DecimalField(max_digits=12, decimal_places=2, default=0)


SUM = models.Sum(models.F("items__quantity") * models.F("items__product__price"), default=0)


def add_up(cart: Any) -> Decimal:
    return sum((item.quantity * item.product.price for item in cart.items.all()), Decimal(0))


class Product(models.Model):
    price = money()


if CONTESTANT == "computedfields":
    from computedfields.models import ComputedFieldsModel, computed

    class Cart(ComputedFieldsModel):
        @computed(
            money(),
            depends=[("items", ["quantity"]), ("items.product", ["price"])],
            prefetch_related=["items__product"],
        )
        def total(self):
            return add_up(self)

elif CONTESTANT == "denorm":
    from denorm import denormalized, depend_on_related

    class Cart(models.Model):
        # It follows one relation at a time, and this one adds no table.
        products = models.ManyToManyField(Product, through="Item")

        @denormalized(models.DecimalField, max_digits=12, decimal_places=2, default=0)
        @depend_on_related("Item", foreign_key="cart")
        @depend_on_related(Product)
        def total(self):
            amount = models.F("quantity") * models.F("product__price")
            return self.items.aggregate(total=models.Sum(amount, default=0))["total"]

else:

    class Cart(models.Model):
        total = money()


class Item(models.Model):
    cart = models.ForeignKey(Cart, models.CASCADE, related_name="items")
    product = models.ForeignKey(Product, models.CASCADE)
    quantity = models.IntegerField()


class UnwatchedItem(models.Model):
    cart = models.ForeignKey(Cart, models.CASCADE, related_name="+")
    product = models.ForeignKey(Product, models.CASCADE, related_name="+")
    quantity = models.IntegerField()

# ruff: noqa: DJ008
from uuid import uuid4

from django.db import models


def money(**options):
    return models.DecimalField(max_digits=12, decimal_places=2, default=0, **options)


class Brand(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    markup = money()


class Sellable(models.Model):
    price = money()


class Product(Sellable):
    name = models.TextField(default="")
    brand = models.ForeignKey(Brand, models.SET_NULL, null=True)
    rating = models.FloatField(null=True)
    review_count = models.IntegerField(default=0)
    interest = models.IntegerField(default=0)


class Review(models.Model):
    product = models.ForeignKey(Product, models.CASCADE, related_name="reviews")
    score = models.IntegerField()
    hidden = models.BooleanField(default=False)
    text = models.TextField(default="")


class Coupon(models.Model):
    amount = money()
    valid_until = models.DateTimeField(null=True)


class Customer(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    spend = money()


class Cart(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE, null=True, related_name="carts")
    coupons = models.ManyToManyField(Coupon, related_name="carts")
    note = models.TextField(default="")
    total = money()


class Wrapping(models.Model):
    cart = models.OneToOneField(Cart, models.CASCADE)
    fee = money()


class Item(models.Model):
    cart = models.ForeignKey(Cart, models.CASCADE, related_name="items")
    product = models.ForeignKey(Product, models.CASCADE)
    quantity = models.IntegerField(default=1)

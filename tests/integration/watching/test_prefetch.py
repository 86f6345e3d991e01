"""The short cut gives what Django's own prefetch does, and fails here if its caches change."""

import pytest
from django.db import connection
from django.db.models import prefetch_related_objects
from django.test.utils import CaptureQueriesContext

from recalc.compat.prefetch import prefetch
from recalc.sql import one_of

PATHS = [
    "items__product__brand",
    "items__product__reviews",
    "items__cart__items",
    "customer__carts__coupons",
    "coupons__carts",
    "wrapping",
]


@pytest.fixture
def carts(shop, cart):
    """Beside the full one: a cart with nothing, and one that shares a product."""
    shop.Cart.objects.create()
    other = shop.Cart.objects.create(customer=cart.customer)
    shared = shop.Product.objects.get()
    shared.reviews.create(score=4)
    for product in shared, shop.Product.objects.create():
        other.items.create(product=product)
    shop.Wrapping.objects.create(cart=other)
    return lambda: list(shop.Cart.objects.order_by("pk"))


def everything_in(cart):
    siblings = cart.customer.carts.all() if cart.customer else []
    return (
        {
            (item, item.product.brand, *item.product.reviews.all(), len(item.cart.items.all()))
            for item in cart.items.all()
        },
        {(each, *each.coupons.all()) for each in siblings},
        {(coupon, *coupon.carts.all()) for coupon in cart.coupons.all()},
        getattr(cart, "wrapping", None),
    )


def test_it_loads_the_same_rows_in_as_few_queries(carts, django_assert_num_queries):
    theirs, ours = carts(), carts()
    with CaptureQueriesContext(connection) as queries:
        prefetch_related_objects(theirs, *PATHS)

    with django_assert_num_queries(len(queries)):
        prefetch(ours, [path.split("__") for path in PATHS], one_of)
    with django_assert_num_queries(0):
        assert list(map(everything_in, ours)) == list(map(everything_in, theirs))


def test_a_prefetched_relation_can_still_be_filtered(carts):
    instances = carts()
    prefetch(instances, [["items"]], one_of)

    assert [cart.items.filter(quantity=1).count() for cart in instances] == [0, 0, 2]

from django.db.models import Avg, Count, Q, Sum
from django.utils import timezone

import recalc
from tests.support.shop.models import Cart, Customer, Product

CART_READS = [
    *("items__quantity", "items__product__price", "items__product__brand__markup"),
    *("coupons__amount", "coupons__valid_until", "wrapping__fee"),
]


@recalc.derived(Cart, fields=["total"], depends_on=CART_READS)
def cart_total(cart):
    goods = sum(
        item.quantity * (item.product.price + getattr(item.product.brand, "markup", 0))
        for item in cart.items.all()
    )
    now = timezone.now()
    coupons = [c for c in cart.coupons.all() if c.valid_until is None or c.valid_until > now]
    fee = cart.wrapping.fee if hasattr(cart, "wrapping") else 0
    ends = min((coupon.valid_until for coupon in coupons if coupon.valid_until), default=None)
    return {"total": goods + fee - sum(c.amount for c in coupons), recalc.EXPIRES: ends}


rating = recalc.annotated(
    Product,
    name="rating",
    rating=Avg("reviews__score", filter=Q(reviews__hidden=False)),
    review_count=Count("reviews"),
    interest=Count("reviews") + Sum("item__quantity", default=0),
)
spend = recalc.annotated(Customer, spend=Sum("carts__total", default=0))

reindexed = []


@recalc.debounced(quiet_ms=50)
def reindex(keys):
    reindexed.append(keys)

from datetime import datetime
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Avg, Exists, Q, QuerySet
from django.utils import timezone
from oscar.apps.basket.models import Basket, LineAttribute
from oscar.apps.catalogue.models import Category, Product, ProductClass, ProductImage
from oscar.apps.catalogue.reviews.models import ProductReview
from oscar.apps.offer.applicator import Applicator
from oscar.apps.offer.models import Benefit, Condition, ConditionalOffer, Range
from oscar.apps.partner.strategy import Selector

import recalc
from totals.models import BasketTotal

approved = Q(reviews__status=ProductReview.APPROVED)
rating = recalc.annotated(Product, rating=Avg("reviews__score", filter=approved))


def open_baskets(changes: QuerySet[Any]) -> Q:
    return Q(Exists(changes), status=Basket.OPEN)


# No relation leads from a basket to a site-wide offer, so a change to these reaches all open ones.
OFFER_TABLES = [ConditionalOffer, Condition, Benefit, Range, Category]
OFFER_TABLES += [
    field.remote_field.through
    for model in (ConditionalOffer, Range)
    for field in model._meta.many_to_many
]


@recalc.derived(
    Basket,
    into=BasketTotal,
    fields=["total"],
    depends_on=[
        "status",
        "lines__quantity",
        "lines__stockrecord_id",
        "lines__product__stockrecords__price",
        *(
            f"lines__{product}__{field}"
            for product in ("product", "product__parent")
            for field in ("is_discountable", "structure", "product_class_id", "categories__id")
        ),
        *(f"vouchers__{field}" for field in ("start_datetime", "end_datetime", "usage")),
        "vouchers__applications__user_id",
        "vouchers__offers__id",
        "owner__orders__discounts__frequency",
        *(recalc.Lookup(model, covers=open_baskets) for model in OFFER_TABLES),
    ],
    # Oscar loads these along with the lines, but its default strategy prices by none of them.
    ignores=[LineAttribute, ProductClass, ProductImage, User],
)
def basket_total(basket: Basket) -> dict[str, Any]:
    """What the basket's page would show, by Oscar's own pricing and offers."""
    if basket.status != Basket.OPEN:
        return {"total": None}
    expires = next_start_or_end(basket)
    user = basket.owner or AnonymousUser()
    basket.strategy = Selector().strategy(user=user)
    Applicator().apply(basket, user)
    return {"total": basket.total_incl_tax, recalc.EXPIRES: expires}


def next_start_or_end(basket: Basket) -> datetime | None:
    now = timezone.now()
    site_offers = ConditionalOffer.objects.filter(offer_type=ConditionalOffer.SITE)
    dated = *basket.vouchers.all(), *site_offers.exclude(end_datetime__lt=now)
    moments = (moment for each in dated for moment in (each.start_datetime, each.end_datetime))
    return min((moment for moment in moments if moment and moment >= now), default=None)

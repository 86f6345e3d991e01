"""Sample data, for the tests and for trying things in `manage.py shell`."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone
from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.reviews.models import ProductReview
from oscar.apps.offer.models import ConditionalOffer
from oscar.apps.voucher.models import Voucher
from oscar.test import factories


def make_basket() -> Basket:
    """Two of a product at 10.00."""
    basket = factories.create_basket(empty=True)
    basket.add_product(factories.create_product(price=Decimal(10), num_in_stock=100), 2)
    return basket


def make_voucher(**fields: Any) -> Voucher:
    """20% off everything, for a day."""
    now = timezone.now()
    dates = {"start_datetime": now, "end_datetime": now + timedelta(days=1)}
    voucher = Voucher.objects.create(name="Spring", code="SPRING", **dates | fields)
    voucher.offers.add(factories.create_offer("Spring", ConditionalOffer.VOUCHER))
    return voucher


def make_reviews(basket: Basket, *scores: int) -> None:
    """Reviews of the basket's product, which await moderation."""
    product = basket.lines.get().product
    for score in scores:
        product.reviews.create(score=score, status=ProductReview.FOR_MODERATION)

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone
from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.categories import create_from_breadcrumbs
from oscar.apps.catalogue.models import Product
from oscar.apps.catalogue.reviews.models import ProductReview
from oscar.apps.offer.models import Benefit, Range
from oscar.apps.partner.models import StockRecord
from oscar.apps.voucher.models import Voucher
from oscar.test import factories

import recalc
from recalc.testing import settle
from totals.derived import basket_total, rating
from totals.models import BasketTotal
from totals.samples import make_basket, make_reviews, make_voucher


@pytest.fixture
def basket(db):
    basket = make_basket()
    assert new_total(basket) == 20
    return basket


def new_total(basket):
    assert basket_total.state(basket) == "pending"
    settle()
    assert basket_total.state(basket) == "current"
    return BasketTotal.objects.get(basket=basket).total


def test_the_total_follows_the_shops_own_pages(db, client):
    product = factories.create_product(price=10, num_in_stock=100)
    make_voucher()

    client.post(f"/basket/add/{product.pk}/", {"quantity": 3})
    basket = Basket.objects.get()
    assert new_total(basket) == 30

    client.post("/basket/vouchers/add/", {"code": "spring"})
    shown = client.get("/basket/").context["basket"].total_incl_tax
    assert new_total(basket) == shown == 24


def test_a_price_counts_however_it_is_changed_and_stock_does_not(basket):
    StockRecord.objects.update(price=15)
    assert new_total(basket) == 30

    with connection.cursor() as cursor:
        cursor.execute("UPDATE partner_stockrecord SET price = 20")
    assert new_total(basket) == 40

    StockRecord.objects.get().allocate(5)
    assert basket_total.state(basket) == "current"


def test_a_voucher_follows_its_benefit_and_ends_when_someone_else_uses_it_up(basket):
    voucher = make_voucher(usage=Voucher.SINGLE_USE)
    basket.vouchers.add(voucher)
    assert new_total(basket) == 16

    Benefit.objects.update(value=50)
    assert new_total(basket) == 10

    order, rival = factories.create_order(), User.objects.create(username="rival")
    settle()
    voucher.record_usage(order, rival)
    assert new_total(basket) == 20


def test_a_total_expires_when_a_voucher_or_site_offer_next_starts_or_ends(basket):
    voucher = make_voucher()
    basket.vouchers.add(voucher)
    assert basket_total(Basket.objects.get())[recalc.EXPIRES] == voucher.end_datetime

    soon = timezone.now() + timedelta(hours=1)
    factories.create_offer(start=soon)
    assert basket_total(Basket.objects.get()) == {"total": 16, recalc.EXPIRES: soon}


def test_a_site_offer_follows_its_range(basket):
    basket.owner = User.objects.create(username="ann")
    basket.save()
    sale, books = Range.objects.create(name="Sale"), create_from_breadcrumbs("Books")
    offer = factories.create_offer(product_range=sale)
    offer.max_user_applications = 1
    offer.save()
    Product.objects.get().categories.add(books)
    assert new_total(basket) == 20

    sale.included_categories.add(books)
    assert new_total(basket) == 16

    Product.objects.update(is_discountable=False)
    assert new_total(basket) == 20


def test_a_submitted_basket_has_no_total_and_offers_leave_it_alone(basket):
    basket.submit()
    assert new_total(basket) is None

    factories.create_offer()
    assert basket_total.state(basket) == "current"


def test_the_rating_follows_the_writes_that_oscar_misses(basket):
    make_reviews(basket, 5, 4)
    stale = Product.objects.get()

    ProductReview.objects.update(status=ProductReview.APPROVED)
    settle()
    assert Product.objects.get().rating == 4.5

    stale.save()
    assert rating.state(stale.pk) == "pending"
    settle()
    assert Product.objects.get().rating == 4.5

    ProductReview.objects.filter(score=5).delete()
    settle()
    assert Product.objects.get().rating == stale.calculate_rating() == 4

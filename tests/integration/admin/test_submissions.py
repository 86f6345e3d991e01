"""A form takes effect once, and undoes nobody's change. The browser tests have the main cases."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from orders.models import IdempotencyRecord, Order
from tests.support.admin import LIST, Page
from tests.support.api import at_once

pytestmark = pytest.mark.django_db(transaction=True)

TYPED = {"currency": "EUR", "lines-0-unit_price": "5"}


def test_copies_of_a_form_that_arrive_together_save_once(admin_client):
    form = Page.open(admin_client, f"{LIST}add/")

    def send():
        client = Client()
        client.cookies = admin_client.cookies
        return client.post(form.url, form.inputs | TYPED)["Location"]

    assert len(set(at_once(send, send, send))) == Order.objects.count() == 1


def test_the_same_typing_on_a_new_page_is_a_new_order(admin_client):
    for _ in range(2):
        Page.open(admin_client, f"{LIST}add/").submit(TYPED)
    assert Order.objects.count() == 2


def test_a_form_that_was_cut_off_is_sent_again_only_on_request(admin_client):
    form = Page.open(admin_client, f"{LIST}add/")
    form.submit(TYPED)
    IdempotencyRecord.objects.update(status=0, created_at=timezone.now() - timedelta(minutes=1))
    response = admin_client.post(form.url, form.inputs | TYPED)
    assert (response.status_code, Order.objects.count()) == (409, 1)

    response.status_code = 200
    assert "The order is saved" in Page(admin_client, response).submit().text
    assert Order.objects.count() == 2


def test_a_stale_form_does_not_give_back_what_was_taken_from_a_user(admin_client):
    clerk = User.objects.create_user("clerk", is_staff=True)
    stale = Page.open(admin_client, f"/admin/auth/user/{clerk.pk}/change/")
    User.objects.filter(pk=clerk.pk).update(is_active=False)
    page = stale.submit(first_name="Ann")
    assert "It now has Active: No" in page.text
    page.submit()
    clerk.refresh_from_db()
    assert (clerk.first_name, clerk.is_active, clerk.is_staff) == ("Ann", False, True)

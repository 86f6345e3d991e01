"""What the order page says about the totals."""

import pytest
from django.db import connection

import recalc
from orders.editing import lifecycle
from orders.models import Order
from orders.totals.job import totals_job
from recalc.testing import settle
from tests.support.admin import LIST, Page, url_of
from tests.support.engine import drain_now
from tests.support.orders import add_line, line, make_order

pytestmark = pytest.mark.django_db


def test_a_new_order_is_shown_as_pending_and_then_with_its_totals(admin_client):
    page = Page.open(admin_client, f"{LIST}add/").submit(
        {"lines-0-quantity": "3", "lines-0-unit_price": "1000", "lines-0-tax_rate": "20"},
        currency="GBP",
        country="GB",
    )
    order = Order.objects.get()
    assert page.url == url_of(order.pk)
    assert "Pending" in page.text
    assert "Yes, confirm" not in Page.open(admin_client, page.link("/confirm/")).text
    settle()
    panel = Page.open(admin_client, url_of(order.pk, "totals") + "?since=1").text
    assert "Current" in panel
    assert "Tax £600.00 20% of £3,000.00 £600.00 Total £3,600.00" in panel


def test_a_missing_weight_leads_to_the_lines_that_lack_one(visit, admin_client):
    rate = {"method": "post", "currency": "EUR", "per_kg": "1", "amount": "0"}
    order_id = make_order(line(weight_grams=5), line(sku="BARE"), shipping_method="post")
    settle()
    form = Page.open(admin_client, visit(order_id).link("shippingrate/add/?"))
    assert form.inputs.items() >= {"method": "post", "currency": "EUR"}.items()
    form.submit(rate)
    drain_now()
    settle()
    page = Page.open(admin_client, visit(order_id).link("unweighed"))
    assert (page.inputs["lines-TOTAL_FORMS"], page.inputs["lines-0-sku"]) == ("1", "BARE")


def test_a_passing_failure_is_shown_while_it_is_retried(visit, monkeypatch):
    order_id = make_order()

    def fail(data):
        raise recalc.TransientError("The tax service is down.")

    monkeypatch.setattr(totals_job, "compute", fail)
    settle()
    assert "is being tried again by itself. The tax service is down." in visit(order_id).text


def test_the_page_says_when_nothing_can_recalculate(visit):
    order_id = make_order()
    assert "No worker is running" in visit(order_id).text


def test_the_page_says_when_redis_is_down(visit, redis_server):
    redis_server.stop()
    assert "Redis cannot be reached" in visit(make_order()).text


def test_old_figures_keep_their_own_currency(visit):
    order_id = make_order(line("12.50"))
    settle()
    page = visit(order_id).submit(currency="JPY")
    assert "Out of date: from before the latest change Subtotal €12.50" in page.text


@pytest.mark.parametrize(
    ("exempt", "shown"),
    [(False, "Tax (included) €2.00"), (True, "Included tax, taken out -€2.00 Total €10.00")],
)
def test_included_tax_is_explained(visit, exempt, shown):
    order_id = make_order(line("12", tax_rate=20), prices_include_tax=True, tax_exempt=exempt)
    settle()
    assert shown in visit(order_id).text


def test_the_panel_tells_of_another_s_edit_and_of_a_deletion(admin_client):
    order_id = make_order()
    url = url_of(order_id, "totals") + "?since=1"
    add_line(order_id)
    settle()
    panel = Page.open(admin_client, url).text
    assert "has changed since you opened it" in panel
    assert "Confirm" not in panel
    lifecycle.delete(order_id, actor="test")
    assert "has been deleted" in Page.open(admin_client, url).text


@pytest.mark.django_db(transaction=True)
def test_pricing_in_the_request_happens_outside_any_transaction(admin_client, monkeypatch):
    order_id = make_order()
    settle()
    compute, locked = totals_job.compute, []
    monkeypatch.setattr(
        totals_job,
        "compute",
        lambda data: locked.append(connection.in_atomic_block) or compute(data),
    )
    Page.open(admin_client, url_of(order_id, "confirm")).submit()
    assert locked == [False]

from datetime import date

import pytest

from orders.models import Line, Order, ShippingRate, TaxRate
from recalc.testing import settle
from tests.support.admin import Page, url_of
from tests.support.orders import line, make_order


def test_several_taxes_a_gift_card_and_cash_rounding_are_typed_and_shown(admin_client):
    order_id = make_order(line("100.00", tax_rate=None), currency="CAD")
    page = Page.open(admin_client, url_of(order_id))
    typed = {"lines-0-taxes": "GST 5, QST 9.975%", "lines-0-discount_percent": "10"}
    typed |= page.new_lines({"unit_price": "-20", "tax_rate": "0", "discountable": "false"})
    page.submit(
        typed, cash_rounding="0.05", discount_amount="10", tax_date="2026-12-31", city="Laval"
    )
    settle()

    page = Page.open(admin_client, url_of(order_id))
    assert "GST 5% of CA$80.00 CA$4.00 QST 9.975% of CA$80.00 CA$7.98" in page.text
    assert "Cash rounding CA$0.02 Total CA$72.00" in page.text
    assert page.inputs["lines-0-taxes"] == "GST 5%, QST 9.975%"
    assert Order.objects.values_list("tax_date", "city").get() == (date(2026, 12, 31), "Laval")
    assert "— → GST 5%, QST 9.975%" in Page.open(admin_client, url_of(order_id, "history")).text

    before = list(Line.objects.order_by("pk").values())
    assert [each["discountable"] for each in before] == [True, False]
    assert "The order is saved" in page.submit(customer="Zoë").text
    assert list(Line.objects.order_by("pk").values()) == before


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"taxes": "GST"}, "as in GST 5%"),
        ({"taxes": "VAT 7,5"}, "as in GST 5%"),
        ({"taxes": "GST 5, gst 7"}, "a name of its own"),
        ({"taxes": "GST 500"}, "between 0 and 100"),
        ({"taxes": "GST 5", "tax_rate": "0"}, "not both"),
        ({"discount": "1", "discount_percent": "5"}, "not both"),
    ],
)
def test_a_line_that_makes_no_sense_is_refused(admin_client, typed, message):
    page = Page.open(admin_client, url_of(make_order()))
    assert message in page.submit(page.new_lines({"unit_price": "5", **typed})).text
    assert Line.objects.count() == 1


def test_a_failure_shows_the_subtotal(admin_client):
    order_id = make_order(line("50.00", tax_rate=None), discount_percent=10)
    settle()
    page = Page.open(admin_client, url_of(order_id))
    assert "The subtotal is €50.00, with a discount of €5.00." in page.text


def test_named_and_dated_rates_and_shipping_by_the_goods(admin_client):
    def add(model, **typed):
        return Page.open(admin_client, f"/admin/orders/{model}/add/").submit(typed).text

    add("taxrate", country="XK", name="TVSH", rate="16")
    listed = add("taxrate", country="XK", name="TVSH", rate="18", valid_from="2015-09-01")
    assert "Kosovo Whole country standard 18% TVSH 2015-09-01" in listed
    assert "already a rate" in add("taxrate", country="XK", name="tvsh", rate="1")
    assert "As the goods" in add("shippingrate", method="post", currency="EUR", amount="5")
    assert "already a rate" in add("shippingrate", method="Post", currency="EUR", amount="6")
    assert (TaxRate.objects.count(), ShippingRate.objects.count()) == (2, 1)

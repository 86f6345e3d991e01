"""Shopify's order export is a record: each order gets the tax and total that it states."""

import csv
import io
import json
from decimal import Decimal

import pytest

from orders import editing
from orders.editing import lifecycle
from orders.models import Change, Line, Order
from orders.totals.job import TotalsJob
from recalc.testing import settle
from tests.integration.files.helpers import exported, lines_of, order, sample
from tests.support.admin import Page, url_of
from tests.support.orders import event_types, line, make_order

COLUMNS = [
    *("Name", "Financial Status", "Currency", "Subtotal", "Shipping", "Taxes", "Total"),
    *("Discount Amount", "Shipping Method", "Lineitem quantity", "Lineitem name", "Lineitem price"),
    *("Lineitem sku", "Lineitem taxable", "Shipping Zip", "Shipping Province", "Shipping Country"),
    *("Cancelled at", "Lineitem discount", "Tax 1 Name", "Tax 1 Value", "Tax 2 Name"),
    "Shipping Province Name",
]


def item(price, quantity=1, discount="0.00", taxable="true"):
    values = {"price": price, "quantity": quantity, "discount": discount, "taxable": taxable}
    return {f"Lineitem {name}": value for name, value in (values | {"name": "Article"}).items()}


def sale(name, items, figures, taxes=(), more=None):
    first = {"Financial Status": "paid", "Currency": "CAD", "Shipping Method": "Standard"}
    names = "Discount Amount", "Subtotal", "Shipping", "Taxes", "Total"
    first |= zip(names, figures.split(), strict=True)
    first |= {f"Tax {number} Name": tax for number, tax in enumerate(taxes, 1)} | (more or {})
    return [{"Name": name, **row} for row in (items[0] | first, *items[1:])]


def export_of(*sales):
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows(row for rows in sales for row in rows)
    return text.getvalue()


HST = [{"name": "HST", "rate": "13"}]
ONTARIO = sale(
    "#1001",
    [item("30.00", 2, discount="10.00"), item("50.00", taxable="false")],
    "20.00 90.00 10.00 7.15 107.15",
    ["HST 13%"],
    {"Shipping Country": "CA", "Shipping Province": "ON"},
)
UNTAXED = sale("#1002", [item("5.00")], "0 5.00 0 0.00 5.00", more={"Shipping Zip": "'02134"})
PER_LINE = sale("#1003", [item("1.04")] * 3, "0 3.12 0 0.42 3.54", ["HST 13%"])
WRONG = sale("#1004", [item("10.00")], "0 10.00 0 1.30 19.00", ["HST 13%"])


def test_discounts_tax_and_addresses(load):
    assert "match the file's on 2 orders, and differ on 0" in load(export_of(ONTARIO, UNTAXED))
    settle()
    first = order("#1001")
    assert (first.country, first.region, first.discount_amount) == ("CA", "ON", 10)
    assert lines_of("#1001", "discount", "tax_rate", "taxes") == [(10, None, HST), (0, 0, None)]
    assert (first.totals.tax, first.totals.total) == (715, 10715)
    assert (order("#1002").postal_code, order("#1002").totals.total) == ("02134", 500)


SAMPLES = {
    "untaxed-shipping": (800, 11800),
    "cancelled": (800, 11800),
    "zero-tax-named": (0, 11000),
    "tax-not-charged": (200, 5200),
    "two-taxes": (120, 1127),
    "two-rates": (2250, 17250),
    "flat-fee": (330, 10330),
    "duties": (0, 10400),
    "free-shipping-code": (2000, 12000),
    "tip-included-tax": (2000, 12500),
    "tip-and-discount": (800, 11300),
    "tip-only": (0, 2300),
}


def figures(reference=None):
    settle()
    totals = (order(reference) if reference else Order.objects.get()).totals
    return totals.tax, totals.total


def change_first_line(**changes):
    first = Line.objects.earliest("id")
    editing.edit_order(first.order_id, update=[{"id": first.pk, **changes}], actor="test")


@pytest.mark.parametrize("name", SAMPLES)
def test_an_order_gets_the_file_s_tax_and_total(load, name):
    assert "match the file's on 1 order, and differ on 0" in load(sample(f"shopify-{name}"))
    assert figures() == SAMPLES[name]
    assert Order.objects.get().totals.frozen == (name == "cancelled")
    assert "1 skipped" in load(exported())


@pytest.mark.parametrize(
    ("name", "doubled"),
    [
        ("untaxed-shipping", (1600, 22600)),
        ("tax-not-charged", (400, 10400)),
        ("two-taxes", (242, 2256)),
        ("two-rates", (4150, 29150)),
        ("flat-fee", (600, 20600)),
        ("duties", (0, 20400)),
        ("free-shipping-code", (4000, 24000)),
        ("tip-included-tax", (4000, 24500)),
        ("tip-and-discount", (1800, 22300)),
    ],
)
def test_an_edited_order_is_priced_by_the_rates_that_the_file_showed(load, name, doubled):
    load(sample(f"shopify-{name}"))
    change_first_line(quantity=Decimal(2))
    assert figures() == doubled
    change_first_line(quantity=Decimal(1))
    assert figures() == SAMPLES[name]


def test_an_edit_that_changes_no_amount_keeps_the_stated_tax(load):
    load(sample("shopify-flat-fee"))
    change_first_line(description="Desk lamp")
    editing.edit_order(order("S6").pk, {"customer": "Shop 7"}, add=[line("0")], actor="test")
    assert figures() == SAMPLES["flat-fee"]
    editing.edit_order(order("S6").pk, {"tax_exempt": True}, actor="test")
    assert figures() == (0, 10000)


def test_the_admin_s_page_keeps_the_stated_tax_until_an_amount_changes(load, admin_client):
    load(sample("shopify-flat-fee").replace("State 3%", '"Tax: 100% wool, size 2 (3%)"'))
    address = url_of(order("S6").pk)
    assert "The order is saved" in Page.open(admin_client, address).submit(customer="Zoë").text
    assert figures() == SAMPLES["flat-fee"]
    Page.open(admin_client, address).submit({"lines-0-quantity": "2"})
    assert figures() == (600, 20600)


def test_a_stated_tax_does_not_follow_a_line_changed_in_the_export(load):
    load(sample("shopify-flat-fee"))
    load(exported().replace("Lamp,1,", "Lamp,2,"), "--update")
    assert figures() == (600, 20600)


def test_the_digest_in_stored_orders_still_holds(load):
    load(sample("shopify-tip-and-discount"))
    assert json.loads(order("S4").stated_tax)["basis"] == "109b36027e1b2364"


def test_each_rate_is_on_its_own_line(load):
    load(sample("shopify-two-rates"))
    assert lines_of("S12", "taxes") == [[{"name": "VAT", "rate": rate}] for rate in ("19", "7")]
    settle()
    rows = [(row["rate"], row["taxable"], row["tax"]) for row in order("S12").totals.tax_by_rate]
    assert rows == [("7", 5000, 350), ("19", 10000, 1900)]


def test_provinces_that_are_not_iso_s(load):
    load(sample("shopify-provinces"))
    regions = Order.objects.order_by("id").values_list("region", flat=True)
    assert list(regions) == ["AE", "GP", "CMX", "KL"]


def test_an_odd_address_is_read_by_its_name_or_left_out(load):
    def to(number, **place):
        more = {f"Shipping {name.replace('_', ' ')}": value for name, value in place.items()}
        return sale(number, [item("5")], "0 5 0 0 5", more=more)

    output = load(
        export_of(
            to("#1", Country="IN", Province="OR", Province_Name="Odisha"),
            to("#2", Country="IT", Province="XX", Zip="ask at the front desk, please"),
        )
    )
    assert (order("#1").region, order("#2").region, order("#2").postal_code) == ("OD", "", "")
    assert 'Row 3: Order "#2": left out Shipping Zip: "ask at' in output
    assert '"XX" is not a region of IT' in output


def test_the_total_shows_that_prices_include_tax(load):
    content = export_of(sale("#1", [item("120.00")], "0 120.00 6.00 21.00 126.00", ["VAT 20%"]))
    assert "differ on 0" in load(content)
    assert order("#1").prices_include_tax


@pytest.mark.parametrize("mark", [{"Financial Status": "voided"}, {"Cancelled at": "2024-05-01"}])
def test_a_cancelled_order_is_frozen_as_cancelled(load, mark):
    load(export_of(sale("#1", [item("5.00")], "0 5 0 0 5", more=mark)), "--confirm")
    saved = order("#1")
    assert (saved.status, saved.totals.frozen, saved.totals.total) == ("cancelled", True, 500)


@pytest.mark.parametrize("mark", [{}, {"Financial Status": "voided"}])
def test_an_order_that_does_not_add_up_is_named_and_never_frozen(load, mark):
    content = export_of([WRONG[0] | mark])
    for _ in range(2):
        output = load(content, "--confirm")
        assert 'Order "#1004": its own figures do not add up: total 19.00 in the file' in output
        assert "but 11.30 from its other columns" in output
        assert order("#1004").status == "open"


def test_a_subtotal_that_the_lines_do_not_reach_is_named(load):
    output = load(export_of(sale("#1", [item("10.00")], "0 15 0 0 15")), "--confirm")
    assert "subtotal 15.00 in the file, but 10.00" in output
    assert (figures(), order("#1").status) == ((0, 1500), "open")


def test_an_order_frozen_without_a_stated_tax_does_not_stop_a_later_import(load):
    fields = {"reference": "S1", "currency": "USD", "shipping_amount": 10, "shipping_tax_rate": 8}
    lifecycle.cancel(make_order(line("100", 1, 8), **fields), actor="test")
    output = load(sample("shopify-untaxed-shipping"))
    assert "1 skipped" in output
    assert "total 118.00 in the file, 118.80 here" in output
    assert "rounding" not in output


@pytest.mark.parametrize("already_there", [False, True])
def test_confirm_freezes_those_that_match(load, already_there):
    content = export_of(ONTARIO, WRONG)
    if already_there:
        load(content)
    assert "1 confirmed" in load(content, "--confirm")
    confirmed = Order.objects.get(status="confirmed")
    totals = confirmed.totals
    assert (totals.frozen, totals.state, totals.total) == (True, "current", 10715)
    assert event_types(confirmed.pk) == ["order.confirmed"]
    last = Change.objects.filter(order_id=confirmed.pk).latest("id")
    assert (last.action, last.generation) == ("confirmed", totals.generation)
    assert "2 skipped" in load(content, "--confirm")


@pytest.mark.parametrize("taxes", [[], ["State Tax"], ["Tax 6%"]])
def test_a_percentage_that_is_missing_or_rounded_is_worked_out(load, taxes):
    load(export_of(sale("#1", [item("100.00")], "0 100 0 5.50 105.50", taxes)))
    assert figures() == (550, 10550)
    change_first_line(quantity=Decimal(2))
    assert figures() == (1100, 21100)


@pytest.mark.parametrize(("discount", "subtotal"), [("0", 8), ("2", 8), ("1", 7)])
def test_the_discount_may_leave_out_the_lines_own(load, discount, subtotal):
    items = [item("10.00", discount="2.00"), item("30.00", 0, discount="3.00")]
    content = export_of(sale("#1", items, f"{discount} {subtotal} 0 0 {subtotal}"))
    assert "differ on 0" in load(content)
    assert figures() == (0, subtotal * 100)


def test_a_remote_provider_is_not_needed(load, monkeypatch):
    monkeypatch.setattr(TotalsJob, "remote", True)
    monkeypatch.setattr("orders.totals.providers.provider", lambda *_: pytest.fail("asked"))
    content = export_of(ONTARIO, PER_LINE)
    assert "match the file's on 2 orders" in load(content, "--dry-run")
    assert "2 confirmed" in load(content, "--confirm")

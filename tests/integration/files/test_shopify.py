"""Shopify's order export, and a file's own totals beside ours."""

import csv
import io
from decimal import Decimal

import pytest

from orders.models import Change, Order
from orders.totals.job import TotalsJob
from recalc.testing import settle
from tests.integration.files.helpers import lines_of, order
from tests.support.orders import event_types

COLUMNS = [
    *("Name", "Financial Status", "Currency", "Subtotal", "Shipping", "Taxes", "Total"),
    *("Discount Amount", "Shipping Method", "Lineitem quantity", "Lineitem name", "Lineitem price"),
    *("Lineitem sku", "Lineitem taxable", "Shipping Zip", "Shipping Province", "Shipping Country"),
    *("Cancelled at", "Lineitem discount", "Tax 1 Name", "Tax 1 Value", "Tax 2 Name"),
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


ONTARIO = sale(
    "#1001",
    [item("30.00", 2, discount="10.00"), item("50.00", taxable="false")],
    "20.00 90.00 10.00 7.15 107.15",
    ["HST 13%"],
    {"Shipping Country": "CA", "Shipping Province": "ON"},
)
UNTAXED = sale("#1002", [item("5.00")], "0 5.00 0 0.00 5.00", more={"Shipping Zip": "'02134"})
PER_LINE = sale("#1003", [item("1.04")] * 3, "0 3.12 0 0.42 3.54", ["HST 13%"])
WRONG = sale("#1004", [item("10.00")], "0 10.00 0 9.00 19.00", ["HST 13%"])


def test_discounts_tax_and_addresses(load):
    assert "match the file's on 2 orders, and differ on 0" in load(export_of(ONTARIO, UNTAXED))
    settle()
    first = order("#1001")
    assert (first.country, first.region, first.discount_amount) == ("CA", "ON", 10)
    assert lines_of("#1001", "discount", "tax_rate") == [(10, 13), (0, 0)]
    assert (first.totals.tax, first.totals.total) == (715, 10715)
    assert (order("#1002").postal_code, order("#1002").totals.total) == ("02134", 500)


def test_several_taxes_add_up(load):
    taxes = ["GST 5%", "QST 9.975%"]
    output = load(export_of(sale("#1", [item("1.10")], "0 1.10 0 0.17 1.27", taxes)))
    assert lines_of("#1", "tax_rate") == [Decimal("14.975")]
    assert "Per-line rounding of each tax on its own explains it" in output


def test_the_total_shows_that_prices_include_tax(load):
    content = export_of(sale("#1", [item("120.00")], "0 120.00 6.00 21.00 126.00", ["VAT 20%"]))
    assert "differ on 0" in load(content)
    assert order("#1").prices_include_tax


@pytest.mark.parametrize("mark", [{"Financial Status": "voided"}, {"Cancelled at": "2024-05-01"}])
def test_a_cancelled_order_is_frozen_as_cancelled(load, mark):
    load(export_of(sale("#1", [item("5.00")], "0 5 0 0 5", more=mark)), "--confirm")
    saved = order("#1")
    assert (saved.status, saved.totals.frozen, saved.totals.total) == ("cancelled", True, 500)


def test_differences_are_reported_and_rounding_is_named(load):
    *_, rounded, wrong = load(export_of(ONTARIO, PER_LINE, WRONG)).splitlines()
    assert rounded.startswith('Row 4: Order "#1003": tax 0.42 in the file, 0.41 here')
    assert "Per-line rounding explains it" in rounded
    assert "total 19.00 in the file, 11.30 here" in wrong
    assert "rounding" not in wrong


@pytest.mark.parametrize("already_there", [False, True])
def test_confirm_freezes_those_that_match(load, already_there):
    content = export_of(ONTARIO, PER_LINE, WRONG)
    if already_there:
        load(content)
    assert "1 confirmed" in load(content, "--confirm")
    confirmed = Order.objects.get(status="confirmed")
    totals = confirmed.totals
    assert (totals.frozen, totals.state, totals.total) == (True, "current", 10715)
    assert event_types(confirmed.pk) == ["order.confirmed"]
    last = Change.objects.filter(order_id=confirmed.pk).latest("id")
    assert (last.action, last.generation) == ("confirmed", totals.generation)
    assert "3 skipped" in load(content, "--confirm")


@pytest.mark.parametrize("taxes", [[], ["State Tax"]])
def test_tax_with_no_percentage_is_never_zero(load, refusal, taxes):
    content = export_of(sale("#1", [item("10.00")], "0 10 0 0.50 10.50", taxes))
    assert "--tax-rate" in refusal(content)
    assert "differ on 0" in load(content, "--tax-rate=5")


def test_a_discount_below_the_lines_own_is_refused(refusal):
    content = export_of(sale("#1", [item("10.00", discount="2.00")], "1 8 0 0 8"))
    assert "Row 2, column Discount Amount" in refusal(content)


def test_a_remote_provider_is_asked_only_to_freeze(load, monkeypatch):
    calls, compute = [], TotalsJob.compute
    monkeypatch.setattr(TotalsJob, "remote", True)
    monkeypatch.setattr(TotalsJob, "compute", lambda *given: calls.append(1) or compute(*given))
    content = export_of(ONTARIO, WRONG)
    assert "not compared for 2 orders" in load(content, "--confirm", "--dry-run")
    load(content)
    assert not calls
    assert "1 confirmed" in load(content, "--confirm")
    assert len(calls) == 2

"""Orders that real shops have priced wrongly, each with its right figures."""

import pytest
from django.core.management import call_command

from orders.models import ShippingRate, TaxRate
from recalc.testing import settle
from tests.support.api import problem


def line(price, rate=None, quantity=1, **fields):
    if isinstance(rate, dict):
        fields["taxes"] = [{"name": name, "rate": part} for name, part in rate.items()]
    elif rate is not None:
        fields["tax_rate"] = rate
    return {"quantity": quantity, "unit_price": price, **fields}


def card(price):
    return line(price, 0, discountable=False)


def add_rates(api, *rates, path="/tax-rates"):
    for rate in rates:
        assert api.post(path, rate).status_code == 201


def settled(api, path):
    settle()
    return api.totals(path)


def priced(api, *lines, **fields):
    return settled(api, api.create(*lines, **fields))


def rows(totals):
    return [
        " ".join(row[k] for k in ("name", "rate", "taxable", "tax"))
        for row in totals["tax_by_rate"]
    ]


ORDERS = {
    "a small discount on an exchange": (
        [line(100, 19), line(99, 7, -1)],
        {"discount_amount": 1},
        {"tax": "11.88", "total": "11.88"},
    ),
    "a percentage beside a gift card": (
        [line(200, 20), card(-100)],
        {"discount_percent": 10},
        {"discount": "20.00", "total": "116.00"},
    ),
    "an amount beside a larger gift card": (
        [line(100, 20), card(-105)],
        {"discount_amount": 10},
        {"discount": "10.00", "tax": "18.00", "total": "3.00"},
    ),
    "shipping follows the goods": (
        [line(10, 7), line(20, 19)],
        {"shipping_amount": 6},
        {"total": "41.40"},
    ),
    "shipping in equal parts": (
        [line(10, 10), line(10, 20)],
        {"shipping_amount": 10},
        {"total": "34.50"},
    ),
    "two taxes, each rounded": ([line("38.48", {"GST": 5, "PST": 7})], {}, {"tax": "4.61"}),
    "two included taxes": (
        [line(100, {"GST": 5, "QST": "9.975"})],
        {"prices_include_tax": True},
        {"total": "100.00", "rows": ["GST 5 86.97 4.35", "QST 9.975 86.97 8.68"]},
    ),
    "two taxes of one rate": (
        [line(1519, {"CGST": "2.5", "SGST": "2.5"})],
        {"currency": "INR"},
        {"tax": "75.96", "rows": ["CGST 2.5 1519.00 37.98", "SGST 2.5 1519.00 37.98"]},
    ),
    "francs to five centimes": (
        [line("20.86", 0)],
        {"currency": "CHF", "cash_rounding": "0.05"},
        {"rounding": "-0.01", "total": "20.85"},
    ),
    "whole forints": (
        [line(999, 27)],
        {"currency": "HUF", "cash_rounding": 1},
        {"tax": "269.73", "rounding": "0.27", "total": "1269.00"},
    ),
    "refunded shipping": ([line(40, 20, -1)], {"shipping_amount": -5}, {"total": "-54.00"}),
    "a line's percentage": (
        [line("9.99", 20, 3, discount_percent="12.5")],
        {},
        {"subtotal": "26.22", "rounding": "0.00", "rows": [" 20 26.22 5.24"]},
    ),
}


@pytest.mark.parametrize(("lines", "fields", "expected"), ORDERS.values(), ids=list(ORDERS))
def test_an_order_and_its_event(api, lines, fields, expected):
    totals = priced(api, *lines, **fields)
    shown = totals | {"rows": rows(totals)}
    assert {name: shown[name] for name in expected} == expected
    assert api.get("/events").json()["items"][-1]["totals"] == totals


def test_the_audit_and_an_export_agree_with_all_of_them(api, tmp_path, capsys):
    for lines, fields, _ in ORDERS.values():
        api.create(*lines, **fields, tax_date="2026-06-30", street="1 Rue Peel", city="Montréal")
    settle()
    call_command("recalc", "audit")
    assert f"{len(ORDERS)} checked" in capsys.readouterr().out
    call_command("export_orders")
    (file := tmp_path / "orders.csv").write_text(capsys.readouterr().out)
    call_command("import_orders", file)  # refused if any order differs from the file


def test_table_rates_of_different_names_apply_together(api):
    quebec = {"country": "CA", "region": "QC"}
    add_rates(api, quebec | {"name": "GST", "rate": 5}, quebec | {"name": "QST", "rate": "9.975"})
    totals = priced(api, line(100), currency="CAD", **quebec)
    assert (totals["total"], rows(totals)) == (
        "114.98",
        ["GST 5 100.00 5.00", "QST 9.975 100.00 9.98"],
    )
    assert "already" in problem(api.post("/tax-rates", quebec | {"name": "gst", "rate": 6}), 422)


def test_a_return_is_taxed_at_its_sales_date(api):
    later = {"country": "DE", "rate": 16, "valid_from": "2020-07-01"}
    add_rates(api, {"country": "DE", "rate": 19}, later)
    path = api.create(line(100, quantity=-1), country="DE", tax_date="2020-06-30")
    assert settled(api, path)["total"] == "-119.00"
    assert api.get(path).json()["tax_date"] == "2020-06-30"
    for day in "2020-07-01", None:
        api.patch(path, {"tax_date": day})
        assert settled(api, path)["total"] == "-116.00"
    problem(api.post("/tax-rates", later), 422)


@pytest.mark.parametrize("day", ["2020-02-30", "20200101", "2020-01-01T00:00", 20200101, "", True])
def test_what_is_no_date_is_refused(api, day):
    assert "date" in problem(api.post("/orders", {"currency": "EUR", "tax_date": day}), 422)


def test_an_order_in_a_withdrawn_currency_reads_everywhere(api, admin_client, capsys):
    path = api.create(line("12.34", 20), currency="BGN")
    assert settled(api, path)["total"] == "14.81"
    for listing in "/orders", "/events":
        assert api.get(listing).json()["items"][0]["totals"]["total"] == "14.81"
    assert "14.81" in admin_client.get("/admin/orders/order/").text
    call_command("export_orders")
    assert "14.81" in capsys.readouterr().out


@pytest.mark.parametrize("place", ["XK", "US-AA", "US-AE", "US-AP"])
def test_places_that_iso_lacks_are_accepted(api, place):
    fields = dict(zip(("country", "region"), place.split("-"), strict=False))
    add_rates(api, fields | {"rate": 18})
    assert priced(api, line(100), **fields)["total"] == "118.00"


def test_classes_and_methods_match_in_any_case(api):
    express = {"method": "express", "currency": "EUR", "amount": 10}
    add_rates(api, {"rate": 20})
    add_rates(api, express, path="/shipping-rates")
    totals = priced(api, line(100, tax_class="Standard"), shipping_method="Express")
    assert totals["total"] == "132.00"
    problem(api.post("/tax-rates", {"tax_class": "Standard", "rate": 7}), 422)
    problem(api.post("/shipping-rates", express | {"method": "Express"}), 422)


@pytest.mark.parametrize(("stored", "typed"), [("books", "BOOKS"), ("ermäßigt", "ERMÄßIGT")])
def test_a_rate_change_reaches_a_name_in_another_case(api, stored, typed):
    tax = TaxRate.objects.create(tax_class=stored, rate=7)
    tariff = ShippingRate.objects.create(method=stored, currency="EUR", amount=10)
    paths = [
        api.create(line(100, tax_class=typed)),
        api.create(line(0, 0), shipping_amount=100, shipping_tax_class=typed),
    ]
    shipped = api.create(line(100, 0), shipping_method=typed)
    settle()
    api.patch(f"/tax-rates/{tax.pk}", {"rate": 5})
    assert [api.totals(path)["state"] for path in paths] == ["pending"] * 2
    assert [settled(api, path)["total"] for path in paths] == ["105.00"] * 2
    api.patch(f"/shipping-rates/{tariff.pk}", {"amount": 11})
    assert api.totals(shipped)["state"] == "pending"
    assert settled(api, shipped)["total"] == "111.00"


def test_shipping_keeps_a_class_that_is_named(api):
    add_rates(api, {"rate": 19})
    post = {"currency": "EUR", "amount": 6}
    named = post | {"method": "courier", "tax_class": "standard"}
    add_rates(api, post | {"method": "post"}, named, path="/shipping-rates")
    goods = line(10, 7), line(20, 19)
    assert priced(api, *goods, shipping_method="post")["total"] == "41.40"
    assert priced(api, *goods, shipping_method="courier")["total"] == "41.64"
    assert priced(api, *goods, shipping_amount=6, shipping_tax_class="standard")["total"] == "41.64"


def test_shipping_with_no_goods_follows_the_standard_rate(api):
    rate = TaxRate.objects.create(rate=10)
    path = api.create(card(50), shipping_amount=10)
    assert settled(api, path)["total"] == "61.00"
    api.patch(f"/tax-rates/{rate.pk}", {"rate": 20})
    assert settled(api, path)["total"] == "62.00"


def test_a_cart_with_no_address_gives_its_subtotal_and_discount(api):
    path = api.create(line(50, quantity=2), discount_percent=10)
    totals = settled(api, path)
    names = "state", "currency", "subtotal", "discount", "tax", "total"
    assert [totals[name] for name in names] == ["failed", "EUR", "100.00", "10.00", None, None]
    assert api.get("/events").json()["items"][-1]["totals"] == totals

    api.patch(f"{path}/lines", {"add": [line(20)]})
    settle()
    cause = api.get(f"{path}/totals").json()["cause"]
    assert (cause["subtotal"], cause["discount"]) == ("120.00", "12.00")


def test_a_lines_alternatives_replace_each_other(api):
    path = api.create(line(100, 19, discount=5))
    names = "discount", "discount_percent", "tax_rate", "taxes", "amount"

    def after(**changes):
        [old] = api.get(path).json()["lines"]
        response = api.patch(f"{path}/lines", {"update": [{"id": old["id"], **changes}]})
        assert response.status_code == 202, response.text
        [new] = api.get(path).json()["lines"]
        return [new[name] for name in names]

    taxes = [{"name": "GST", "rate": "5"}]
    assert after(discount_percent=10, taxes=taxes) == ["0.00", "10", None, taxes, "90.00"]
    assert after(quantity=2) == ["0.00", "10", None, taxes, "180.00"]
    assert settled(api, path)["total"] == "189.00"
    assert after(discount=1, tax_rate=0) == ["1.00", None, "0", None, "199.00"]


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"lines": [line(1, 0, discount=1, discount_percent=5)]}, "not both"),
        ({"lines": [line(1, {"GST": 5}, tax_rate=0)]}, "not both"),
        ({"lines": [line(1, {"GST": 5, "gst": 7})]}, "a name of its own"),
        ({"lines": [line(1, {"GST": 101})]}, "between 0 and 100"),
        ({"lines": [line(1, {})]}, "at least one"),
        ({"lines": [line(1, dict.fromkeys("ABCDEFGHIJK", 1))]}, "at most 10"),
        ({"cash_rounding": "0.005"}, "more decimals than EUR"),
        ({"cash_rounding": -1}, "between 0"),
        ({"shipping_amount": "-0.005"}, "more decimals than EUR"),
    ],
)
def test_what_makes_no_sense_is_refused(api, fields, fault):
    assert fault in problem(api.post("/orders", {"currency": "EUR", **fields}), 422)

from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders import limits
from orders.models import Line, Order
from orders.queries import read as reader
from recalc.testing import settle
from tests.support.api import LINE, at_once, problem


def line(unit_price, quantity=1, tax_rate=0, **fields):
    return {"unit_price": unit_price, "quantity": quantity, "tax_rate": tax_rate, **fields}


def test_a_new_order_comes_back_with_no_figures_yet(api):
    fields = {
        "currency": "usd",
        "reference": "A-1",
        "customer": "Zoë <b>",
        "country": "United States",
        "region": "California",
        "postal_code": "94105",
        "prices_include_tax": True,
        "discount_amount": 1.5,
        "shipping_tax_rate": "7.250",
    }
    response = api.post("/orders", fields | {"lines": [line("0.125", "2.50", sku=" X ")]})
    order = response.json()
    assert response.status_code == 202
    assert response["Location"] == f"/api/orders/{order['id']}/totals?generation=1"
    converted = {"currency": "USD", "country": "US", "region": "CA"}
    numbers = {"discount_amount": "1.50", "shipping_tax_rate": "7.25"}
    assert order.items() >= (fields | converted | numbers | {"status": "open"}).items()
    assert order["tax_exempt"] is False
    shown = {"quantity": "2.5", "unit_price": "0.125", "amount": "0.31", "sku": " X "}
    assert order["lines"][0].items() >= shown.items()
    assert order["totals"]["state"] == "pending"
    assert order["totals"]["total"] is order["totals"]["tax_by_rate"] is None
    assert api.get(f"/orders/{order['id']}").json() == order


def test_lines_are_added_updated_and_removed_together(api):
    order = api.create(line(1), line(2), line(3))
    first, second, third = (each["id"] for each in api.get(order).json()["lines"])
    update = [{"id": first, "quantity": 5}, {"id": third, "tax_rate": 10}]
    edit = api.patch(f"{order}/lines", {"add": [line(4)], "update": update, "remove": [second]})
    assert (edit.status_code, edit["ETag"], edit.json()["generation"]) == (202, '"2"', 2)
    settle()
    read = api.get(order)
    assert [each["id"] for each in read.json()["lines"]] == [first, third, *edit.json()["added"]]
    assert (read["ETag"], read.json()["totals"]["total"]) == ('"2"', "12.30")


def test_one_of_a_pair_of_fields_replaces_the_other_and_null_clears(api):
    order = api.create(discount_percent=10, reference="A", customer="B")
    api.patch(order, {"discount_amount": 2, "reference": None, "customer": None})
    expected = {"discount_percent": None, "discount_amount": "2.00", "reference": None}
    assert api.get(order).json().items() >= (expected | {"customer": ""}).items()


def test_pending_totals_keep_the_generation_and_currency_of_their_figures(api):
    order = api.create()
    settle()
    api.patch(order, {"currency": "JPY"})
    response = api.get(f"{order}/totals")
    assert (response.status_code, response["Retry-After"]) == (202, "1")
    stale = {"state": "pending", "generation": 1, "currency": "EUR", "total": "10.00"}
    assert response.json().items() >= stale.items()
    assert api.get(f"{order}/totals?generation=1").status_code == 200
    settle()
    assert api.get(f"{order}/totals?generation=1").json()["total"] == "10"
    assert api.get(f"{order}/totals?generation=3&wait=0.05").status_code == 202


def test_a_parked_order_gives_its_cause_until_an_edit_may_have_mended_it(api):
    order = api.create(line(1, tax_rate=None), country="FR")
    settle()
    response = api.get(f"{order}/totals?wait=30")
    assert 'No tax rate for class "standard" in FR' in problem(response, 409)
    assert response.json()["cause"]["code"] == "missing_tax_rate"
    assert api.totals(order).items() >= {"state": "failed", "tax": None}.items()
    assert api.post(f"{order}/recalculate").status_code == 202
    assert api.totals(order).items() >= {"state": "pending", "error": None}.items()


def test_an_order_is_read_as_of_one_moment(api, monkeypatch):
    order = api.create()
    settle()
    read_lines = reader._lines_of_orders

    def edit_first(**parameters):
        [edit] = at_once(lambda: api.patch(f"{order}/lines", {"add": [LINE]}))
        assert edit.status_code == 202
        return read_lines(**parameters)

    monkeypatch.setattr(reader, "_lines_of_orders", edit_first)
    read = api.get(order).json()
    assert (read["generation"], len(read["lines"]), read["totals"]["state"]) == (1, 1, "current")


@pytest.mark.parametrize(
    ("lines", "fields", "figures"),
    [
        (
            [line("366.06", 25)],
            {"discount_percent": 10},
            {"discount": "915.15", "total": "8236.35"},
        ),
        (
            [line("38.23", 10, 20)],
            {"prices_include_tax": True},
            {"total": "382.30", "tax": "63.72"},
        ),
        (
            [line("1190.00", 1, 19)],
            {"prices_include_tax": True, "discount_amount": "119.00"},
            {"total": "1071.00", "tax": "171.00"},
        ),
        (
            [line(5, 1, 5), line(10, 1, 5)],
            {"discount_percent": 10},
            {"tax": "0.68", "total": "14.18"},
        ),
        ([line(1000, 1, 10), line(50, 1, 10)], {"prices_include_tax": True}, {"tax": "95.45"}),
        ([line(1.005)], {}, {"total": "1.01"}),  # as a float, 1.005 rounds down
        ([line("1.2345", -1)], {"currency": "KWD"}, {"total": "-1.235"}),
    ],
)
def test_worked_examples(api, lines, fields, figures):
    order = api.create(*lines, **fields)
    settle()
    assert api.totals(order).items() >= figures.items()


def test_the_largest_order_loses_no_digit(api):
    largest = line("999999999.999999", "9.9999", 100)
    order = api.create(*[largest] * limits.MAX_LINES, currency="CLF")
    settle()
    read = api.get(order).json()
    amount = (Decimal("999999999.999999") * Decimal("9.9999")).quantize(Decimal("0.0001"))
    assert (
        read["lines"][-1].items() >= (largest | {"tax_rate": "100", "amount": str(amount)}).items()
    )
    assert read["totals"]["total"] == str(amount * limits.MAX_LINES * 2)
    assert "at most 20,000 lines" in problem(api.patch(f"{order}/lines", {"add": [LINE]}), 422)
    assert api.delete(order).status_code == 204


def test_the_largest_and_smallest_values_come_back_as_sent(api):
    amount = "9999999999.9999"
    order = api.create(currency="CLF")
    api.patch(order, {"discount_amount": amount, "shipping_amount": amount})
    extremes = {"quantity": "-999999999.9999", "unit_price": "0.000001", "weight_grams": 10**9}
    key = api.get(order).json()["lines"][0]["id"]
    api.patch(f"{order}/lines", {"update": [{"id": key, **extremes}]})
    read = api.get(order).json()
    assert read["discount_amount"] == read["shipping_amount"] == amount
    assert read["lines"][0].items() >= extremes.items()


def test_the_limit_on_lines_counts_those_that_the_orm_wrote(api, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINES", 3)
    order = api.create()
    [added] = api.patch(f"{order}/lines", {"add": [LINE]}).json()["added"]
    third = Line.objects.create(order=Order.objects.get(), quantity=1, unit_price=1)
    problem(api.patch(f"{order}/lines", {"add": [LINE]}), 422)
    assert api.patch(f"{order}/lines", {"add": [LINE], "remove": [added]}).status_code == 202
    problem(api.patch(f"{order}/lines", {"add": [LINE]}), 422)
    third.delete()
    assert api.patch(f"{order}/lines", {"add": [LINE]}).status_code == 202


@pytest.mark.parametrize(
    ("rows", "damage", "repair"),
    [
        (Line.objects, {"discount": 99}, None),
        (Order.objects, {"currency": "???"}, {"currency": "EUR"}),
    ],
)
def test_an_order_that_the_orm_left_unpriceable_can_be_read(api, rows, damage, repair):
    order = api.create()
    rows.update(**damage)
    assert api.get(order).json()["lines"][0]["amount"] is None
    if repair:
        assert "currency" in problem(api.patch(f"{order}/lines", {"add": [LINE]}), 422)
        assert api.patch(order, repair).status_code == 202


def test_the_number_of_queries_does_not_grow_with_the_lines(api):
    def queries(count):
        with CaptureQueriesContext(connection) as captured:
            order = api.create(*[LINE] * count * 2)
            ids = [each["id"] for each in api.get(order).json()["lines"]]
            update = [{"id": key, "quantity": 2} for key in ids[:count]]
            edit = {"add": [LINE] * count, "update": update, "remove": ids[count:]}
            assert api.patch(f"{order}/lines", edit).status_code == 202
            return len(captured)

    assert queries(1100) == queries(1) > 0


def test_history_says_who_changed_what_and_outlives_the_order(api):
    order = api.create()
    key = api.get(order).json()["lines"][0]["id"]
    api.patch(order, {"tax_exempt": True})
    api.patch(f"{order}/lines", {"update": [{"id": key, "quantity": "2.5"}]})
    api.delete(order)
    first = api.get(f"{order}/history?limit=3").json()
    last = api.get(f"{order}/history?limit=3&cursor={first['next']}").json()
    changes = first["items"] + last["items"]
    assert last["next"] is None
    assert [each["action"] for each in changes] == ["created", "edited", "edited", "deleted"]
    assert {each["actor"] for each in changes} == {"tests (API)"}
    assert changes[1]["details"] == {"fields": {"tax_exempt": [False, True]}}
    assert changes[2]["details"]["updated"][0]["fields"] == {"quantity": ["1", "2.5"]}
    problem(api.get("/orders/999999/history"), 404)

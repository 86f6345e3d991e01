"""The upgrade reprices the open orders whose figures change, and touches no other."""

import httpx

from tests.support.stack import ROOT, Stack

TAX_RATES = [
    {"country": "DE", "rate": 19},
    {"country": "DE", "tax_class": "reduced", "rate": 7},
    # Two spellings in one place, and one that only a rate for everywhere had.
    {"country": "DE", "tax_class": "food", "rate": 7},
    {"country": "DE", "tax_class": "Food", "rate": 5},
    {"country": "DE", "tax_class": "wine", "rate": 19},
    {"tax_class": "Wine", "rate": 1},
]
SHIPPING_RATES = [
    {"method": method, "currency": "EUR", "amount": amount}
    for method, amount in [("post", 6), ("express", 10), ("Express", 20)]
]


def line(price, tax_class="standard", quantity=1):
    return {"quantity": quantity, "unit_price": price, "tax_class": tax_class}


MIXED = [line(10, "reduced"), line(20)]
# Each with its total in cents before and after, and whether the upgrade must look at it again.
ORDERS = {
    "mixed shipping": ({"lines": MIXED, "shipping_amount": 6}, 4164, 4140, True),
    "confirmed": ({"lines": MIXED, "shipping_amount": 6}, 4164, 4164, False),
    "stored tariff": ({"lines": MIXED, "shipping_method": "post"}, 4164, 4164, False),
    "own rate": (
        {"lines": MIXED, "shipping_amount": 6, "shipping_tax_rate": 19},
        4164,
        4164,
        False,
    ),
    "standard goods": ({"lines": [line(20)], "shipping_amount": 6}, 3094, 3094, False),
    "plain discount": ({"lines": MIXED, "discount_amount": 3}, 3105, 3105, False),
    "exchange": (
        {"lines": [line(100), line(99, "reduced", -1)], "discount_amount": 1},
        0,
        1188,
        True,
    ),
    "food": ({"lines": [line(100, "food")]}, 10700, 10700, True),
    "Food": ({"lines": [line(100, "Food")]}, 10500, 10500, True),
    "FOOD": ({"lines": [line(100, "FOOD")]}, None, 10700, True),
    "Wine": ({"lines": [line(100, "Wine")]}, 10100, 11900, True),
    "express": ({"shipping_method": "express"}, 1190, 1190, True),
    "Express": ({"shipping_method": "Express"}, 2380, 2380, True),
    "POST": ({"shipping_method": "POST"}, None, 714, True),
}


def test_only_orders_that_may_change_are_repriced(release, database):
    with Stack(database, migrated=False) as stack:

        def post(path, body=None):
            return stack.http.post(f"/api{path}", json=body).raise_for_status().json()

        def stored(column):
            source = "orders_order JOIN orders_totals ON id = order_id"
            return dict(stack.sql(f"SELECT reference, {column} FROM {source}"))

        stack.use_source(release)
        stack.manage("migrate")
        web = stack.start_web()
        food = [post("/tax-rates", rate) for rate in TAX_RATES][3]
        for rate in SHIPPING_RATES:
            post("/shipping-rates", rate)
        common = {"currency": "EUR", "country": "DE"}
        ids = {
            name: post("/orders", common | fields | {"reference": name})["id"]
            for name, (fields, *_) in ORDERS.items()
        }
        post(f"/orders/{ids['confirmed']}/confirm")
        stack.manage("recalc", "flush", check=False)
        web.terminate()
        assert stored("total") == {name: before for name, (_, before, _, _) in ORDERS.items()}
        generations = stored("generation")

        stack.use_source(ROOT)
        stack.manage("migrate")
        stack.start_web()
        repriced = {name for name, (*_, again) in ORDERS.items() if again}
        pending = stack.http.get("/api/orders?state=pending").json()["items"]
        assert {order["reference"] for order in pending} == repriced
        stack.start_worker()
        for name in repriced:
            stack.http.get(f"/api/orders/{ids[name]}/totals?wait=30").raise_for_status()
        assert stored("total") == {name: after for name, (_, _, after, _) in ORDERS.items()}
        assert {
            name for name, n in stored("generation").items() if n != generations[name]
        } == repriced

        # Both spellings are still there, and either can be changed.
        edit = stack.http.patch(f"/api/tax-rates/{food['id']}", json={"rate": 6})
        assert edit.status_code == httpx.codes.OK
        assert (
            stack.http.get(f"/api/orders/{ids['Food']}/totals?wait=30").json()["total"] == "106.00"
        )

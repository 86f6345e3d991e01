import pytest

from orders.models import ShippingRate, TaxRate
from recalc.engine import drain
from recalc.testing import settle
from recalc.watching import is_busy
from tests.support.api import LINE, problem
from tests.support.engine import registered

BY_TABLE = LINE | {"tax_rate": None}
POST = {"method": "post", "currency": "EUR", "amount": 5}


def add(api, table, **fields):
    response = api.post(f"/{table}-rates", fields)
    assert response.status_code == 201, response.text
    return response["Location"].removeprefix("/api")


def pending(api):
    return {each["reference"] for each in api.get("/orders?state=pending").json()["items"]}


def generations(api):
    return {each["reference"]: each["generation"] for each in api.get("/orders").json()["items"]}


@pytest.mark.parametrize(
    ("table", "fields", "shown", "change"),
    [
        (
            "tax",
            {"country": "Canada", "region": "Ontario", "rate": 13.0},
            {
                "country": "CA",
                "region": "ON",
                "rate": "13",
                "tax_class": "standard",
                "name": "",
                "valid_from": None,
            },
            {"rate": "9.975"},
        ),
        (
            "shipping",
            POST | {"currency": "eur", "per_kg": "0.125"},
            POST
            | {
                "amount": "5.00",
                "country": "",
                "per_kg": "0.125",
                "free_from": None,
                "tax_class": "",
            },
            {"free_from": "50.00"},
        ),
    ],
)
def test_a_rate_from_creation_to_deletion(api, table, fields, shown, change):
    rate = add(api, table, **fields)
    first = api.get(rate)
    assert first.json() == shown | {"id": first.json()["id"]}
    assert api.get(f"/{table}-rates").json() == {"items": [first.json()], "next": None}
    assert "already a rate" in problem(api.post(f"/{table}-rates", fields), 422)

    changed = api.patch(rate, change, if_match=first["ETag"])
    assert changed.json() == api.get(rate).json() == first.json() | change
    problem(api.patch(rate, change, if_match=first["ETag"]), 412)
    problem(api.delete(rate, if_match=first["ETag"]), 412)
    assert api.delete(rate, if_match=changed["ETag"]).status_code == 204
    problem(api.get(rate), 404)


def test_bad_rates_are_refused(api):
    for table, fields, field in [
        ("tax", {}, "rate"),
        ("tax", {"rate": 101}, "rate"),
        ("tax", {"rate": 1, "region": "CA"}, "region"),
        ("shipping", POST | {"amount": "0.001"}, "amount"),
        ("shipping", POST | {"currency": "XXX"}, "currency"),
        ("shipping", POST | {"method": ""}, "method"),
    ]:
        assert problem(api.post(f"/{table}-rates", fields), 422).startswith(f"{field}: ")
    assert not is_busy()


@pytest.mark.parametrize(
    ("changed", "change", "affected"),
    [
        ("DE", {"rate": 20}, {"de", "bavaria", "own shipping", "post"}),
        ("DE reduced", {"rate": 5}, {"reduced", "freight"}),
        ("DE-BY", {"rate": 5}, {"bavaria"}),
        ("DE-BY", {"country": "FR", "region": "BRE"}, {"bavaria", "brittany"}),
        ("post", {"amount": 6}, {"post"}),
    ],
)
def test_a_change_reprices_what_it_affects_which_reads_as_pending(api, changed, change, affected):
    table = {
        "DE": add(api, "tax", country="DE", rate=19),
        "DE reduced": add(api, "tax", country="DE", tax_class="reduced", rate=7),
        "DE-BY": add(api, "tax", country="DE", region="BY", rate=18),
        "FR": add(api, "tax", country="FR", rate=20),
        "post": add(api, "shipping", **POST, tax_class="standard"),
        "freight": add(api, "shipping", **POST | {"method": "freight", "tax_class": "reduced"}),
    }
    for reference, line, fields in [
        ("de", BY_TABLE, {}),
        ("bavaria", BY_TABLE, {"region": "BY"}),
        ("reduced", BY_TABLE | {"tax_class": "reduced"}, {}),
        ("own rate", LINE, {}),
        ("own shipping", LINE, {"shipping_amount": 5, "shipping_tax_class": "standard"}),
        ("shipping by the goods", LINE, {"shipping_amount": 5}),
        ("own shipping rate", LINE, {"shipping_amount": 5, "shipping_tax_rate": 0}),
        ("post", LINE, {"shipping_method": "post"}),
        ("freight", LINE, {"shipping_method": "freight"}),
        ("fr", BY_TABLE, {"country": "FR"}),
        ("brittany", BY_TABLE, {"country": "FR", "region": "BRE"}),
    ]:
        api.create(line, reference=reference, **{"country": "DE"} | fields)
    confirmed = api.create(BY_TABLE, country="DE", region="BY", shipping_method="post")
    frozen = api.post(f"{confirmed}/confirm").json()
    settle()
    before = generations(api)

    assert api.patch(table[changed], change).status_code == 200
    assert (pending(api), generations(api)) == (affected, before)
    settle()
    assert pending(api) == set()
    assert {name for name, now in generations(api).items() if now != before[name]} == affected
    assert api.get(confirmed).json() == frozen


def test_orders_stay_pending_until_the_change_reaches_them(api, monkeypatch):
    monkeypatch.setattr(drain, "WALK_ROWS", 1)
    rate = add(api, "tax", rate=10)
    first, second = api.create(BY_TABLE), api.create(BY_TABLE)
    settle()
    api.patch(rate, {"rate": 20})
    later = api.create(BY_TABLE)
    drain.drain(registered)
    assert [api.get(order).json()["generation"] for order in (first, second)] == [2, 1]
    waiting = api.get(f"{second}/totals")
    assert (waiting.status_code, waiting.json()["state"]) == (202, "pending")
    settle()
    assert [api.totals(order)["total"] for order in (first, second, later)] == ["12.00"] * 3
    assert api.get(later).json()["generation"] == 1
    assert not is_busy()


def test_new_rates_revive_a_parked_order_and_a_deletion_parks_it(api):
    order = api.create(LINE, country="IE", shipping_method="post")
    settle()
    assert "No shipping rate" in api.totals(order)["error"]
    add(api, "shipping", **POST, tax_class="standard")
    assert api.totals(order).items() >= {"state": "pending", "error": None}.items()
    settle()
    assert "No tax rate" in api.totals(order)["error"]
    rate = add(api, "tax", country="IE", rate=23)
    settle()
    assert api.totals(order).items() >= {"state": "current", "total": "16.15"}.items()
    api.delete(rate)
    settle()
    assert api.totals(order)["state"] == "failed"


@pytest.mark.parametrize(
    ("write", "total"),
    [
        (lambda: TaxRate.objects.update(rate=20), "12.00"),
        (lambda: TaxRate.objects.filter(country="DE").delete(), "10.50"),
        (lambda: TaxRate.objects.filter(country="DE").update(country="FR"), "10.50"),
        (
            lambda: TaxRate.objects.bulk_create([TaxRate(country="DE", region="BY", rate=1)]),
            "10.10",
        ),
        (
            lambda: TaxRate.objects.bulk_update(
                [TaxRate(pk=TaxRate.objects.get(country="DE").pk, rate=30)], ["rate"]
            ),
            "13.00",
        ),
    ],
)
@pytest.mark.parametrize("max_scopes", [0, drain.MAX_LOOKUP_KEYS])
def test_every_orm_write_to_a_rate_reprices(api, monkeypatch, write, total, max_scopes):
    monkeypatch.setattr(drain, "MAX_LOOKUP_KEYS", max_scopes)
    TaxRate.objects.bulk_create([TaxRate(rate=5), TaxRate(country="DE", rate=10)])
    order = api.create(BY_TABLE, country="DE", region="BY")
    settle()
    write()
    assert api.totals(order)["state"] == "pending"
    settle()
    assert api.totals(order)["total"] == total


def test_shipping_is_charged_as_soon_as_an_order_falls_below_the_free_threshold(api):
    ShippingRate.objects.create(**POST, free_from=50)
    line = LINE | {"unit_price": "45.00"}
    order = api.create(line, line, shipping_method="post", shipping_tax_rate=0)
    settle()
    assert api.totals(order)["shipping"] == "0.00"
    api.patch(f"{order}/lines", {"remove": [api.get(order).json()["lines"][0]["id"]]})
    settle()
    assert (
        api.totals(order).items() >= {"generation": 2, "shipping": "5.00", "total": "50.00"}.items()
    )

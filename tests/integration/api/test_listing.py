from datetime import UTC, datetime
from itertools import product

import pytest

from orders.models import Order
from recalc.testing import settle
from tests.support.api import LINE, problem

UNTAXED = LINE | {"tax_rate": None}


def walk(api, query):
    cursor = ""
    while cursor is not None:
        page = api.get(f"/orders?limit=2&cursor={cursor}&{query}").json()
        assert len(page["items"]) == 2 or page["next"] is None
        yield from page["items"]
        cursor = page["next"]


@pytest.mark.parametrize("rate_is_changing", [False, True])
def test_every_filter_pages_through_exactly_the_orders_that_match(api, rate_is_changing):
    rate = api.post("/tax-rates", {"country": "DE", "rate": 19}).json()
    made = [
        (api.create(UNTAXED, country=country, reference=f"{country}{index}"), then)
        for index, then in enumerate(["", "recalculate", "confirm", "cancel"] * 2)
        for country in ("DE", "FR", "IT")
    ]
    settle()
    for order, then in made:
        if then:
            api.post(f"{order}/{then}")
    if rate_is_changing:
        api.patch(f"/tax-rates/{rate['id']}", {"country": "FR"})
    everything = [api.get(order).json() for order, _ in made]
    assert len({(each["status"], each["totals"]["state"]) for each in everything}) >= 5
    for each in everything:
        del each["lines"]

    statuses = None, "open", "confirmed", "cancelled"
    for status, state, reference in product(
        statuses, (None, "current", "pending", "failed"), (None, "FR0")
    ):
        given = {"status": status, "state": state, "reference": reference}
        query = "&".join(f"{name}={value}" for name, value in given.items() if value)
        assert list(walk(api, query)) == [
            each
            for each in everything
            if status in (None, each["status"])
            and state in (None, each["totals"]["state"])
            and reference in (None, each["reference"])
        ], query


def test_a_deletion_between_pages_skips_nothing(api):
    orders = [api.create() for _ in range(3)]
    cursor = api.get("/orders?limit=1").json()["next"]
    api.delete(orders[0])
    rest = api.get(f"/orders?cursor={cursor}").json()["items"]
    assert [f"/orders/{each['id']}" for each in rest] == orders[1:]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("customer=Ann", [1, 3]),
        ("customer=nobody", []),
        ("created_after=2026-03-02", [2, 3]),
        ("created_before=2026-03-02", [1]),
        ("created_after=2026-03-02&created_before=2026-03-03", [2]),
        ("created_after=2026-03-02T00:00:01Z", [3]),
        ("created_after=2026-03-02T01:00:00%2B01:00", [2, 3]),
        ("created_after=2026-03-02&customer=Ann&state=pending&status=open", [3]),
    ],
)
def test_orders_are_found_by_customer_and_time_of_creation(api, query, expected):
    for day, customer in enumerate(["Ann", "Bo", "Ann"], start=1):
        api.create(customer=customer, reference=str(day))
        created_at = datetime(2026, 3, day, tzinfo=UTC)
        Order.objects.filter(reference=str(day)).update(created_at=created_at)
    assert [int(order["reference"]) for order in walk(api, query)] == expected


@pytest.mark.parametrize(
    "time", ["yesterday", "20260302", "2026-02-30", "0001-01-01T00:00%2B05:00"]
)
def test_a_time_that_cannot_be_read_is_refused(api, time):
    assert "created_after: Must be a date" in problem(api.get(f"/orders?created_after={time}"), 422)

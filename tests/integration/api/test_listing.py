from itertools import product

import pytest

from recalc.testing import settle
from tests.support.api import LINE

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

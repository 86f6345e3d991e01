"""`loaddata` passes no old total off as current, and winds no generation back."""

import json

import pytest
from django.core.management import call_command

from orders.editing import lifecycle
from recalc.testing import settle
from tests.support.api import LINE, Api
from tests.support.orders import make_order

pytestmark = pytest.mark.django_db(transaction=True)

WHOLE = "orders.order", "orders.line", "orders.totals"


@pytest.fixture
def dump(tmp_path):
    def write(*models):
        call_command("dumpdata", *models, output=(path := tmp_path / "orders.json"))
        return path

    return write


@pytest.mark.parametrize("models", [WHOLE, ["orders.totals"]])
def test_an_old_fixture_changes_no_newer_total(dump, models):
    api, order = Api(), f"/orders/{make_order()}"
    settle()
    old = dump(*models)
    for _ in range(3):
        api.patch(f"{order}/lines", {"add": [LINE]})
    settle()
    before = api.totals(order)

    call_command("loaddata", old, verbosity=0)
    assert api.totals(order)["total"] == "40.00"
    settle()

    after = api.totals(order)
    assert (after["state"], after["total"]) == ("current", "40.00")
    assert after["generation"] >= before["generation"]


def test_an_old_fixture_does_not_reopen_a_frozen_total(dump):
    api, order_id = Api(), make_order()
    settle()
    old = dump("orders.totals")
    api.patch(f"/orders/{order_id}/lines", {"add": [LINE]})
    lifecycle.confirm(order_id, actor="test")
    before = api.totals(f"/orders/{order_id}")

    call_command("loaddata", old, verbosity=0)

    assert api.totals(f"/orders/{order_id}") == before


def test_an_empty_database_takes_frozen_totals_and_prices_open_orders_again(dump):
    ids = make_order(), make_order()
    lifecycle.confirm(ids[0], actor="test")
    settle()
    path = dump(*WHOLE)
    rows = json.loads(path.read_text())
    for row in rows:
        if row["model"] == "orders.totals":
            row["fields"]["total"] = 9900
    path.write_text(json.dumps(rows))
    call_command("flush", interactive=False)

    call_command("loaddata", path, verbosity=0)
    settle()

    totals = [Api().totals(f"/orders/{order_id}") for order_id in ids]
    assert [(each["state"], each["total"]) for each in totals] == [
        ("current", "99.00"),
        ("current", "10.00"),
    ]

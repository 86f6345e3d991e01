"""One bad record never takes down a list, the feed, webhooks, the admin or an export."""

from io import StringIO

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection

from orders.events.webhooks import rounds
from orders.files.export import export_csv, export_xlsx
from orders.models import Endpoint, Line, Order, ShippingRate
from recalc.testing import settle
from tests.support.admin import LIST, url_of
from tests.support.api import Api
from tests.support.audits import audit, raw
from tests.support.orders import make_order

pytestmark = pytest.mark.django_db(transaction=True)

FIGURES = [
    "total = NULL",
    "currency = 'ZZZ'",
    """tax_by_rate = '{"a": 1}'""",
    """tax_by_rate = '[{"rate": "7", "tax": "x"}]'""",
]
ONLY_SQLITE_TAKES = ["total = 'abc'", "tax = 1.5", "tax_by_rate = '[{'", "discount_amount = 'abc'"]
ONLY_SQLITE_TAKES += ["created_at = 'soon'", "customer = x'ff'"]
FURTHER_FILTERS = ["", "&status=open", "&created_after=2020-01-01"]


def damage(table, change, where):
    if connection.vendor == "sqlite":
        raw("PRAGMA ignore_check_constraints = on")
        raw(f"UPDATE {table} SET {change} WHERE {where}")
        raw("PRAGMA ignore_check_constraints = off")
    elif change in ONLY_SQLITE_TAKES:
        pytest.skip("PostgreSQL refuses to store this.")
    else:
        raw(f"UPDATE {table} SET {change} WHERE {where}")


@pytest.fixture
def bad():
    Endpoint.objects.create(name="shop", url="https://example.com/")
    bad, _ = make_order(reference="BAD"), make_order(reference="GOOD")
    settle()
    return bad


def states_everywhere(client, bad):
    """Open all that shows the bad order, and return its totals in the API's list."""
    api = Api()
    first, good = api.get("/orders").json()["items"]
    assert good["totals"]["total"] == "10.00"
    assert api.get(f"/orders/{bad}").status_code == 200
    assert api.get(f"/orders/{bad}/totals").status_code in {200, 202, 409}
    assert "GOOD,open,current" in "".join(export_csv(Order.objects.all()))
    assert b"".join(export_xlsx(Order.objects.all()))
    assert "€10.00" in client.get(LIST).text
    pages = [url_of(bad, page) for page in ("change", "history", "totals", "confirm", "delete")]
    for url in *pages, f"{LIST}totals/?ids={bad}", "/admin/recalc/dashboard/":
        assert client.get(url).status_code == 200, url
    return first["totals"]


@pytest.mark.parametrize("change", [*FIGURES, *ONLY_SQLITE_TAKES[:3], "error_details = '[1]'"])
def test_damaged_totals_read_as_failed_until_recalculated(admin_client, bad, change):
    damage("orders_totals", change, f"order_id = {bad}")
    totals = states_everywhere(admin_client, bad)
    assert (totals["state"], totals["total"]) == ("failed", None)
    assert "cannot be read" in totals["error"]
    assert audit().checked == 2

    admin_client.post(url_of(bad, "recalculate"))
    settle()
    assert states_everywhere(admin_client, bad)["total"] == "10.00"


def test_totals_that_an_audit_found_wrong_are_current_nowhere(admin_client, bad):
    damage("orders_totals", "total = 9900", f"order_id = {bad}")
    audit()
    totals = states_everywhere(admin_client, bad)
    assert (totals["state"], totals["total"]) == ("failed", "99.00")
    for query in "", "?generation=1", "?wait=5":
        answer = Api().get(f"/orders/{bad}/totals{query}")
        assert (answer.status_code, answer.json()["cause"]) == (409, {"code": "drifted"})
    assert "99.00" not in "".join(export_csv(Order.objects.all()))

    admin_client.post(url_of(bad, "recalculate"))
    settle()
    totals = states_everywhere(admin_client, bad)
    assert (totals["state"], totals["total"]) == ("current", "10.00")


def found_as(client, state):
    """The references that each filter by state finds, which must agree."""
    answers = [Api().get(f"/orders?state={state}{more}").json() for more in FURTHER_FILTERS]
    pages = [client.get(f"{LIST}?state={state}{more}") for more in ("", "&status=open", "&q=D")]
    call_command("export_orders", state=state, stdout=(exported := StringIO()))
    [found] = {
        *(tuple(order["reference"] for order in answer["items"]) for answer in answers),
        *(tuple(o.reference for o in page.context["cl"].result_list[::-1]) for page in pages),
        tuple(name for name in ("BAD", "GOOD") if name in exported.getvalue()),
    }
    return list(found)


def test_filters_count_totals_that_an_audit_found_wrong_as_failed(admin_client, bad):
    def by_state():
        return [found_as(admin_client, state) for state in ("current", "pending", "failed")]

    damage("orders_totals", "total = 9900", f"order_id = {bad}")
    audit()
    assert by_state() == [["GOOD"], [], ["BAD"]]
    Line.objects.filter(order=bad).update(quantity=7)
    assert by_state() == [["GOOD"], ["BAD"], []]
    settle()
    assert by_state() == [["BAD", "GOOD"], [], []]


def test_a_later_audit_that_finds_nothing_clears_the_order(bad):
    damage("orders_totals", "total = 9900", f"order_id = {bad}")
    audit()
    damage("orders_totals", "total = 1000", f"order_id = {bad}")
    audit()
    assert Api().get(f"/orders/{bad}/totals").json()["state"] == "current"


def test_a_cancel_does_not_freeze_totals_that_an_audit_found_wrong(bad):
    damage("orders_totals", "total = 9900", f"order_id = {bad}")
    audit()
    assert Api().post(f"/orders/{bad}/cancel").json()["totals"]["total"] == "10.00"


@pytest.mark.parametrize("change", ["currency = 'ZZZ'", *ONLY_SQLITE_TAKES[3:]])
def test_a_damaged_order_fails_alone(admin_client, bad, change):
    damage("orders_order", change, f"id = {bad}")
    states_everywhere(admin_client, bad)
    admin_client.post(url_of(bad, "recalculate"))
    settle()
    assert states_everywhere(admin_client, bad)["state"] == "failed"


NUMBERS = {
    "orders_line": ["quantity", "unit_price", "discount", "weight_grams", "tax_rate"],
    "orders_order": ["discount_amount", "shipping_amount", "cash_rounding", "discount_percent"],
    "orders_shippingrate": ["amount", "per_kg", "free_from"],
}


@pytest.mark.parametrize("text", ["1,50", "", "€2"])
def test_text_in_place_of_a_number_is_refused(bad, text):
    ShippingRate.objects.create(method="post", currency="EUR", amount=5)
    for table, columns in NUMBERS.items():
        for column in columns:
            with pytest.raises(DatabaseError):
                raw(f"UPDATE {table} SET {column} = %s", text)
            raw(f"UPDATE {table} SET {column} = '0'")
            if column == "discount_amount":  # an order has one kind of discount
                raw(f"UPDATE {table} SET {column} = NULL")


def test_bytes_in_place_of_a_lines_text_read_as_blank(admin_client, database, bad):
    if database != "sqlite":
        pytest.skip("PostgreSQL stores them as text.")
    damage("orders_line", "sku = x'ff'", f"order_id = {bad}")
    assert states_everywhere(admin_client, bad)["total"] == "10.00"
    assert Api().get(f"/orders/{bad}").json()["lines"][0]["sku"] == ""


def test_an_order_with_no_totals_is_pending_until_recalculated(admin_client, bad):
    raw("DELETE FROM orders_totals WHERE order_id = %s", bad)
    assert states_everywhere(admin_client, bad)["state"] == "pending"
    admin_client.post(url_of(bad, "recalculate"))
    settle()
    assert states_everywhere(admin_client, bad)["total"] == "10.00"


@pytest.mark.parametrize("change", [*FIGURES, *ONLY_SQLITE_TAKES[:3]])
def test_a_damaged_event_holds_up_neither_the_feed_nor_webhooks(bad, change):
    damage("orders_event", change, f"order_id = {bad}")
    events = Api().get("/events").json()["items"]
    assert [event["totals"]["state"] for event in events] == ["failed", "current"]
    round_ = rounds.begin(Endpoint.objects.get().pk, events[-1]["sequence"])
    assert [str(message.id) for message in round_.messages()] == [each["id"] for each in events]


@pytest.mark.parametrize("details", ["[1]", '{"added": [1]}', '{"fields": {"currency": 1}}'])
def test_a_damaged_history_entry_leaves_the_page_readable(admin_client, bad, details):
    raw("UPDATE orders_change SET details = %s", details)
    assert "cannot be read" in admin_client.get(url_of(bad, "history")).text

"""Stripe Tax on real workers and a real web server, against a stand-in."""

import json
from threading import Event

import pytest

from orders.pricing.stripe_tax.client import TIMEOUT_S
from tests.support.stripe_stand_in import KEY, StripeStandIn
from tests.support.waiting import wait_until

QUICK_RETRIES = {"RECALC_RETRY_BASE_MS": "200", "RECALC_RETRY_MAX_MS": "1000"}


@pytest.fixture
def stripe():
    with StripeStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def start(make_stack, stripe):
    def start_web(**env):
        stack = make_stack(stripe.env | QUICK_RETRIES | {"NO_PROXY": "127.0.0.1"} | env)
        stack.start_web("--workers=1")
        return stack

    return start_web


def create(stack, unit_price=100, **fields):
    body = {"currency": "EUR", "country": "DE", **fields}
    body["lines"] = [{"quantity": 1, "unit_price": unit_price}]
    return stack.http.post("/api/orders", json=body).raise_for_status().json()


def totals(stack, order, wait=30):
    return stack.http.get(f"/api/orders/{order['id']}/totals", params={"wait": wait})


def status(stack):
    return json.loads(stack.manage("recalc", "status", "--json", check=False).stdout)


def test_an_answer_of_zero_replaces_a_stored_tax(start, stripe):
    stack = start(RECALC_QUIET_MS="50")
    stack.start_worker("--concurrency=1")
    order = create(stack)
    assert totals(stack, order).json()["tax"] == "19.00"

    stack.http.patch(f"/api/orders/{order['id']}", json={"country": "FR"}).raise_for_status()

    figures = totals(stack, order).json()
    assert (figures["tax"], figures["total"], len(stripe.calls)) == ("0.00", "100.00", 2)
    assert [row["reason"] for row in figures["tax_by_rate"]] == ["not_collecting"]


def test_forty_rapid_edits_make_one_call(start, stripe):
    # Wide windows, so that a busy machine cannot turn one burst into two.
    stack = start(RECALC_QUIET_MS="3000", RECALC_MAX_WAIT_MS="60000")
    stack.start_worker("--concurrency=2")
    order = create(stack)
    url = f"/api/orders/{order['id']}"
    for quantity in range(2, 42):
        change = {"update": [{"id": order["lines"][0]["id"], "quantity": quantity}]}
        stack.http.patch(f"{url}/lines", json=change).raise_for_status()
    figures = totals(stack, order).json()
    assert figures["total"] == "4879.00"
    assert figures["tax_by_rate"][0]["reason"] == "standard_rated"
    assert len(stripe.calls) == 1

    stack.http.patch(url, json={"customer": "Another name"}).raise_for_status()
    assert totals(stack, order).json()["generation"] == 42
    stack.http.post(f"{url}/confirm").raise_for_status()
    assert len(stripe.calls) == 1
    assert 'orders_tax_calls_total{outcome="answered"} 1.0' in stack.http.get("/metrics").text


def test_a_batch_calls_concurrently_and_edits_go_on_meanwhile(start, stripe):
    stack = start(RECALC_QUIET_MS="50")
    orders = [create(stack, price) for price in (100, 200, 300, 400)]
    answer = Event()
    stripe.intercept = lambda _: answer.wait(60) and None
    stack.start_worker("--concurrency=1", wait=False)
    wait_until(lambda: len(stripe.calls) >= len(orders))
    edit = stack.http.patch(f"/api/orders/{orders[0]['id']}", json={"discount_percent": 50})
    assert edit.status_code == 202
    # Calls made in turn would each have had to time out first.
    assert stripe.calls[3]["at"] - stripe.calls[0]["at"] < TIMEOUT_S[1]

    answer.set()
    expected = ["59.50", "238.00", "357.00", "476.00"]
    assert [totals(stack, order).json()["total"] for order in orders] == expected


def test_an_outage_in_mid_run_ends_with_every_total_right(start, stripe):
    stack = start(RECALC_QUIET_MS="50")
    orders = {price: create(stack, price) for price in range(100, 6100, 100)}
    lost = create(stack, currency="USD", country="US", postal_code="nowhere")

    def fail_after_twenty(_):
        if len(stripe.calls) >= 20:
            stripe.failure, stripe.intercept = 500, lambda _: None

    stripe.intercept = fail_after_twenty
    stack.start_worker("--concurrency=2")
    stack.start_worker("--concurrency=2")
    wait_until(lambda: "orders_tax_calls_paused 1.0" in stack.http.get("/metrics").text)
    seen = [totals(stack, order, wait=0).json() for order in orders.values()]
    waiting = [figures for figures in seen if figures["state"] != "current"]
    assert 0 < len(waiting) < len(orders)
    assert {(figures["state"], figures["tax"]) for figures in waiting} == {("pending", None)}
    assert any("status 500" in (figures["error"] or "") for figures in waiting)

    stripe.failure = None
    for price, order in orders.items():
        assert totals(stack, order).json()["total"] == f"{price * 119 // 100}.00"
    assert totals(stack, lost).status_code == 409
    [cause] = status(stack)["jobs"]["totals"]["parked_causes"]
    assert (cause["code"], cause["count"]) == ("customer_tax_location_invalid", 1)

    free = orders[100]
    stack.http.patch(f"/api/orders/{free['id']}", json={"discount_percent": 100})
    assert totals(stack, free).json()["tax"] == "0.00"


def test_a_bad_key_pauses_calls_and_shows_in_the_status(start, stripe):
    stack = start(ORDERS_STRIPE_KEY="sk_test_wrong9876", RECALC_QUIET_MS="50")
    orders = [create(stack, price) for price in range(1, 31)]
    worker = stack.start_worker("--concurrency=2")
    wait_until(lambda: status(stack)["jobs"]["totals"]["live"]["retrying"] == len(orders))
    assert len(stripe.calls) < len(orders)
    text = stack.manage("recalc", "status", check=False).stdout
    assert "Calls to Stripe are paused. Stripe does not accept the key" in text
    assert stack.http.post(f"/api/orders/{orders[0]['id']}/confirm").status_code == 503
    assert "sk_test" not in text + stack.logs(10_000)

    worker.kill()
    stack.start_worker("--concurrency=2", env={"ORDERS_STRIPE_KEY": KEY})
    wait_until(lambda: all(totals(stack, order, 0).status_code == 200 for order in orders), every=1)
    assert status(stack)["troubles"] == []


def test_a_missing_key_stops_start_up(make_stack):
    result = make_stack({"ORDERS_PRICING_PROVIDER": "stripe"}).manage("check", check=False)
    assert result.returncode == 1
    assert "ORDERS_STRIPE_KEY must be" in result.stderr

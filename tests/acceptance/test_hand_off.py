"""The feed and webhooks, on real web servers and workers."""

from playwright.sync_api import expect

from tests.support.api import LINE
from tests.support.receiver import Receiver, Reply
from tests.support.waiting import wait_until

ENV = {"ORDERS_WEBHOOKS_ALLOW_PRIVATE": "1", "RECALC_QUIET_MS": "50"}


def create_order(stack):
    return stack.http.post("/api/orders", json={"currency": "EUR", "lines": [LINE]}).json()["id"]


def test_a_hung_endpoint_takes_nothing_from_a_worker_with_one_slot(make_stack):
    stack = make_stack(env=ENV | {"ORDERS_WEBHOOKS_TIMEOUT_S": "60"})
    with Receiver(Reply(delay_s=600)) as hung, Receiver() as healthy:
        hung.subscribe(stack)
        healthy.subscribe(stack)
        stack.start_web()
        stack.start_worker("--concurrency=1")
        create_order(stack)
        wait_until(lambda: hung.requests)
        order = create_order(stack)

        assert wait_until(lambda: healthy.latest().get(order))["totals"]["total"] == "10.00"
        assert stack.sql("SELECT count(*) FROM orders_delivery WHERE NOT delivered") == [(0,)]
        delivered = 'orders_webhooks_total{outcome="delivered"} 2.0'
        wait_until(lambda: delivered in stack.http.get("/metrics").text)
        waiting = f'orders_webhook_backlog{{endpoint="receiver {hung.port}"}} 2.0'
        assert waiting in stack.http.get("/metrics").text
        status = stack.manage("recalc", "status", check=False).stdout
        assert "2 waiting, 0 to retry" in status
        assert "2 delivered" in status


def test_a_worker_killed_in_mid_delivery_loses_no_event(make_stack):
    stack = make_stack(env=ENV | {"ORDERS_WEBHOOKS_TIMEOUT_S": "3"})
    with Receiver(Reply(503, delay_s=600)) as receiver:
        receiver.subscribe(stack)
        stack.start_web()
        orders = {create_order(stack) for _ in range(30)}
        worker = stack.start_worker("--concurrency=2")
        wait_until(lambda: receiver.requests)
        worker.kill()
        receiver.reply = Reply()
        stack.start_worker("--concurrency=2")
        wait_until(lambda: receiver.latest().keys() == orders, timeout=120)

        feed = stack.http.get("/api/events").json()["items"]
        assert receiver.events() == {event["id"]: event for event in feed}
        assert (len(feed), receiver.rejected) == (30, [])


def test_an_endpoint_is_added_tested_and_replayed_in_the_admin(make_stack, open_admin):
    stack = make_stack(env=ENV)
    stack.start_web("--workers=1")
    stack.start_worker("--concurrency=1")
    order = create_order(stack)
    stack.http.get(f"/api/orders/{order}/totals?wait=30")
    page = open_admin(stack)
    with Receiver() as receiver:
        page.goto("/admin/orders/endpoint/add/")
        page.get_by_label("Name").fill("Reports")
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_label("Secret").fill(receiver.secret)
        page.get_by_role("button", name="Save and continue editing").click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("The test was delivered")).to_be_visible()

        page.get_by_label("Send again every event since").fill("2020-01-01T00:00")
        page.get_by_role("button", name="Replay").click()
        wait_until(lambda: len(receiver.requests) == 2)
        assert receiver.requests[1].payload["data"]["order_id"] == order

        # Enter in a field saves, although the other buttons come first.
        page.get_by_label("Name").fill("Renamed")
        page.get_by_label("Name").press("Enter")
        expect(page.get_by_text("was changed successfully")).to_be_visible()

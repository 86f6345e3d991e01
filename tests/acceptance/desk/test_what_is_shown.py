"""What is shown is what happens."""

import re
import shlex
import subprocess
import sys

from playwright.sync_api import expect

from tests.acceptance.desk.steps import (
    AUDITS,
    DASHBOARD,
    LINE,
    create,
    edit_lines,
    expect_message,
    expect_total,
    fill_line,
    read,
    reload_until,
    send,
    unique,
    unrated_line,
)
from tests.support.admin import LIST, url_of
from tests.support.receiver import Reply
from tests.support.waiting import wait_until


def test_cancelling_just_after_a_save_freezes_the_total_shown_or_nothing(page, desk):
    order_id = create(desk)
    page.goto(url_of(order_id))
    expect_total(page, "€10.00")
    with desk.worker_paused():
        fill_line(page, 0, quantity="100")
        send(page, "Save")
        page.get_by_role("link", name="Cancel order…").click()
        expect(page.locator("td.field-total")).to_have_text("€10.00")
        send(page, "Yes, cancel this order")
        expect_message(page, "error", "Could not cancel")
    expect_total(page, "€1,000.00")
    page.get_by_role("link", name="Cancel order…").click()
    send(page, "Yes, cancel this order")
    assert read(desk, order_id)["totals"]["total"] == "1000.00"


def test_a_rate_that_changes_under_a_cancel_review_freezes_nothing(page, desk):
    rate, line = desk.add_rate("19")
    order_id = create(desk, line)
    desk.settle(order_id)
    page.goto(url_of(order_id, "cancel"))
    with desk.worker_paused():
        desk.http.patch(f"/api/tax-rates/{rate['id']}", json={"rate": 7}).raise_for_status()
        expect(page.locator("td.field-total")).to_have_text("€11.90")
        send(page, "Yes, cancel this order")
    expect_message(page, "error", "changed after you saw it")
    assert read(desk, order_id)["status"] == "open"


def test_an_open_list_follows_an_edit_made_elsewhere(page, desk):
    order_id = create(desk, reference=(reference := unique()))
    page.goto(f"{LIST}?q={reference}")
    expect(page.locator(".field-state")).to_have_text("Current")
    edit_lines(desk, order_id, add=[LINE])
    desk.http.patch(f"/api/orders/{order_id}", json={"customer": "<b>Ann</b>"})
    expect(page.locator(".field-total")).to_have_text("€20.00")
    expect(page.locator(".field-buyer")).to_have_text("<b>Ann</b>")
    desk.http.post(f"/api/orders/{order_id}/confirm").raise_for_status()
    expect(page.locator(".field-stage")).to_have_text("Confirmed")


def test_a_confirm_review_opened_during_a_recalculation_comes_to_offer_yes(page, desk):
    with desk.worker_paused():
        page.goto(url_of(create(desk), "confirm"))
        expect(page.locator("#review")).to_contain_text("being recalculated")
    send(page, "Yes, confirm this order")
    expect_message(page, "success", "Confirmed 1 order")


def test_a_recalculation_that_changes_nothing_does_not_make_a_review_refuse(page, desk):
    desk.settle(order_id := create(desk))
    page.goto(url_of(order_id, "confirm"))
    page.route("**/confirm/", lambda r: r.abort() if r.request.method == "GET" else r.continue_())
    desk.http.post(f"/api/orders/{order_id}/recalculate").raise_for_status()
    desk.settle(order_id)
    send(page, "Yes, confirm this order")
    expect_message(page, "success", "Confirmed 1 order")


def test_a_review_points_out_a_total_that_changes_while_it_is_open(page, desk):
    desk.settle(order_id := create(desk))
    page.goto(url_of(order_id, "confirm"))
    edit_lines(desk, order_id, add=[LINE])
    expect(page.locator("td.field-total")).to_have_text("€20.00")
    expect(page.get_by_text("changed while this page was open")).to_be_visible()


def test_an_audit_started_in_the_admin_names_a_wrong_total_which_is_then_not_current(page, desk):
    desk.settle(order_id := create(desk, reference=(reference := unique())))
    desk.sql(
        "UPDATE orders_totals SET total = 9900, tax_by_rate = '[]' WHERE order_id = %s", order_id
    )
    page.goto(AUDITS)
    send(page, "Start an audit")
    finding = page.locator(".recalc-findings tr", has_text=reference)
    expect(finding).to_contain_text("Total: stored €99.00, should be €10.00")
    expect(finding).to_contain_text("should be €0.00 (0% of €10.00)")
    expect(page.locator(".field-progress")).to_contain_text("Finished")

    page.goto(DASHBOARD)
    page.get_by_role("link", name="The findings").click()
    page.get_by_role("link", name=reference).click()
    expect(page.locator("#totals .badge")).to_have_text("Drifted")
    send(page, "Recalculate now")
    expect_total(page, "€10.00")


def test_an_endpoint_that_hangs_is_failing_until_it_really_succeeds(page, desk, subscribe):
    receiver = subscribe(page, Reply(delay_s=60))
    create(desk)
    reload_until(page, ".field-health", "Failing")
    send(page, "Retry now")
    expect(page.locator(".field-health")).to_contain_text("Failing")
    receiver.released.set()
    reload_until(page, ".field-health", "Healthy")


def test_an_endpoint_that_refuses_one_type_of_event_is_failing(page, desk, subscribe):
    receiver = subscribe(page, lambda sent: Reply(400 if sent["type"] == "order.failed" else 204))
    create(desk, unrated_line())
    reload_until(page, ".field-health", "Failing")
    order_id = create(desk)
    wait_until(lambda: desk.count("orders_delivery", "order_id", order_id))
    assert order_id in receiver.latest()
    page.reload()
    assert "Failing. The endpoint answered 400" in page.inner_text(".field-health")


def test_a_pause_that_a_receiver_asks_for_is_shown(page, desk, subscribe):
    subscribe(page, Reply(503, headers={"Retry-After": "3000"}))
    create(desk)
    reload_until(page, ".field-health", "It asked for a pause of 3,000 s")
    shown = r"Paused until the next attempt, at \d\d:\d\d:\d\d UTC, in 49 minutes"
    expect(page.locator(".field-health")).to_contain_text(re.compile(shown))


def test_a_retry_with_nothing_fixed_says_so(page, desk):
    desk.settle(order_id := create(desk, unrated_line()))
    page.goto(DASHBOARD)
    send(page, "Retry all")
    expect_message(page, "error", "Failed again")
    page.goto(url_of(order_id))
    send(page, "Retry")
    expect_message(page, "error", "Failed again: 1.")


def test_a_replay_that_sends_nothing_says_so(page, desk, subscribe):
    def replay():
        page.fill("#since", "2020-01-01T00:00")
        send(page, "Replay")

    desk.settle(create(desk))
    desk.sql("UPDATE orders_event SET type = 'order.priced' WHERE type = 'order.deleted'")
    subscribe(page)
    page.get_by_label("order.deleted").check()
    send(page, "Save and continue editing")
    replay()
    expect_message(page, "warning", "no events since 2020-01-01 00:00 UTC that this endpoint takes")

    page.get_by_label("order.deleted").uncheck()
    page.get_by_label("Enabled").uncheck()
    send(page, "Save and continue editing")
    replay()
    expect_message(page, "warning", "is disabled")


def test_with_no_worker_an_endpoint_shows_what_waits(workerless_page, desk, subscribe):
    page = workerless_page
    receiver = subscribe(page)
    for _ in range(3):
        desk.http.post(f"/api/orders/{create(desk)}/confirm").raise_for_status()
    page.reload()
    expect(page.locator(".field-backlog")).to_contain_text("3 waiting")
    gauge = f'orders_webhook_backlog{{endpoint="receiver {receiver.port}"}} 3.0'
    assert gauge in desk.http.get("/metrics").text


def command_of_notice(page, cause):
    for url in "/admin/", LIST:
        page.goto(url)
        expect(page.locator(".outage")).to_contain_text(cause)
    return shlex.split(page.inner_text(".outage code"))


def test_with_redis_down_the_notice_gives_a_command_that_works(workerless_page, desk, tmp_path):
    desk.redis.stop()
    try:
        order_id = create(desk)
        command = command_of_notice(workerless_page, "Redis cannot be reached")
        subprocess.run(command, env=desk.env, cwd=tmp_path, check=True)
        assert read(desk, order_id)["totals"]["state"] == "current"
    finally:
        desk.redis.start()


def test_with_no_worker_the_notice_gives_a_command_that_works(workerless_page, desk):
    python, *arguments = command_of_notice(workerless_page, "No worker is running")
    assert python == sys.executable
    desk.worker = desk.spawn("worker", *arguments)
    expect(workerless_page.locator(".outage")).to_be_hidden()
    assert desk.settle(create(desk))["state"] == "current"

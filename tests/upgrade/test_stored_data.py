"""All that a release stored opens whole after `migrate`, and its unfinished work gets done.

One installation is filled and upgraded for the whole module. To cover more data, add it in shop.py.
"""

import json
import re
from types import SimpleNamespace

import httpx
import pytest

from tests.support.receiver import Receiver, Reply
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until
from tests.upgrade.shop import Shop
from tests.upgrade.snapshots import losses, read_answers, read_tables, summary

# Columns that a migration drops or rewrites on purpose, as "table.column", each with its reason.
RETIRED_COLUMNS = {"orders_change.lines_after"}  # only spared an edit from counting lines
# Its rows move to the inbox, as the tests of states and totals show.
RETIRED_TABLES = {"orders_ratechange"}


@pytest.fixture(scope="module")
def shop(release, database):
    """A shop that ran on the release, and now has today's web server and worker.

    `before` and `after` hold what it stored and answered on either side of `migrate`.
    """
    with (
        Receiver() as receiver,
        Stack(database, {"ORDERS_WEBHOOKS_ALLOW_PRIVATE": "true"}, migrated=False) as stack,
        httpx.Client(base_url=stack.url, timeout=60, trust_env=False) as admin,
    ):
        shop = Shop(stack, admin, receiver)
        stack.use_source(release)
        shop.fill()
        before = shop.before = SimpleNamespace(answers=read_answers(stack, shop.ids.values()))
        before.admin_sections = set(re.findall(r'"(/admin/\w+/\w+/)"', admin.get("/admin/").text))
        for process in stack.processes:
            process.terminate()
        before.tables, before.delivered = read_tables(stack), receiver.events()

        stack.use_source(ROOT)
        stack.manage("migrate")
        after = shop.after = SimpleNamespace(tables=read_tables(stack))
        stack.start_web()
        after.answers = read_answers(stack, shop.ids.values())
        after.queued = shop.queued()
        after.waiting_in_redis = stack.redis.client.zcard("recalc:job:totals:due")
        receiver.reply = Reply()
        shop.worker = stack.start_worker("--concurrency=2")
        yield shop


def test_the_release_left_every_kind_of_order_and_of_unfinished_work(shop):
    orders = shop.before.answers["/api/orders"]["body"]["items"]
    assert {(order["status"], order["totals"]["state"]) for order in orders} == {
        *(("open", "current"), ("open", "pending"), ("open", "failed")),
        *(("confirmed", "current"), ("cancelled", "current")),
    }
    tables = shop.before.tables
    empty = {name for name, rows in tables.items() if not rows}
    assert {name for name in empty if name.startswith(("orders_", "recalc_"))} == {
        "orders_upload",  # has rows only between an import's preview and its saving
        "recalc_auditpartition",  # and this only during an audit
    }
    assert any(event["sequence"] is None for event in tables["orders_event"].values())
    assert "recalc.batch" in shop.after.queued.values()
    assert shop.after.waiting_in_redis


def test_migrating_keeps_every_value_of_every_row(shop):
    kept = {
        table: {
            key: {name: row[name] for name in row if f"{table}.{name}" not in RETIRED_COLUMNS}
            for key, row in rows.items()
        }
        for table, rows in shop.before.tables.items()
        if table not in RETIRED_TABLES
    }
    assert losses(kept, shop.after.tables) == []


def test_orders_history_rates_and_the_export_read_as_before(shop):
    assert losses(shop.before.answers, shop.after.answers) == []


def test_tokens_keep_their_rights(shop):
    def status(method, token):
        headers = {"Authorization": f"Bearer {shop.tokens[token]}"}
        url = f"/api/orders/{shop.ids['open yen']}"
        return shop.stack.http.request(method, url, headers=headers).status_code

    assert (status("GET", "reader"), status("DELETE", "reader")) == (200, 403)
    assert status("GET", "revoked") == 401


def test_a_repeated_write_gets_its_first_answer(shop):
    for key, (request, answer) in shop.writes.items():
        response = shop.stack.http.request(**request, headers={"Idempotency-Key": key})
        assert losses(answer, summary(response)) == [], request
        assert response.headers.get("Idempotent-Replayed") == "true", request


def test_every_order_comes_to_its_right_total(shop):
    settled = {reference: shop.settled(reference) for reference in shop.totals}
    assert {reference: (t["state"], t["total"]) for reference, t in settled.items()} == {
        reference: ("current", total) for reference, total in shop.totals.items()
    }


def test_the_worker_takes_the_messages_that_the_release_queued_with_no_error(shop):
    wait_until(lambda: shop.after.queued.keys().isdisjoint(shop.queued()))
    shop.settled("queued yen")
    assert not re.findall(r".*(?:ERROR|CRITICAL|Traceback).*", shop.worker.log)


def test_frozen_orders_stay_as_they_were_and_refuse_edits(shop):
    assert shop.settled("repriced")["total"] == "121.00"
    for reference, order_id in shop.ids.items():
        if reference.startswith(("confirmed", "cancelled")):
            path = f"/api/orders/{order_id}"
            assert shop.stack.http.patch(path, json={"customer": "late"}).status_code == 409
            assert losses(shop.before.answers[path], summary(shop.stack.http.get(path))) == []


def test_an_open_order_takes_an_edit_under_its_old_etag(shop):
    path = f"/api/orders/{shop.ids['open by post']}"
    old = shop.before.answers[path]
    headers = {"If-Match": old["ETag"]}
    edit = shop.stack.http.patch(path, json={"customer": "new"}, headers=headers)
    assert edit.status_code == 202
    assert shop.settled("open by post")["generation"] == old["body"]["generation"] + 1


def test_a_failed_order_revives_once_its_rate_is_added(shop):
    assert shop.get(f"/orders/{shop.ids['failed']}")["totals"]["state"] == "failed"
    shop.stack.http.post("/api/tax-rates", json={"country": "IT", "rate": 22}).raise_for_status()
    assert shop.settled("failed")["total"] == "122.00"


def test_cursors_go_on_from_where_they_were(shop):
    shop.settled("unpriced yen")
    old = shop.feed_page["items"]
    assert losses(old, shop.feed()["items"][: len(old)]) == []
    new = shop.feed(after=shop.feed_page["next"])["items"]
    assert [event["sequence"] for event in old + new] == list(range(1, len(old + new) + 1))
    told = [(event["type"], event["reference"]) for event in new]
    assert told[0] == ("order.deleted", "deleted")
    assert ("order.priced", "unpriced yen") in told

    next_order = shop.get("/orders", cursor=shop.orders_cursor)["items"][0]
    assert next_order["id"] == shop.before.answers["/api/orders"]["body"]["items"][3]["id"]


def test_webhooks_catch_up_under_the_old_secret_and_repeat_nothing(shop):
    shop.settled("unpriced yen")
    events = {event["id"]: event for event in shop.feed()["items"]}
    owed = {event["id"] for event in shop.feed_page["items"]} - shop.before.delivered.keys()
    assert owed
    wait_until(lambda: events.keys() <= shop.receiver.events().keys(), what="the webhooks")
    # What the release itself delivered lacks the keys that have been added since.
    assert losses(shop.before.delivered, events) == []
    since = {key: event for key, event in events.items() if key not in shop.before.delivered}
    assert losses(since, shop.receiver.events()) == []
    assert not shop.receiver.rejected
    accepted = [request.id for request in shop.receiver.requests if request.status == 204]
    assert len(accepted) == len(set(accepted))


def test_the_admin_opens_everything_in_the_old_session(shop):
    pages = dict.fromkeys(shop.before.admin_sections, "")
    for reference, order_id in shop.ids.items():
        if reference != "deleted":
            pages[f"/admin/orders/order/{order_id}/change/"] = reference
            pages[f"/admin/orders/order/{order_id}/history/"] = reference
    pages[f"/admin/orders/order/{shop.ids['open two rates']}/history/"] = "Müller &amp; Söhne"
    pages["/admin/orders/endpoint/1/change/"] = shop.receiver.secret
    pages["/admin/orders/delivery/"] = "order.confirmed"
    pages["/admin/recalc/auditrun/1/change/"] = "1190"
    for path, text in pages.items():
        page = shop.admin.get(path)
        assert (page.status_code, text in page.text) == (200, True), path


def test_an_audit_finds_no_drift_in_the_old_totals(shop):
    audit = json.loads(shop.stack.manage("recalc", "audit", "--json", check=False).stdout)
    assert audit["checked"]
    assert audit["drifted"] == 0, audit

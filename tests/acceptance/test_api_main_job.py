"""The main job, through HTTP, on a real web server, worker and Redis."""

import csv
import json
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import chain, zip_longest

import httpx

from tests.support.api import LINE
from tests.support.outside import outside_data
from tests.support.stack import FLOWER_LOGIN
from tests.support.waiting import wait_until


def accepted(response):
    assert response.status_code == 202, response.text
    return response


def create(http, **fields):
    created = accepted(http.post("/api/orders", json={"currency": "EUR", **fields}))
    return f"/api/orders/{created.json()['id']}"


def settled(http, order):
    response = http.get(f"{order}/totals?wait=30")
    assert (response.status_code, response.json()["state"]) == (200, "current"), response.text
    return response.json()


def test_a_burst_of_edits_costs_one_recalculation(make_stack):
    stack = make_stack()
    stack.start_web()
    stack.start_worker()
    flower = stack.start_flower()
    http = stack.http

    def batches():
        url = f"{flower.url}/api/tasks?taskname=recalc.batch&state=SUCCESS"
        return httpx.get(url, auth=FLOWER_LOGIN, trust_env=False).json().values()

    def flower_hears():
        settled(http, create(http))
        return batches()

    wait_until(flower_hears, what="Flower to follow the worker")
    order = create(http)
    settled(http, order)

    began = time.time()
    times = [time.monotonic()]
    for _ in range(200):
        accepted(http.patch(f"{order}/lines", json={"add": [LINE | {"tax_rate": 20}]}))
        times.append(time.monotonic())
    assert settled(http, order).items() >= {"generation": 201, "total": "2400.00"}.items()

    # Each recalculation gives another total, and so one event.
    [(recalculations,)] = stack.sql(
        "SELECT count(*) FROM orders_event WHERE order_id = %s AND generation > 1",
        int(order.rpartition("/")[2]),
    )
    max_waits = (times[-1] - times[0] + 0.75) // 5
    pauses = sum(later - earlier > 0.75 for earlier, later in zip(times, times[2:], strict=False))
    assert 1 <= recalculations <= 1 + max_waits + pauses
    wait_until(lambda: any(task["started"] > began for task in batches()), what="the batch")


def test_two_real_days_of_orders_sent_line_by_line(stack):
    folder = outside_data("online-retail")
    edits = {}
    for day in sorted(folder.glob("*.csv")):
        for row in csv.DictReader(day.read_text("utf-8").splitlines()):
            line = {"sku": row["StockCode"], "description": row["Description"], "tax_rate": 20}
            line |= {"quantity": row["Quantity"], "unit_price": row["UnitPrice"]}
            edits.setdefault(row["InvoiceNo"], []).append((row["InvoiceNo"], line))
    http = stack.http
    orders = {invoice: create(http, currency="GBP") for invoice in edits}

    def send(edit):
        accepted(http.patch(f"{orders[edit[0]]}/lines", json={"add": [edit[1]]}))

    with ThreadPoolExecutor(4) as pool:
        sent = list(pool.map(send, filter(None, chain(*zip_longest(*edits.values())))))

    subtotals = {invoice: settled(http, order)["subtotal"] for invoice, order in orders.items()}
    assert (len(sent), len(subtotals)) == (6522, 252)
    assert subtotals == json.loads((folder / "subtotals.json").read_text())


def lines_of(invoice):
    def extra(quantity, amount, tax_rate):
        return {"quantity": quantity, "unit_price": amount, "tax_rate": tax_rate}

    for line in invoice["lines"]:
        plain = extra(line["quantity"], line["unit_price"], line["tax_rate"])
        if line["discount"].startswith("-"):
            yield from (plain, extra(1, line["discount"][1:], line["tax_rate"]))
        else:
            yield plain | {"discount": line["discount"]}
    yield from (extra(-1, each["amount"], each["tax_rate"]) for each in invoice["allowances"])
    yield from (extra(1, each["amount"], each["tax_rate"]) for each in invoice["charges"])


def test_published_invoices_to_the_cent(stack):
    invoices = list(map(json.loads, outside_data("en16931.jsonl").read_text().splitlines()))
    orders = [
        create(stack.http, currency=invoice["currency"], lines=list(lines_of(invoice)))
        for invoice in invoices
    ]
    assert len(orders) == 39
    for invoice, order in zip(invoices, orders, strict=True):
        totals, expected = settled(stack.http, order), invoice["expected"]
        assert (totals["tax"], totals["total"]) == (expected["tax"], expected["total"]), invoice[
            "id"
        ]
        assert {Decimal(each["rate"]): each["tax"] for each in totals["tax_by_rate"]} == {
            Decimal(rate): tax for rate, tax in expected["tax_by_rate"].items()
        }, invoice["id"]


def test_sixteen_clients_add_lines_to_one_order(stack):
    http = stack.http
    order = create(http)
    with ThreadPoolExecutor(16) as pool:
        edits = pool.map(lambda _: http.patch(f"{order}/lines", json={"add": [LINE]}), range(160))
        generations = sorted(accepted(edit).json()["generation"] for edit in edits)
    assert generations == list(range(2, 162))
    assert settled(http, order)["total"] == "1600.00"


def test_a_confirm_among_edits_freezes_exactly_the_accepted_lines(stack):
    http = stack.http
    order = create(http)

    def act(turn):
        if turn == 30:
            return http.post(f"{order}/confirm")
        if turn % 5 == 0:
            return http.post(f"{order}/recalculate")  # puts batches in flight
        return http.patch(f"{order}/lines", json={"add": [LINE | {"tax_rate": 20}]})

    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(act, range(60)))
    assert {each.status_code for each in responses} <= {200, 202, 409}
    added = sum("added" in each.json() for each in responses)
    confirmed = http.get(order).json()
    assert confirmed == responses[30].json()
    assert (len(confirmed["lines"]), confirmed["totals"]["total"]) == (added, f"{12 * added}.00")


def test_a_worker_applies_rate_changes(stack):
    http = stack.http
    order = create(http, country="NU", lines=[LINE | {"tax_rate": None, "tax_class": "kava"}])
    assert http.get(f"{order}/totals?wait=30").status_code == 409
    rate = http.post("/api/tax-rates", json={"country": "NU", "tax_class": "kava", "rate": 10})
    assert settled(http, order)["total"] == "11.00"
    http.patch(rate.headers["Location"], json={"rate": "12.5"})
    assert settled(http, order)["total"] == "11.25"

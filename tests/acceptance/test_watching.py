"""The demo, the dashboard, the logs and the probes on a running stack."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.processes import free_port
from tests.support.waiting import wait_until

UNRATED = {"currency": "EUR", "country": "DE", "lines": [{"quantity": 1, "unit_price": 5}]}


def test_the_dashboard_follows_the_demo_and_the_workers(make_stack, open_admin):
    stack = make_stack({"LOG_FORMAT": "json"})
    web = stack.start_web("--workers=1")
    page = open_admin(stack)
    page.get_by_role("link", name="Dashboard").first.click()
    expect(page.get_by_text("No worker is running")).to_be_visible()

    worker = stack.start_worker("--concurrency=2")
    expect(page.get_by_text("No worker is running")).to_be_hidden()
    output = stack.manage("demo", "--seconds=2").stdout
    edits, runs = map(int, re.search(r"All settled: (\d+) edits, (\d+) rec", output).groups())
    assert "The total was 221.40 EUR" in output
    assert stack.sql("SELECT count(*) FROM orders_order") == [(0,)]
    expect(page.get_by_text(f"of {edits + 40} edits")).to_be_visible()
    # The order pages dim figures that are not current; that style must not reach these.
    expect(page.locator(".recalc-tiles dd").first).to_have_css("opacity", "1")
    expect(page.locator(".recalculations .line")).to_have_attribute("d", re.compile("^M"))

    lines = [json.loads(line) for line in worker.log.splitlines() if line.startswith("{")]
    assert sum(line["batch"].get("settled", 0) for line in lines if "batch" in line) >= runs >= 40
    assert not [line for line in lines if line["message"].startswith("Task ")]

    stack.http.post("/api/orders", json=UNRATED)
    page.get_by_role("button", name="Retry all").click()
    expect(page.get_by_text("Failed again: 1")).to_be_visible()

    web.kill()
    expect(page.get_by_text("no longer live")).to_be_visible()


def test_kept_demo_orders_are_samples(make_stack):
    stack = make_stack()
    stack.start_worker("--concurrency=1")
    stack.manage("demo", "--seconds=0", "--keep")
    [(reference,)] = stack.sql("SELECT reference FROM orders_sample")
    assert reference.startswith("DEMO-")


def test_every_web_host_gives_the_same_counts(make_stack):
    stack = make_stack()
    stack.start_web("--workers=1")
    other = stack.start_web("--workers=1", port=free_port())
    for url in stack.url, other.url, other.url:
        stack.http.post(f"{url}/api/orders", json=UNRATED).raise_for_status()
    for url in stack.url, other.url:
        text = stack.http.get(f"{url}/metrics").text
        assert 'recalc_touches_total{recalc_job="totals"} 3.0' in text


def test_probes_and_metrics_follow_a_database_outage(make_stack, database):
    if database == "sqlite":
        pytest.skip("SQLite has no server to stop.")
    stack = make_stack()
    stack.start_web("--workers=1")
    assert stack.http.get("/readyz").status_code == 200
    stack.postgres.stop()
    assert stack.http.get("/healthz").status_code == 200
    assert stack.http.get("/readyz").status_code == 503
    metrics = stack.http.get("/metrics").raise_for_status().text.splitlines()
    assert [line for line in metrics if not line.startswith("#")] == ["recalc_database_up 0.0"]
    status = stack.manage("recalc", "status", check=False)
    assert status.returncode == 1
    assert "The database cannot be read" in status.stdout

    stack.postgres.start()
    wait_until(lambda: stack.http.get("/readyz").status_code == 200)
    assert "recalc_database_up 1.0" in stack.http.get("/metrics").text

import re
import subprocess
from unittest.mock import Mock

import pytest

import recalc
from orders.models import TaxRate
from orders.totals import loading
from recalc.monitor import backlog, findings
from recalc.monitor.counters import JOB_COUNTERS
from recalc.monitor.metrics import render
from recalc.monitor.overview import look
from recalc.schedule import leases
from recalc.schedule.connection import breaker
from recalc.worker.dispatcher import Dispatcher
from recalc.worker.execute import run_batch
from tests.support import programs
from tests.support.engine import claim, pass_quiet_window, registered
from tests.support.monitor import park, samples, status
from tests.support.orders import add_line, line, make_order, run_due
from tests.support.stack import ROOT


def promtool(*arguments, **options):
    command = [programs.require("promtool"), *arguments]
    result = subprocess.run(command, capture_output=True, cwd=ROOT, check=False, **options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


def test_every_counter_is_there_at_zero_before_its_first_event():
    counters = {name: value for name, value in samples().items() if "_total" in name}
    assert set(counters.values()) == {0}
    assert {f"recalc_{name}_total" for name in JOB_COUNTERS} < counters.keys()
    assert "orders_pruned_total events" in counters


def test_a_burst_can_be_followed_from_touch_to_result():
    order_id = make_order()
    for _ in range(4):
        add_line(order_id)
    pass_quiet_window()
    waiting = samples()
    assert (waiting["recalc_touches_total"], waiting["recalc_coalesced_total"]) == (5, 4)
    assert waiting["recalc_pending"] == waiting["recalc_stale_rows live"] == 1
    assert waiting["recalc_oldest_stale_seconds live"] >= 21

    lease = claim().lease
    assert samples()["recalc_batches_queued"] == 1
    run_batch(registered, lease)
    done = samples()
    assert done["recalc_computed_total"] == done["recalc_batches_total"] == 1
    assert done["recalc_pending"] == done["recalc_batches_queued"] == 0
    assert done["recalc_batch_size_bucket 1.0"] == done["recalc_batch_size_sum"] == 1
    assert done["recalc_delay_seconds_bucket 10.0"] == 0
    assert done["recalc_delay_seconds_count"] == done["recalc_step_seconds_count write"] == 1
    assert 21 <= done["recalc_delay_seconds_sum"] < 600


def test_each_bound_on_batches_is_counted(policy, monkeypatch):
    policy(batch_size=2)
    monkeypatch.setattr(loading, "MAX_LINES_AT_ONCE", 3)
    for _ in range(3):
        make_order(line(), line())
    pass_quiet_window()
    first = claim(slots=1)
    assert claim(slots=1) is None
    run_batch(registered, first.lease)
    run_due()
    dispatcher = Dispatcher(Mock(has_room=lambda: False), "worker", lambda: 1)
    dispatcher.tick()
    dispatcher.tick()
    found = samples()
    for name in "batches_full", "batches_held", "loads_split", "broker_full":
        assert found[f"recalc_{name}_total"] == 1, name


def test_refusals_are_counted(policy):
    policy(capacity=1, when_full="reject")
    make_order()
    with pytest.raises(recalc.BacklogFullError):
        make_order()
    assert samples()["recalc_refused_total"] == 1
    assert "is full" in status()["troubles"][-1]["cause"]


def test_with_redis_down_it_says_so_and_missed_touches_are_counted_later(redis_server):
    redis_server.stop()
    order_id = make_order()
    add_line(order_id)
    down = samples()
    assert (down["recalc_redis_up"], down["recalc_stale_rows live"]) == (0, 1)
    assert not [name for name in down if "_total" in name]

    redis_server.start()
    breaker.rest_until = 0
    add_line(order_id)
    assert redis_server.client.hget("recalc:job:totals:counters", "touches_missed") == b"2"
    assert samples()["recalc_touches_missed_total"] == 2


def test_a_silent_worker_no_longer_counts(redis_server):
    leases.heartbeat("alive", 4, 600_000)
    leases.heartbeat("silent", 2, 600_000)
    redis_server.client.zadd("recalc:workers", {"silent": 1})
    assert (samples()["recalc_workers"], samples()["recalc_slots"]) == (1, 4)


def test_counting_stops_at_the_limit(monkeypatch):
    for _ in range(3):
        park()
    for _ in range(3):
        make_order()
    monkeypatch.setattr(backlog, "COUNT_LIMIT", 2)
    monkeypatch.setattr(backlog, "_statements", backlog._statements.__wrapped__)
    assert (samples()["recalc_parked_rows"], samples()["recalc_stale_rows live"]) == (2, 2)


def test_an_app_adds_its_own_figures(monkeypatch):
    monkeypatch.setattr(findings, "counters", [])
    plain = findings.Counter("shop_sales", "Sales.")
    labelled = findings.Counter("shop_mails", "Mails.", outcome=("sent", "bounced"))
    plain.add()
    labelled.add(3, "bounced")
    with pytest.raises(ValueError, match="lost"):
        labelled.add(1, "lost")
    make_order()
    TaxRate.objects.create(rate=5)
    found = samples()
    assert found["shop_sales_total"] == found["orders_rate_changes_pending"] == 1
    assert (found["shop_mails_total sent"], found["shop_mails_total bounced"]) == (0, 3)


def test_a_broken_watcher_hides_nothing_else(monkeypatch):
    monkeypatch.setattr("recalc.monitor.overview.watchers", [lambda: 1 / 0, *findings.watchers])
    assert "orders_rate_changes_pending" in samples()
    assert "could not be read" in status()["troubles"][-1]["cause"]


def test_promtool_accepts_the_metrics():
    promtool("check", "metrics", input=render(look()))


def test_the_alert_rules_pass_their_tests():
    promtool("check", "rules", "deploy/alerts.yml")
    promtool("test", "rules", "deploy/alerts.test.yml")


def test_the_alerts_and_the_manual_name_real_metrics():
    exported = set(re.findall(r"# TYPE (\w+)", render(look()).decode()))
    only_sometimes = {"orders_tax_calls_paused", "orders_webhook_backlog", "orders_webhook_healthy"}
    rules, manual = (
        set(re.findall(r"\b(?:recalc|orders)_\w+", (ROOT / name).read_text())) - {"recalc_job"}
        for name in ("deploy/alerts.yml", "docs/operations.md")
    )
    assert rules - only_sometimes < exported
    assert manual - only_sometimes == exported

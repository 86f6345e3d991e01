"""No accepted edit is lost, wherever a process dies and whatever Redis forgets."""

import threading
import time

import pytest
from django.db import connection, transaction
from django.db.transaction import atomic
from django.test.utils import CaptureQueriesContext

from orders.models import Order, Totals
from orders.totals.job import totals_job
from recalc import Lane
from recalc.engine.run import run_rows
from recalc.schedule import backlog, leases
from recalc.schedule import connection as schedule
from recalc.schedule.connection import client
from recalc.worker.execute import run_batch
from recalc.worker.sweeper import LIVE_GRACE_MS
from tests.support.engine import (
    LEASES,
    Elsewhere,
    advance,
    claim,
    counter,
    drain_now,
    due_at,
    expire_leases,
    pass_quiet_window,
    paused_run,
    registered,
    sweep_now,
    token,
)
from tests.support.orders import add_line, event_types, make_order, run_due, totals
from tests.support.waiting import wait_until


def assert_settled_once(order):
    assert (totals(order).state, event_types(order)) == ("current", ["order.priced"])


def test_redis_hears_of_an_edit_only_after_its_commit_however_late(policy):
    order = make_order()
    pass_quiet_window()
    run_due()
    policy(quiet_ms=20, max_wait_ms=40)
    edited, commit = threading.Event(), threading.Event()

    def slow_edit():
        with transaction.atomic():
            add_line(order)
            edited.set()
            assert commit.wait(60)

    editor = Elsewhere(slow_edit)
    assert edited.wait(60)
    time.sleep((40 + LIVE_GRACE_MS + 50) / 1000)
    sweep_now()
    assert (token(order), run_due()) == (None, [])
    commit.set()
    editor.result()
    wait_until(run_due, timeout=10)
    assert (totals(order).total, totals(order).state) == (2000, "current")


def test_a_rolled_back_edit_schedules_nothing_beside_one_that_commits():
    kept, undone = make_order(), make_order()
    pass_quiet_window()
    run_due()
    with transaction.atomic():
        add_line(kept)
        with transaction.atomic():
            add_line(undone)
            transaction.set_rollback(True)
    assert (token(kept), token(undone)) == ("2", None)
    pass_quiet_window()
    run_due()
    assert (totals(kept).total, totals(undone).total, totals(undone).generation) == (2000, 1000, 1)


def test_death_between_commit_and_redis():
    order = make_order()
    client().flushall()
    sweep_now()
    assert run_due() == [], "The sweeper must not cut the quiet window short."
    pass_quiet_window()
    sweep_now()
    run_due()
    assert_settled_once(order)
    assert counter("swept") == 1


def test_the_sweeper_keeps_the_max_wait_when_redis_keeps_forgetting(policy):
    policy(max_wait_ms=200_000)
    order = make_order()
    for _ in range(3):
        advance(70_000)
        add_line(order)
        client().flushall()
    sweep_now()
    run_due()
    assert_settled_once(order)


def test_death_between_claim_and_publish_or_a_lost_message():
    order = make_order()
    pass_quiet_window()
    lost = claim()
    sweep_now()
    assert (run_due(), leases.expire(1000)) == ([], [])
    assert expire_leases() == [lost]
    run_batch(registered, lost.lease)
    assert_settled_once(order)


def test_death_between_write_and_release():
    order = make_order()
    pass_quiet_window()
    run_rows(registered, registered.backlog.start(claim().lease).keys)
    expire_leases()
    run_due()
    assert_settled_once(order)
    assert counter("computed") == 0

    add_line(order)
    pass_quiet_window()
    run_due()
    assert totals(order).total == 2000


def test_a_message_delivered_twice_runs_once():
    order = make_order()
    pass_quiet_window()
    lease = claim().lease
    with paused_run(run_batch, registered, lease):
        assert run_batch(registered, lease) is None
    assert run_batch(registered, lease) is None
    assert_settled_once(order)
    assert counter("computed") == 1


def test_a_lease_is_renewed_while_the_work_goes_on(policy):
    policy(lease_ms=500)
    make_order()
    pass_quiet_window()
    lease = claim().lease
    with paused_run(run_batch, registered, lease):
        first_expiry = client().zscore(LEASES, lease)
        wait_until(lambda: client().zscore(LEASES, lease) > first_expiry + 500, timeout=10)


def test_a_sweep_never_moves_a_due_time():
    order = make_order()
    before = due_at(order)
    Totals.objects.update(not_before_ms=0)
    sweep_now()
    assert (due_at(order), run_due()) == (before, [])


def test_a_lost_live_edit_goes_before_bulk_rows(policy):
    policy(batch_size=10)
    Order.objects.bulk_create(Order(currency="EUR") for _ in range(600))
    order = make_order()
    client().flushall()
    sweep_now()
    pass_quiet_window()
    sweep_now()
    run_batch(registered, claim().lease)
    assert totals(order).state == "current"


def test_a_sweep_crosses_thousands_of_rows_that_redis_knows(policy):
    policy(batch_size=4)
    keys = [order.pk for order in Order.objects.bulk_create(Order() for _ in range(3000))]
    Totals.objects.update(lane=Lane.LIVE, not_before_ms=0)
    registered.backlog.touch(dict.fromkeys(keys[:-1], 1), 75_000, 500_000)
    sweep_now()
    assert registered.backlog.start(claim().lease).keys == keys[-1:]


def test_an_endless_sweep_starts_over_for_rows_committed_behind_it(policy, monkeypatch):
    policy(batch_size=2)
    first, *_ = Order.objects.bulk_create(Order(currency="EUR") for _ in range(600))
    drain_now()
    sweep_now()
    run_due()
    atomic(totals_job.touch_many)([first.pk], lane=Lane.BULK)
    Totals.objects.filter(pk=first.pk).update(not_before_ms=0)
    monkeypatch.setattr(backlog, "LONGEST_SWEEP_MS", -1)
    sweep_now()
    run_due()
    assert totals(first.pk).state == "current"


def test_the_sweep_reads_only_the_partial_index(database):
    Order.objects.bulk_create(Order(currency="EUR") for _ in range(2000))
    Totals.objects.update(settled_generation=1)
    with CaptureQueriesContext(connection) as queries:
        sweep_now()
    explain = "EXPLAIN QUERY PLAN " if database == "sqlite" else "EXPLAIN "
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
        cursor.execute(explain + queries[0]["sql"])
        assert "orders_totals_stale" in str(cursor.fetchall())


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_edits_commit_without_redis_and_seldom_ask_it(redis_server, monkeypatch, fault):
    asked = []
    run_script = schedule.run_script
    monkeypatch.setattr(schedule, "REST_S", 600)
    monkeypatch.setattr(
        schedule, "run_script", lambda *a, **k: asked.append(a[0]) or run_script(*a, **k)
    )
    getattr(redis_server, fault)()
    order = make_order()
    for _ in range(9):
        add_line(order)
    assert len(asked) == 1

    redis_server.thaw()
    redis_server.start()
    pass_quiet_window()
    sweep_now()
    run_due()
    assert totals(order).total == 10_000

    schedule.breaker.rest_until = 1.0  # long ago
    add_line(order)
    assert (token(order), schedule.breaker.rest_until) == ("11", 0)

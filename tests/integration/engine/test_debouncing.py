"""A burst costs one recalculation, and an edit during a run gets exactly one more."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders import editing
from orders.models import Order
from recalc.schedule import backlog
from recalc.schedule.connection import client
from recalc.worker.execute import run_batch
from tests.support.engine import (
    Elsewhere,
    advance,
    claim,
    counter,
    deadline,
    due_at,
    key,
    pass_quiet_window,
    paused_run,
    registered,
    sweep_now,
    token,
)
from tests.support.orders import add_line, event_types, make_order, run_due, totals


def test_a_burst_is_priced_once_after_its_quiet_window():
    order = make_order()
    for _ in range(5):
        advance(60_000)
        assert run_due() == []
        add_line(order)
    assert token(order) == "6"
    assert client().pttl(key(f"token:{order}")) > 0

    pass_quiet_window()
    run_due()
    assert (totals(order).total, totals(order).state) == (6000, "current")
    assert (counter("touches"), counter("coalesced"), counter("computed")) == (6, 5, 1)


def test_constant_editing_is_priced_at_each_max_wait(policy):
    policy(max_wait_ms=250_000)
    order = make_order()
    settled = []
    for _ in range(15):
        advance(50_000)
        run_due()
        settled.append(totals(order).settled_generation)
        add_line(order)
    assert settled == [0] * 4 + [5] * 5 + [10] * 5 + [15]


def test_an_edit_just_before_the_deadline_does_not_move_it():
    order = make_order()
    advance(490_000)
    before = deadline(order)
    add_line(order)
    assert deadline(order) == due_at(order) == before


def test_a_second_burst_gets_a_fresh_max_wait():
    order = make_order()
    first = deadline(order)
    advance(600_000)
    run_due()
    add_line(order)
    assert deadline(order) >= first
    assert run_due() == []


def test_touches_in_reverse_do_not_lower_the_token():
    registered.backlog.touch({7: 2}, 1000, 5000)
    registered.backlog.touch({7: 1}, 1000, 5000)
    assert token(7) == "2"


def test_keys_and_generations_of_many_digits_stay_exact():
    big = 2**63 - 1
    registered.backlog.touch({big: 10**15 + 1}, 0, 0)
    assert token(big) == str(10**15 + 1)
    assert registered.backlog.start(claim().lease).keys == [big]


def test_a_superseded_order_is_dropped_and_keeps_its_deadline():
    order = make_order()
    pass_quiet_window()
    queued, before = claim(), deadline(order)
    add_line(order)
    assert run_batch(registered, queued.lease)["superseded"] == 1
    assert (counter("computed"), deadline(order)) == (0, before)

    pass_quiet_window()
    run_due()
    assert totals(order).total == 2000


def test_a_slow_broker_cannot_supersede_every_task(policy):
    policy(max_wait_ms=250_000)
    order = make_order()
    for _ in range(4):
        pass_quiet_window()
        queued = claim()
        add_line(order)
        run_batch(registered, queued.lease)
    assert (counter("superseded"), totals(order).state) == (3, "current")


def test_a_missing_token_means_ask_the_database():
    order = make_order()
    client().delete(key(f"token:{order}"))
    pass_quiet_window()
    run_due()
    assert totals(order).state == "current"


def test_the_database_wins_over_a_token_from_before_a_restore():
    order = make_order()
    registered.backlog.touch({order: 99}, 75_000, 500_000)
    add_line(order)
    pass_quiet_window()
    run_due()
    assert (totals(order).settled_generation, totals(order).total) == (2, 2000)


def test_edits_during_a_run_get_exactly_one_more_run():
    order = make_order()
    pass_quiet_window()
    with paused_run(run_batch, registered, claim().lease):
        for _ in range(3):
            add_line(order)
        advance(600_000)
        sweep_now()
        assert claim() is None, "One order is in one batch at a time."
    assert (totals(order).total, totals(order).state) == (1000, "pending")

    assert len(run_due()) == 1
    assert (totals(order).total, totals(order).state) == (4000, "current")
    sweep_now()
    assert (run_due(), counter("computed")) == ([], 2)


def test_recalculate_skips_the_quiet_window_and_an_unchanged_result_makes_no_event():
    order = make_order()
    for _ in range(2):
        editing.recalculate(order, actor="test")
        run_due()
        assert totals(order).state == "current"
    assert event_types(order) == ["order.priced"]


@pytest.mark.parametrize(
    ("others_due_after_s", "wait_s", "size"),
    [
        pytest.param([], 0, 1, id="alone"),
        pytest.param([20, 20, 20], 0, 1, id="too few to wait for"),
        pytest.param([70] * 5, 0, 1, id="too late to wait for"),
        pytest.param([20, 20, 20, 30, 70], 30, 5, id="until the last within reach"),
        pytest.param([20] * 5 + [50], 20, 6, id="until the batch is full"),
    ],
)
def test_a_batch_lingers_only_for_orders_that_follow(policy, others_due_after_s, wait_s, size):
    policy(linger_ms=60_000, batch_size=6)
    for order, after_s in enumerate([0, *others_due_after_s]):
        registered.backlog.touch({order: 1}, after_s * 1000, 100_000)
    if wait_s:
        advance((wait_s - 5) * 1000)
        assert claim() is None
        advance(5000)
    assert claim().size == size


@pytest.fixture
def naps(monkeypatch):
    """With a head start of a minute, the seconds that each worker would have slept."""
    monkeypatch.setattr(backlog, "HEAD_START_MS", 60_000)
    monkeypatch.setattr(backlog, "sleep", (seconds := []).append)
    return seconds


def test_a_batch_is_sent_ahead_and_waits_until_it_is_due(naps):
    first = make_order()
    assert claim() is None
    advance(10_000)
    make_order()
    advance(35_000)

    batch = registered.backlog.start(claim().lease)

    assert batch.keys == [first]
    assert naps == [pytest.approx(30, abs=10)]


def test_an_edit_during_the_head_start_still_supersedes(naps, monkeypatch):
    order = make_order()
    advance(45_000)
    monkeypatch.setattr(backlog, "sleep", lambda _: add_line(order))

    assert run_batch(registered, claim().lease)["superseded"] == 1
    assert totals(order).state == "pending"


def test_a_batch_that_is_due_does_not_wait(naps):
    make_order()
    pass_quiet_window()
    assert run_batch(registered, claim().lease)["settled"] == 1
    assert naps == []


def test_a_step_back_of_the_clock_costs_a_batch_only_its_head_start(naps):
    make_order()
    pass_quiet_window()
    lease = claim().lease
    client().hincrby(f"recalc:lease:{lease}", "starts_at", 3_600_000)
    assert run_batch(registered, lease)["settled"] == 1
    assert naps == [60]


def test_a_batch_is_not_counted_as_held_before_it_is_due(naps):
    make_order()
    advance(45_000)
    assert registered.backlog.claim(0, 0) == pytest.approx(30_000, abs=10_000)
    assert claim()
    assert counter("batches_held") == 0


def test_an_order_deleted_meanwhile_is_skipped():
    before, during, kept = make_order(), make_order(), make_order()
    pass_quiet_window()
    Order.objects.filter(pk=before).delete()
    with paused_run(run_batch, registered, claim().lease) as run:
        Order.objects.filter(pk=during).delete()
    assert (run.result()["settled"], totals(kept).state) == (1, "current")
    assert event_types(before) == event_types(during) == ["order.deleted"]


def test_two_dispatchers_share_ten_thousand_due_orders():
    orders = Order.objects.bulk_create(Order(currency="EUR") for _ in range(10_000))
    registered.backlog.touch(dict.fromkeys((order.pk for order in orders), 1), 0, 0)
    dispatchers = [Elsewhere(run_due), Elsewhere(run_due)]
    sizes = [batch["claimed"] for each in dispatchers for batch in each.result()]
    assert sizes == [500] * 20
    assert (counter("computed"), counter("settled")) == (10_000, 10_000)


def test_statements_and_round_trips_do_not_grow_with_the_batch(monkeypatch):
    calls = []
    execute = type(client()).execute_command
    monkeypatch.setattr(
        type(client()), "execute_command", lambda *a, **k: calls.append(a[1]) or execute(*a, **k)
    )

    def cost(size):
        for _ in range(size):
            make_order()
        pass_quiet_window()
        calls.clear()
        with CaptureQueriesContext(connection) as statements:
            assert run_batch(registered, claim().lease)["settled"] == size
        return len(statements), len(calls)

    cost(1)  # loads the scripts
    assert cost(1) == cost(500) <= (11, 3)

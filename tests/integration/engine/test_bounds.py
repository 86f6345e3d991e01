"""Every queue has a bound, a policy and a counter."""

import pytest
from django.core.management import call_command
from django.core.management.base import SystemCheckError

from config.celery import app
from orders.models import Order, Totals
from orders.totals import providers
from recalc import BacklogFullError
from recalc.engine import touch
from recalc.schedule import chores, leases
from recalc.schedule.chores import Chore
from recalc.schedule.connection import client
from recalc.worker import execute
from recalc.worker.broker import Broker
from recalc.worker.dispatcher import Dispatcher
from recalc.worker.execute import run_batch, run_chore
from tests.support.engine import (
    claim,
    counter,
    drain_now,
    expire_leases,
    key,
    pass_quiet_window,
    registered,
    sweep_now,
    token,
)
from tests.support.faulty import RemoteFaulty
from tests.support.orders import add_line, make_order, run_due, totals


@pytest.fixture
def configure(settings):
    def change(**values):
        for name, value in values.items():
            setattr(settings, name, value)

    return change


def bulk_orders(count):
    Order.objects.bulk_create(Order(currency="EUR") for _ in range(count))
    drain_now()


def test_when_full_the_caller_prices_its_own_order(policy):
    policy(capacity=2)
    waiting, _, extra = make_order(), make_order(), make_order()
    add_line(waiting)
    assert (totals(extra).state, totals(waiting).state) == ("current", "pending")
    assert (client().hlen(key("waiting")), token(extra), token(waiting)) == (2, None, "2")
    assert (counter("overflowed"), counter("caller_ran")) == (1, 1)


@pytest.mark.parametrize("reason", ["remote provider", "no thread", "error"])
def test_overflow_that_the_caller_cannot_run_is_left_to_the_sweeper(policy, monkeypatch, reason):
    policy(capacity=1)
    make_order()
    with monkeypatch.context() as patch:
        if reason == "remote provider":
            patch.setattr(providers, "provider", lambda *_: RemoteFaulty())
        elif reason == "no thread":
            patch.setattr(touch._caller_threads(), "_value", 0)
        else:
            patch.setattr(touch, "run_rows", None)
        extra = make_order()
    assert totals(extra).state == "pending"
    pass_quiet_window()
    sweep_now()
    run_due()
    assert totals(extra).state == "current"


def test_reject_refuses_before_anything_is_saved(policy, redis_server):
    policy(capacity=1, when_full="reject")
    settled = make_order()
    pass_quiet_window()
    run_due()
    waiting = make_order()
    for edit in make_order, lambda: add_line(settled):
        with pytest.raises(BacklogFullError):
            edit()
    assert (Order.objects.count(), totals(settled).generation, counter("refused")) == (2, 1, 2)
    assert add_line(waiting).generation == 2

    redis_server.kill()
    assert add_line(settled).generation == 2


def test_batches_in_flight_follow_the_workers_slots(policy):
    policy(batch_size=1)
    registered.backlog.touch(dict.fromkeys(range(1, 9), 1), 0, 0)
    leases.heartbeat("gone", 16, 0)
    leases.heartbeat("one", 1, 60_000)
    slots = leases.heartbeat("two", 2, 60_000)
    claims = [claim(slots) for _ in range(4)]
    assert [bool(each) for each in claims] == [True, True, True, False]
    run_batch(registered, claims[0].lease)
    assert claim(slots)


def test_the_broker_never_passes_its_limit_even_as_leases_expire(policy, configure):
    configure(RECALC_BROKER_LIMIT=20)
    policy(batch_size=1)
    registered.backlog.touch(dict.fromkeys(range(1, 99), 1), 0, 0)
    broker = Broker(app)
    for _ in range(3):
        dispatcher = Dispatcher(Broker(app), "worker", lambda: 1000)
        for _ in range(30):
            dispatcher.tick()
        assert broker.length() == 20
        client().zadd("recalc:leases", dict.fromkeys(client().zrange("recalc:leases", 0, -1), 0))


def test_bulk_work_stays_in_the_database_and_leaves_a_slot_free(policy):
    policy(batch_size=10)
    bulk_orders(600)
    assert client().keys(key("*")) == []
    sweep_now()
    assert client().zcard(key("ready")) == 160
    assert [bool(claim(slots=4)) for _ in range(4)] == [True, True, True, False]
    registered.backlog.touch({999: 1}, 0, 0)
    assert claim(slots=4).kind == "live"


def test_the_pieces_of_a_crashed_batch_leave_a_slot_free_too(policy):
    registered.backlog.touch(dict.fromkeys(range(10), 1), 0, 0)
    registered.backlog.start(claim().lease)
    expire_leases()
    assert [bool(claim(slots=4)) for _ in range(4)] == [True, True, True, False]
    registered.backlog.touch({999: 1}, 0, 0)
    assert claim(slots=4).kind == "live"


def test_bulk_work_is_refilled_at_half_and_runs_each_order_once(policy):
    policy(batch_size=10)
    bulk_orders(600)
    sweep = Chore(registered.backlog.sweep_chore, sweep_now, every_ms=600_000, urgent=True)
    # One pass of the sweeper's timer; all later refills must be asked for.
    while (chore := chores.claim([sweep], 4, 60_000)) != -1 or (batch := claim()):
        run_chore(sweep, chore[0]) if chore != -1 else run_batch(registered, batch.lease)
    assert (Totals.objects.pending().count(), counter("computed"), counter("batches")) == (
        0,
        600,
        60,
    )


@pytest.mark.parametrize(
    ("slots", "follow_on_s", "settled"), [(4, 600, 600), (4, 0, 100), (0, 600, 100)]
)
def test_a_task_takes_more_bulk_work_while_it_has_time_and_a_slot(
    policy, monkeypatch, slots, follow_on_s, settled
):
    policy(batch_size=100)
    monkeypatch.setattr(execute, "FOLLOW_ON_S", follow_on_s)
    leases.heartbeat("worker", slots, 600_000)
    bulk_orders(600)
    sweep_now()
    assert execute.run_batches(registered, claim().lease)["settled"] == settled
    assert Totals.objects.pending().count() == 600 - settled


def test_bulk_work_keeps_a_share_behind_a_flood_of_live_edits(policy):
    policy(batch_size=10)
    bulk_orders(600)
    registered.backlog.touch(dict.fromkeys(range(10_000, 10_200), 1), 0, 0)
    sweep_now()
    kinds = [run_batch(registered, claim(slots=4).lease)["kind"] for _ in range(12)]
    assert kinds == ["live", "live", "live", "swept"] * 3


def test_a_chore_runs_at_its_interval_or_when_woken_and_never_twice_at_once():
    steps = []
    chore = Chore("tidy", lambda: steps.append(1), every_ms=600_000)
    lease, _ = chores.claim([chore], 4, 60_000)
    chores.wake("tidy")
    assert chores.claim([chore], 4, 60_000) == 0
    for _ in range(2):
        run_chore(chore, lease)
    assert steps == [1]

    chores.claim([chore], 4, 60_000)
    assert chores.claim([chore], 4, 60_000) == -1
    chores.wake("tidy")
    expire_leases()
    assert chores.claim([chore], 4, 60_000)[1] == "tidy"


def test_a_busy_chore_leaves_a_slot_free_and_yields_more_to_waiting_edits():
    chore = Chore("scan", lambda: True, every_ms=600_000, parallel=9)
    running = [chores.claim([chore], 4, 60_000)]
    for _ in range(5):
        run_chore(chore, running.pop()[0])
        while isinstance(step := chores.claim([chore], 4, 60_000), tuple):
            running.append(step)
    assert len(running) == 3

    registered.backlog.touch({1: 1}, 0, 0)
    assert claim(slots=3) is None
    assert client().persist("recalc:live-waits")
    run_chore(chore, running[0][0])
    assert chores.claim([chore], 4, 60_000) == 0


def test_a_failing_chore_is_logged_and_frees_its_slot(caplog):
    chore = Chore("broken", lambda: 1 / 0, every_ms=0)
    run_chore(chore, chores.claim([chore], 1, 60_000)[0])
    assert "ZeroDivisionError" in caplog.text
    assert chores.claim([chore], 1, 60_000)[1] == "broken"


def test_the_ring_of_recent_batches_drops_the_oldest():
    for number in range(1, 121):
        registered.backlog.touch({number: 1}, 0, 0)
        run_due()
    assert client().llen(key("recent")) == 100
    assert client().keys(key("token:*")) == client().keys("recalc:lease*") == []


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"RECALC_QUIET_MS": "6000"}, r"RECALC_QUIET_MS \(6000\) is more than RECALC_MAX_WAIT_MS"),
        ({"RECALC_QUIET_MS": "1s"}, "RECALC_QUIET_MS: Input should be a valid integer"),
        ({"RECALC_CAPACITY": "0"}, "RECALC_CAPACITY: Input should be greater than 0"),
        ({"RECALC_BATCH_SIZE": "5000"}, "RECALC_BATCH_SIZE: .* less than or equal to 2000"),
        ({"RECALC_WHEN_FULL": "drop"}, "RECALC_WHEN_FULL: .* 'caller_runs' or 'reject'"),
        ({"RECALC_LEASE_MS": "10"}, "RECALC_LEASE_MS: .* greater than or equal to 500"),
        ({"RECALC_QUITE_MS": "10"}, "Did you mean RECALC_QUIET_MS"),
        ({"RECALC_REDIS_URL": ""}, "RECALC_REDIS_URL is not set"),
    ],
)
def test_settings_that_cannot_work_stop_start_up(configure, values, message):
    configure(**values)
    with pytest.raises(SystemCheckError, match=message) as raised:
        call_command("check", tags=["recalc"])
    assert "HINT" in str(raised.value)

"""Redis may lose any of its keys, and its clock may step. The workers' own rounds put it right."""

import random
import re
from importlib.resources import files
from itertools import combinations

import pytest
from django.db.models import F

from orders.models import Order, Totals
from recalc.schedule import chores, connection, leases, rings
from recalc.schedule.chores import Chore
from recalc.schedule.connection import client
from recalc.schedule.gate import Gate
from recalc.worker import tasks
from recalc.worker.execute import run_batch
from tests.support.engine import (
    LEASES,
    claim,
    counter,
    drain_now,
    expire_leases,
    key,
    pass_quiet_window,
    registered,
    sweep_now,
)
from tests.support.orders import add_line, make_order, run_due, totals

HOUR_MS = 3_600_000
SILENCE_MS = 5000
PRELUDE = (files("recalc.schedule") / "lua/prelude.lua").read_text()
KEYS = [
    *re.findall(r"^local [A-Z_]+ = '(recalc:.+?)'", PRELUDE, re.MULTILINE),
    *(f"{name}*" for name in re.findall(r"return '(recalc:.+?)'", PRELUDE)),
    # The last is a channel, not a key.
    *(key(f"{name}*") for name in re.findall(r"= prefix \.\. '(.+?)'", PRELUDE)[:-1]),
]
LINKED = [
    LEASES,
    "recalc:lease:*",
    *(key(f"{name}*") for name in ("waiting", "due", "held", "leased", "pieces", "batches")),
]
CHORE = Chore("tidy", lambda: None, every_ms=60_000)


class Clock:
    """Redis's clock, as the scripts and the keys' TTLs see it."""

    def __init__(self, monkeypatch):
        self.offset_ms = 0
        original = connection._script

        def shifted(name, timeout_s):
            source = original(name, timeout_s).script
            moved = source.replace("local now = ", f"local now = {self.offset_ms} + ")
            assert moved != source
            return client().register_script(moved)

        monkeypatch.setattr(connection, "_script", shifted)

    def step(self, ms):
        self.offset_ms += ms
        for name in client().keys("*"):
            if (left := client().pttl(name)) > 0:
                client().pexpire(name, left - ms)

    def wait(self, ms):
        """Time passes for the database too."""
        self.step(ms)
        Totals.objects.pending().update(not_before_ms=F("not_before_ms") - ms)


@pytest.fixture
def clock(monkeypatch, policy):
    policy(batch_size=2)
    return Clock(monkeypatch)


def fill_every_key(clock):
    """Leave orders at every stage. Returns what the workers that live on will still do."""
    backlog = registered.backlog
    leases.heartbeat("dead", 7, SILENCE_MS)
    make_order()
    clock.wait(76_000)
    run_due()
    orders = [make_order() for _ in range(11)]
    Order.objects.bulk_create(Order(currency="EUR") for _ in range(501))
    drain_now()
    Order.objects.filter(pk__gt=orders[-1] + 5).delete()
    clock.wait(76_000)
    crashed = claim()
    backlog.start(crashed.lease)
    running, queued, _lost = claim(), claim(), claim()
    batch = backlog.start(running.lease)
    for order in orders[::2]:
        add_line(order)
    sweep_now()
    backlog.start(claim().lease)
    chores.claim([CHORE], 100, backlog.policy.lease_ms)
    client().zadd(LEASES, {crashed.lease: 0})
    leases.expire(backlog.policy.lease_ms)
    client().hset(key("cursor:1"), mapping={"after": "0 0", "began": 0})
    clock.wait(76_000)
    assert claim(slots=1) is None
    client().persist("recalc:live-waits")
    rings.sample("totals")
    Gate("tax", 10).failed("down", 1000, 1)
    add_line(orders[1])

    def carry_on():
        run_batch(registered, queued.lease)
        backlog.release(running.lease, batch.keys, {}, {})

    return carry_on


def assert_all_recovers(clock):
    """Within two lease terms, which are far less than the hour by which the clock steps."""
    lease_ms = registered.policy.lease_ms
    for _ in range(3):
        slots = leases.heartbeat("alive", 4, SILENCE_MS)
        for resent in leases.expire(lease_ms):
            run_batch(registered, resent.lease)
        sweep_now()
        run_due()
        clock.wait(lease_ms)
    assert {row.state for row in Totals.objects.all()} == {"current"}
    assert slots == 4
    linked = [name for name in (*LINKED, "recalc:background") if name != "recalc:lease:*"]
    assert [name for pattern in linked for name in client().keys(pattern)] == []
    assert chores.claim([CHORE], 4, lease_ms)[1] == CHORE.name


def lose(patterns):
    for pattern in patterns:
        for name in client().keys(pattern):
            client().delete(name)


def test_a_whole_schedule_is_never_rebuilt(clock):
    carry_on = fill_every_key(clock)
    assert len(KEYS) > 20
    assert [pattern for pattern in KEYS if not client().keys(pattern)] == []
    sweep_now()
    carry_on()
    assert_all_recovers(clock)
    assert counter("rebuilt") == 0


@pytest.mark.parametrize("pattern", KEYS)
def test_any_one_key_may_be_lost(clock, pattern):
    carry_on = fill_every_key(clock)
    lose([pattern])
    carry_on()
    assert_all_recovers(clock)


@pytest.mark.parametrize("seed", range(12))
def test_any_keys_may_be_lost_again_and_again(clock, seed):
    chance = random.Random(seed)
    carry_on = fill_every_key(clock)
    lose(chance.choice(list(combinations(LINKED, 2))))
    for act in claim, carry_on, lambda: add_line(Order.objects.first().pk):
        act()
        lose(name for name in sorted(client().keys()) if chance.random() < seed / 20)
    assert_all_recovers(clock)


def test_a_rebuild_is_logged_and_counted_and_keeps_the_quiet_window(caplog):
    order = make_order()
    lose([key("due")])
    sweep_now()
    assert (run_due(), counter("rebuilt")) == ([], 1)
    assert "Redis lost part of the schedule of totals" in caplog.text
    pass_quiet_window()
    sweep_now()
    run_due()
    assert totals(order).state == "current"


@pytest.mark.parametrize("step_ms", [-10 * HOUR_MS, 10 * HOUR_MS])
def test_the_clock_may_step(clock, step_ms):
    carry_on = fill_every_key(clock)
    clock.step(step_ms)
    carry_on()
    assert_all_recovers(clock)
    rings.sample("totals")
    now_ms, points, _ = rings.read_rings("totals", 1)
    assert 0 <= now_ms - points[-1].at_ms < 60_000


def test_a_step_back_lengthens_no_pause_and_no_turn(clock):
    gate = Gate("tax", 1000)
    assert gate.enter() == ""
    gate.failed("down", 30_000, 1)
    clock.step(-HOUR_MS)
    assert gate.enter() == "down"
    clock.step(31_000)
    assert gate.enter() == ""


def test_a_step_back_does_not_keep_bulk_work_to_one_slot(clock):
    Order.objects.bulk_create(Order(currency="EUR") for _ in range(501))
    drain_now()
    sweep_now()
    client().set("recalc:live-waits", 1, px=HOUR_MS)
    assert [claim().kind, claim().kind] == ["swept", "swept"]


def test_a_removed_job_or_chore_gives_up_its_slot(monkeypatch, caplog):
    order = make_order()
    pass_quiet_window()
    batch = claim()
    lease, name = chores.claim([CHORE], 4, HOUR_MS)
    with monkeypatch.context() as removed:
        removed.setattr(tasks, "jobs", {})
        tasks.batch(batch.job, batch.lease)
        tasks.chore(name, lease)
    assert (client().zcard(LEASES), expire_leases()) == (0, [])
    assert "no job 'totals'" in caplog.text

    # In a rolling upgrade, another worker does know the job.
    sweep_now()
    run_due()
    assert (totals(order).state, counter("rebuilt")) == ("current", 0)

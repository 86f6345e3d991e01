"""Any interleaving of edits, faults and workers leaves right totals, on real Redis and SQL."""

from decimal import ROUND_HALF_UP, Decimal
from functools import partial

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from orders import editing
from orders.models import Event, Order, Totals
from recalc.engine.compute import compute
from recalc.engine.report import Report
from recalc.engine.write import write
from recalc.schedule.connection import client
from recalc.worker.execute import run_batch
from tests.support import engine
from tests.support.engine import registered
from tests.support.orders import add_line, line, make_order, run_due
from tests.support.sharing import queued

ORDERS = 4
CAPACITY = 3
an_order = st.integers(0, ORDERS - 1)
a_price = st.decimals("-50", "500", places=3)
FAULTS = {"": {}, "outdated": {"if_generation": [0]}, "no such line": {"remove": [2**40]}}
some_edits = st.lists(
    st.tuples(an_order, a_price, st.sampled_from(["", "", *FAULTS])), min_size=2, max_size=4
)


def total_of(prices):
    """Priced from scratch, without the product's pricing: each line, then 19% on the sum."""
    cents = [(price * 100).quantize(1, ROUND_HALF_UP) for price in prices]
    return int(sum(cents) + (sum(cents) * Decimal("0.19")).quantize(1, ROUND_HALF_UP))


class Engine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        Order.objects.all().delete()
        Event.objects.all().delete()
        client().flushall()
        self.ids = [make_order(line("1", tax_rate=19)) for _ in range(ORDERS)]
        if len(str(self.ids[0])) < len(str(self.ids[-1])):
            # Redis breaks ties by the ids' text, and a replay needs them broken in the same way.
            self.__init__()
            return
        # An order's generation N has the first N of its prices.
        self.prices = {order: [Decimal(1)] for order in self.ids}
        self.settled = dict.fromkeys(self.ids, 0)
        self.late_touches = []
        self.messages = []
        self.runs = []

    @rule(index=an_order, price=a_price, touch=st.sampled_from(["sent", "sent", "late", "lost"]))
    def edit(self, index, price, touch):
        order = self.ids[index]
        with transaction.atomic():
            add_line(order, price, tax_rate=19)
            hooks = transaction.get_connection().run_on_commit
            if touch != "sent":
                _, send, _ = hooks.pop()
                self.late_touches += [send] if touch == "late" else []
        self.prices[order].append(price)

    @rule(edits=some_edits, shared=st.booleans())
    def edit_several(self, edits, shared):
        """In one list, or as concurrent requests that share a commit. Some are to be refused."""
        changes = [
            editing.Update(self.ids[index], add=[line(price, tax_rate=19)], **FAULTS[fault])
            for index, price, fault in edits
        ]
        if shared:
            calls = (partial(editing.submit, editing.Submission([one], "test")) for one in changes)
            results = [thread.result()[0] for thread in queued(*calls)]
        else:
            results = editing.submit(editing.Submission(changes, "test"))
        for (index, price, fault), result in zip(edits, results, strict=True):
            prices = self.prices[self.ids[index]]
            assert isinstance(result, Exception) == bool(fault)
            if not fault:
                prices.append(price)
                assert result.generation == len(prices)

    @rule(index=an_order)
    def roll_back(self, index):
        with transaction.atomic():
            add_line(self.ids[index], "1000")
            transaction.set_rollback(True)

    @precondition(lambda self: self.late_touches)
    @rule()
    def deliver_the_newest_late_touch(self):
        self.late_touches.pop()()

    @rule(ms=st.sampled_from([0, 76_000, 501_000]), sweep=st.booleans())
    def wait_and_claim(self, ms, sweep):
        engine.advance(ms)
        if sweep:
            engine.sweep_now()
        if claim := engine.claim():
            self.messages.append(claim.lease)

    @precondition(lambda self: self.messages)
    @rule(data=st.data(), fate=st.sampled_from(["run", "stall", "stall", "lose"]))
    def deliver(self, data, fate):
        lease = data.draw(st.sampled_from(range(len(self.messages))).map(self.messages.pop))
        if data.draw(st.booleans(), label="duplicated"):
            self.messages.append(lease)
        if fate == "run":
            run_batch(registered, lease)
        elif fate == "stall" and (batch := registered.backlog.start(lease)):
            self.runs.append((lease, batch.keys, list(compute(registered, batch.keys, Report()))))

    @precondition(lambda self: self.runs)
    @rule(data=st.data(), dies=st.sampled_from(["never", "never", "before write", "after write"]))
    def resume(self, data, dies):
        lease, keys, computed = self.runs.pop(data.draw(st.integers(0, len(self.runs) - 1)))
        for outcomes in computed if dies != "before write" else ():
            write(registered, outcomes, Report())
        if dies == "never":
            registered.backlog.release(lease, keys, {}, {})

    @rule()
    def expire(self):
        self.messages += [claim.lease for claim in engine.expire_leases()]

    @rule()
    def wipe_redis(self):
        client().flushall()

    @invariant()
    def totals_are_those_of_their_generation_and_never_go_back(self):
        for row in Totals.objects.all():
            prices = self.prices[row.pk]
            assert row.generation == len(prices)
            assert row.settled_generation >= self.settled[row.pk]
            self.settled[row.pk] = row.settled_generation
            expected = total_of(prices[: row.settled_generation]) if self.settled[row.pk] else None
            assert row.total == expected

    @invariant()
    def an_order_is_in_one_place_in_redis(self):
        redis = client()
        due, ready = (set(redis.zrange(engine.key(name), 0, -1)) for name in ("due", "ready"))
        waiting, held, leased = (
            set(redis.hkeys(engine.key(name))) for name in ("waiting", "held", "leased")
        )
        assert len(due | ready | leased) == len(due) + len(ready) + len(leased)
        assert held <= leased
        assert due | held <= waiting <= due | leased

    @invariant()
    def a_schedule_that_lost_no_single_key_is_not_rebuilt(self):
        assert not registered.backlog.rebuild()

    def teardown(self):
        """With the faults over, and no help but the workers' own, everything ends current."""
        for claim in engine.expire_leases():
            run_batch(registered, claim.lease)
        engine.advance(501_000)
        run_due()
        engine.sweep_now()
        run_due()
        self.totals_are_those_of_their_generation_and_never_go_back()
        assert self.settled == {order: len(prices) for order, prices in self.prices.items()}
        assert client().keys("recalc:lease*") == client().keys(engine.key("waiting")) == []
        for order, prices in self.prices.items():
            told = list(Event.objects.filter(order_id=order).order_by("id"))
            assert told[-1].total == total_of(prices)
            assert len({event.generation for event in told}) == len(told)


def test_totals_stay_right_and_end_current(policy):
    policy(batch_size=2, capacity=CAPACITY)
    run_state_machine_as_test(Engine, settings=settings(max_examples=60, stateful_step_count=40))

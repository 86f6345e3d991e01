"""One bad order hurts no other."""

import threading

import pytest
from django.db import OperationalError

from orders import editing
from orders.models import TaxRate
from orders.totals import providers
from orders.totals.job import totals_job
from recalc.clock import now_ms
from recalc.engine import flush
from recalc.engine.run import run_rows
from recalc.worker.execute import run_batch
from tests.support.engine import (
    advance,
    claim,
    counter,
    expire_leases,
    pass_quiet_window,
    paused_run,
    registered,
    sweep_now,
)
from tests.support.faulty import RemoteFaulty, TableProvider
from tests.support.orders import add_line, event_types, line, make_order, run_due, totals


class WorkerDied(BaseException):
    """No handler catches it, so it leaves the lease behind as a kill does."""


def fix(order):
    editing.edit_order(order, {"postal_code": ""}, actor="test")


def run_everything():
    advance(600_000)
    sweep_now()
    return run_due()


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "ZeroDivisionError"), ("unstorable", "could not be stored")]
)
def test_one_bad_order_in_a_hundred_is_parked_and_a_retry_revives_it(monkeypatch, fault, cause):
    orders = [make_order(postal_code=fault if index == 41 else "") for index in range(100)]
    [batch] = run_everything()
    bad = orders[41]
    assert (batch["settled"], batch["parked"], totals(bad).state) == (99, 1, "failed")
    assert cause in totals(bad).error
    assert run_everything() == [], "A failed order is not swept."

    monkeypatch.setattr(providers, "provider", lambda *_: TableProvider())
    assert flush.retry(registered) == 1
    run_due()
    assert (totals(bad).total, totals(bad).error) == (1000, "")
    assert event_types(bad) == ["order.failed", "order.priced"]


def test_an_order_that_cannot_be_loaded_is_parked_alone(monkeypatch):
    orders = [make_order() for _ in range(7)]
    load = totals_job.load

    def load_unless_bad(keys):
        if orders[2] in keys:
            raise ValueError("unreadable \0 \ud800")
        return {key: data for key, data in load(keys).items() if key != orders[5]}

    monkeypatch.setattr(totals_job, "load", load_unless_bad)
    run_everything()
    failed = {order: totals(order).error for order in orders if totals(order).state != "current"}
    assert failed == {
        orders[2]: "ValueError: unreadable  ?",
        orders[5]: "TotalsJob.load() left out this key.",
    }


def test_a_passing_failure_backs_off_with_jitter_and_is_never_parked(policy):
    policy(retry_base_ms=100_000, retry_max_ms=400_000)
    orders = [make_order(postal_code="unavailable") for _ in range(10)]
    for ceiling in 100_000, 200_000, 400_000, 400_000:
        before = now_ms()
        run_everything()
        retries = [totals(order).not_before_ms for order in orders]
        assert before + ceiling // 2 <= min(retries) < max(retries) - 1000 <= now_ms() + ceiling
        sweep_now()
        assert run_due() == []
    row = totals(orders[0])
    assert (row.state, row.total, row.error) == ("pending", None, "The tax service is down.")
    assert (counter("retried"), event_types(orders[0])) == (40, [])


@pytest.mark.parametrize("fault", ["unavailable", "raise"])
def test_a_failure_gives_way_to_a_newer_edit_and_others_go_on(fault):
    failing, other = make_order(postal_code=fault), make_order()
    pass_quiet_window()
    with paused_run(run_batch, registered, claim().lease):
        fix(failing)
    assert (totals(failing).error, totals(other).state) == ("", "current")
    assert len(run_everything()) == 1
    assert (totals(failing).state, event_types(failing)) == ("current", ["order.priced"])


def test_an_old_result_does_not_clear_a_newer_failure():
    order = make_order()
    with paused_run(run_rows, registered, [order]):
        add_line(order, tax_rate=None)
        run_rows(registered, [order])
    assert (totals(order).state, totals(order).error_code) == ("failed", "missing_tax_rate")


def test_the_same_failure_again_is_no_news_but_a_revival_is():
    order = make_order(line(tax_rate=None))
    TaxRate.objects.create(rate=0)
    run_everything()
    TaxRate.objects.all().delete()
    for _ in range(2):
        editing.recalculate(order, actor="test")
        run_due()
    TaxRate.objects.create(rate=0)
    editing.recalculate(order, actor="test")
    run_due()
    assert event_types(order) == ["order.priced", "order.failed", "order.priced"]


def test_a_crashed_batch_is_split_until_only_its_cause_is_parked(monkeypatch):
    orders = [make_order(postal_code="die" if index == 33 else "") for index in range(60)]
    compute = totals_job.compute

    def die(data):
        if data[0].postal_code == "die":
            raise WorkerDied
        return compute(data)

    monkeypatch.setattr(totals_job, "compute", die)
    pass_quiet_window()
    crashes = []
    while (batch := claim()) or (expire_leases(), batch := claim())[1]:
        try:
            run_batch(registered, batch.lease)
        except WorkerDied:
            crashes.append(batch.size)
            assert len(crashes) < 10, "The order is never parked."
    assert crashes == [60, 3, 1, 1]
    assert [order for order in orders if totals(order).state != "current"] == [orders[33]]
    assert totals(orders[33]).error_code == "crashed"

    fix(orders[33])
    run_everything()
    assert totals(orders[33]).state == "current"


def test_an_order_that_was_only_near_crashes_is_never_parked():
    order = make_order()
    for _ in range(4):
        add_line(order)
        pass_quiet_window()
        registered.backlog.start(claim().lease)
        expire_leases()
        run_due()
        assert totals(order).state == "current"


def test_a_remote_call_has_a_deadline_and_the_rest_of_its_batch_settles(policy, monkeypatch):
    release = threading.Event()

    class Hanging(RemoteFaulty):
        def price(self, order, rates):
            if order.postal_code == "slow":
                release.wait(60)
            return super().price(order, rates)

    monkeypatch.setattr(providers, "provider", lambda *_: Hanging())
    policy(timeout_ms=2000)
    hung, bad, good = (make_order(postal_code=code) for code in ("slow", "raise", ""))
    run_everything()
    release.set()
    assert [totals(order).state for order in (hung, bad, good)] == ["pending", "failed", "current"]
    assert totals(hung).error == "No answer within 1.2 seconds."


@pytest.mark.parametrize("step", ["load", "on_change"])
def test_a_database_outage_parks_nothing(monkeypatch, step):
    def down(*_):
        raise OperationalError("server closed the connection")

    order = make_order()
    with monkeypatch.context() as patch:
        patch.setattr(totals_job, step, down)
        run_everything()
    assert (counter("aborted"), totals(order).state, totals(order).total) == (1, "pending", None)
    run_everything()
    assert event_types(order) == ["order.priced"]

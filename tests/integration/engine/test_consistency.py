"""Totals never go backwards, are never torn, and never change once frozen."""

import random
import threading

import pytest
from django.db import connection, transaction
from django.db.transaction import atomic

from orders import editing
from orders.editing import lifecycle
from orders.editing.commit import commit as save
from orders.models import Line, TaxRate, Totals
from orders.totals import loading
from orders.totals.job import totals_job
from recalc.engine.run import run_rows
from recalc.testing import settle
from recalc.worker.execute import run_batch
from tests.support.engine import (
    Elsewhere,
    claim,
    counter,
    expire_leases,
    pass_quiet_window,
    paused_run,
    registered,
    sweep_now,
)
from tests.support.orders import add_line, event_types, line, make_order, run_due, totals, typed
from tests.support.waiting import wait_until


def test_a_stalled_run_is_refused_once_a_later_generation_has_settled():
    order = make_order()
    pass_quiet_window()
    with paused_run(run_batch, registered, claim().lease):
        add_line(order)
        expire_leases()
        run_due()
        assert totals(order).total == 2000
    assert (totals(order).total, totals(order).settled_generation) == (2000, 2)
    assert (counter("fenced"), event_types(order)) == (1, ["order.priced"])


def test_an_expired_run_cannot_release_its_successors_rows():
    order = make_order()
    pass_quiet_window()
    with paused_run(run_batch, registered, claim().lease):
        expire_leases()
        registered.backlog.start(claim().lease)
    editing.recalculate(order, actor="test")
    assert claim() is None


def test_the_order_its_lines_and_the_rates_are_read_in_one_snapshot(monkeypatch):
    TaxRate.objects.create(rate=10)
    order = make_order(line(tax_rate=None))
    read_lines = loading._lines

    def edit_everything():
        editing.edit_order(order, {"discount_percent": 5}, add=[line()], actor="test")
        TaxRate.objects.update(rate=20)

    def read_lines_after_an_edit(**parameters):
        Elsewhere(edit_everything).result()
        return read_lines(**parameters)

    monkeypatch.setattr(loading, "_lines", read_lines_after_an_edit)
    run_rows(registered, [order])
    row = totals(order)
    assert (row.settled_generation, row.total, row.state) == (1, 1100, "pending")


def test_computing_holds_no_transaction(monkeypatch, database):
    open_transactions = []
    compute = totals_job.compute

    def spy(data):
        driver = connection.connection
        is_open = driver.in_transaction if database == "sqlite" else driver.info.transaction_status
        open_transactions.append(bool(is_open))
        return compute(data)

    monkeypatch.setattr(totals_job, "compute", spy)
    run_rows(registered, [make_order()])
    assert open_transactions == [False]


def test_a_batch_over_the_cap_on_lines_is_loaded_in_rounds(monkeypatch):
    monkeypatch.setattr(loading, "MAX_LINES_AT_ONCE", 5)
    sizes = [2, 2, 2, 9, 5, 1]
    orders = [make_order(*[line()] * size) for size in sizes]
    assert list(loading.load_orders(orders)) == orders[:2]
    run_rows(registered, orders)
    assert [totals(order).total for order in orders] == [size * 1000 for size in sizes]


def test_a_late_batch_touch_or_sweep_leaves_a_confirmed_order_alone():
    TaxRate.objects.create(rate=10)
    order = make_order(line(tax_rate=None))
    pass_quiet_window()
    with paused_run(run_batch, registered, claim().lease):
        add_line(order)
        lifecycle.confirm(order, actor="test")
    TaxRate.objects.update(rate=20)
    assert atomic(totals_job.touch_many)([order], skip_frozen=True) == {}
    pass_quiet_window()
    sweep_now()
    run_due()
    assert (totals(order).total, event_types(order)) == (2100, ["order.confirmed"])


def test_confirm_prices_again_when_an_edit_lands_while_it_prices():
    order = make_order()
    with paused_run(lambda: lifecycle.confirm(order, actor="test")):
        add_line(order)
    assert (totals(order).total, totals(order).frozen) == (2000, True)


@pytest.fixture
def open_edit(row_locks):
    """Hold an edit's transaction open. Returns the function that commits it."""
    commit = threading.Event()

    def begin(order):
        edited = threading.Event()

        def edit():
            with transaction.atomic():
                add_line(order)
                edited.set()
                assert commit.wait(60)

        editor = Elsewhere(edit)
        assert edited.wait(60)
        return lambda: (commit.set(), editor.result())

    yield begin
    commit.set()


def test_one_open_edit_does_not_stall_its_batch(open_edit):
    busy, *others = (make_order() for _ in range(4))
    commit = open_edit(busy)
    report = run_rows(registered, [busy, *others])
    assert (report.counts["settled"], report.counts["deferred"]) == (3, 1)
    commit()
    settle()
    assert totals(busy).total == 2000


def test_a_locked_row_is_written_alone_once_it_is_free(open_edit, monkeypatch):
    monkeypatch.setattr("recalc.engine.write.LOCK_TIMEOUT_MS", 30_000)
    busy, free = make_order(), make_order()
    commit = open_edit(busy)
    run = Elsewhere(run_rows, registered, [busy, free])
    wait_until(lambda: totals(free).state == "current")
    commit()
    assert run.result().counts["settled"] == 2
    assert (totals(busy).settled_generation, totals(busy).state) == (1, "pending")


def test_a_list_of_edits_holds_no_later_order_while_it_waits_for_the_first(open_edit):
    first, *later = orders = [make_order() for _ in range(12)]
    commit = open_edit(first)
    changes = [editing.Update(order, add=[line()]) for order in reversed(orders)]
    writer = Elsewhere(save, [editing.Submission(changes, "test")])
    with connection.cursor() as cursor:
        wait_until(lambda: cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
    with transaction.atomic():
        free = Totals.objects.select_for_update(skip_locked=True).order_by("pk")
        assert [row.pk for row in free] == later
    commit()
    writer.result()


def test_writers_of_many_orders_and_batches_do_not_deadlock(row_locks):
    orders = [make_order() for _ in range(12)]
    line_ids = dict(Line.objects.values_list("order", "pk"))

    def through_the_orm(chosen, quantity):
        # Two bare UPDATEs can deadlock by themselves, as each takes its rows in any order.
        with transaction.atomic():
            lines = Line.objects.filter(order__in=chosen)
            list(lines.select_for_update().order_by("pk"))
            lines.update(quantity=quantity)

    def as_a_list_of_edits(chosen, quantity):
        changes = [
            editing.Update(order, update=[typed({"id": line_ids[order], "quantity": quantity})])
            for order in chosen
        ]
        save([editing.Submission(changes, "test")])  # `submit` would hide a deadlock by retrying

    def write(seed):
        chance = random.Random(seed)
        for _ in range(25):
            writer = chance.choice([through_the_orm, as_a_list_of_edits])
            writer(chance.sample(orders, 6), chance.randint(1, 9))
            run_rows(registered, chance.sample(orders, 8))

    for writer in [Elsewhere(write, seed) for seed in range(4)]:
        writer.result()
    settle()
    for order in orders:
        assert totals(order).total == Line.objects.get(order=order).quantity * 1000

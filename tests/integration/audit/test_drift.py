"""What an audit finds, repairs and leaves alone."""

import pytest

from orders.editing import lifecycle
from orders.models import Order, TaxRate, Totals
from recalc.audit import partitions, runs
from recalc.testing import settle
from tests.support.audits import audit, counts, finish, found, raw, tamper
from tests.support.engine import drain_now, registered
from tests.support.orders import add_line, event_types, line, make_order, totals

pytestmark = pytest.mark.django_db(transaction=True)


def test_an_empty_table_is_audited():
    assert counts(audit()) == (0, 0, 0, 0)


def test_drift_is_reported_and_nothing_is_changed(orders):
    tamper(orders[0], orders[9])
    raw("UPDATE orders_totals SET tax_by_rate = '[]' WHERE order_id = %s", orders[3])
    before = list(Totals.objects.order_by("pk").values())
    run = audit()
    assert counts(run) == (10, 3, 0, 0)
    assert found(run) == dict.fromkeys([orders[0], orders[3], orders[9]], "differs")
    assert "total: stored 1000, computed 1200" in run.findings.get(key=orders[0]).detail
    assert list(Totals.objects.order_by("pk").values()) == before
    assert min(run.load_ms, run.compute_ms, run.write_ms) > 0


def test_a_repair_makes_one_event_and_a_clean_row_none(orders):
    tamper(orders[4])
    assert counts(audit(repair=True)) == (10, 1, 1, 0)
    assert counts(audit(repair=True)) == (9, 0, 0, 1)
    settle()
    assert counts(audit(repair=True)) == (10, 0, 0, 0)
    assert totals(orders[4]).total == 1200
    assert [len(event_types(order)) for order in orders] == [1, 1, 1, 1, 2, 1, 1, 1, 1, 1]


def test_pending_and_confirmed_orders_are_left_alone(orders):
    add_line(orders[0])
    lifecycle.confirm(orders[1], actor="test")
    raw("UPDATE orders_order SET status = 'confirmed' WHERE id = %s", orders[2])
    tamper(*orders[:3])
    assert counts(audit(repair=True)) == (7, 0, 0, 3)
    settle()
    assert [totals(order).total for order in orders[1:3]] == [1000, 1000]


def test_rows_that_fail_compute_or_lack_totals_are_drift(orders):
    parked, fixed = (make_order(line(tax_rate=None)) for _ in range(2))
    settle()
    raw("UPDATE orders_line SET tax_rate = 0 WHERE order_id = %s", fixed)
    raw("UPDATE orders_line SET tax_rate = NULL WHERE order_id = %s", orders[0])
    raw("DELETE FROM orders_totals WHERE order_id = %s", orders[1])
    run = audit(repair=True)
    assert found(run) == {orders[0]: "fails", orders[1]: "missing", fixed: "computes"}
    assert counts(run) == (12, 3, 3, 0)
    settle()
    states = [totals(order).state for order in (orders[0], orders[1], fixed, parked)]
    assert states == ["failed", "current", "current", "failed"]
    assert counts(audit()) == (12, 0, 0, 0)


@pytest.mark.parametrize("reached_meanwhile", [False, True])
def test_an_order_that_a_rate_change_has_not_reached_is_no_drift(reached_meanwhile):
    rate = TaxRate.objects.create(country="DE", rate=19)
    make_order(line(tax_rate=None), country="DE")
    settle()
    rate.rate = 20
    rate.save()
    run, _ = runs.start(registered)
    partition = partitions.claim(registered, run.pk)
    inspection = partitions.inspect(registered, partition)
    assert len(inspection.suspects) == 1
    if reached_meanwhile:
        drain_now()
    partitions.checkpoint(registered, partition, inspection)
    assert counts(finish(run)) == (0, 0, 0, 1)


def test_an_order_edited_or_deleted_during_the_step_is_no_drift(orders):
    tamper(*orders[:3])
    run, _ = runs.start(registered, repair=True)
    partition = partitions.claim(registered, run.pk)
    inspection = partitions.inspect(registered, partition)
    add_line(orders[0])
    Order.objects.get(pk=orders[1]).delete()
    partitions.checkpoint(registered, partition, inspection)
    assert counts(finish(run)) == (8, 1, 1, 2)

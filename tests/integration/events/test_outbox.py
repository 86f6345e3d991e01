from uuid import uuid4

import pytest
from django.db import transaction

from orders import editing
from orders.editing import lifecycle
from orders.events import feed
from orders.events.payloads import present
from orders.models import Event, Line, Order, TaxRate
from orders.totals.job import totals_job
from recalc import FrozenError
from recalc.engine.compute import compute
from recalc.engine.report import Report
from recalc.engine.write import write
from recalc.testing import settle
from tests.support.engine import drain_now, registered
from tests.support.orders import add_line, event_types, line, make_order

pytestmark = pytest.mark.django_db(transaction=True)


def events():
    return [present(event) for event in feed.read(None, 100).events]


def priced_order():
    order = make_order(reference="A-1")
    settle()
    return order


def test_a_burst_of_edits_makes_one_event_with_the_final_figures():
    order = make_order(reference="A-1")
    add_line(order, "2.50")
    add_line(order, "1.00", tax_rate=20)
    assert events() == []
    settle()

    [event] = events()
    assert (event["type"], event["order_id"], event["reference"]) == ("order.priced", order, "A-1")
    assert (event["currency"], event["status"], event["generation"]) == ("EUR", "open", 3)
    assert (event["totals"]["state"], event["totals"]["total"]) == ("current", "13.70")


def test_each_change_of_figures_makes_one_event_and_keeps_the_earlier_as_it_was():
    order = priced_order()
    add_line(order, "5.00")
    settle()

    assert [event["totals"]["total"] for event in events()] == ["10.00", "15.00"]
    assert len({event["id"] for event in events()}) == 2


@pytest.mark.parametrize(
    "edit",
    [
        lambda order: editing.recalculate(order, actor="test"),
        lambda order: editing.edit_order(order, {"reference": "A-1"}, actor="test"),
        lambda order: editing.edit_order(order, actor="test"),
        lambda order: totals_job.touch_all(),
    ],
)
def test_a_recalculation_that_changes_nothing_makes_no_event(edit):
    order = priced_order()
    edit(order)
    settle()

    assert event_types(order) == ["order.priced"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda order: editing.edit_order(order, {"customer": str(uuid4())}, actor="test"),
        lambda order: add_line(order, "0.00", sku="FREE"),
        lambda order: Line.objects.filter(order=order).update(quantity=2, unit_price=5),
        lambda order: Order.objects.filter(pk=order).update(postal_code="10115"),
    ],
)
def test_a_burst_that_changes_the_order_but_no_figure_makes_one_event(edit):
    order = priced_order()
    edit(order)
    edit(order)
    settle()
    editing.recalculate(order, actor="test")
    settle()

    priced, edited = events()
    assert (edited["type"], edited["generation"]) == ("order.edited", 3)
    assert edited["totals"] == priced["totals"] | {"generation": 3}


def test_a_burst_that_changes_a_figure_too_is_only_priced():
    order = priced_order()
    add_line(order)
    editing.edit_order(order, {"customer": "Someone"}, actor="test")
    settle()
    editing.recalculate(order, actor="test")
    settle()

    assert event_types(order) == ["order.priced"] * 2


def test_an_edit_during_a_run_gets_an_event_of_its_own():
    order = make_order()
    outcomes = next(compute(registered, [order], Report()))
    editing.edit_order(order, {"customer": "Someone"}, actor="test")
    write(registered, outcomes, Report())
    settle()

    told = [(event["type"], event["generation"]) for event in events()]
    assert told == [("order.priced", 1), ("order.edited", 2)]


def test_an_edit_to_an_order_that_goes_on_failing_makes_an_event():
    order = make_order(line(tax_rate=None), country="DE")
    settle()
    editing.edit_order(order, {"customer": "Someone"}, actor="test")
    settle()

    _, edited = events()
    assert (edited["type"], edited["totals"]["state"]) == ("order.edited", "failed")
    assert edited["generation"] == 2


def test_the_same_result_written_twice_makes_one_event():
    order = make_order()
    outcomes = next(compute(registered, [order], Report()))
    write(registered, outcomes, Report())
    write(registered, outcomes, Report())

    assert event_types(order) == ["order.priced"]


def test_parking_makes_one_event_however_often_it_is_retried_and_revival_another():
    order = make_order(line(tax_rate=None), country="DE")
    settle()
    editing.recalculate(order, actor="test")
    settle()
    TaxRate.objects.create(country="DE", rate=19)
    drain_now()
    settle()

    failed, retried = events()
    assert (failed["type"], failed["totals"]["state"]) == ("order.failed", "failed")
    assert (failed["totals"]["total"], "DE" in failed["totals"]["error"]) == (None, True)
    assert (retried["type"], retried["totals"]["total"]) == ("order.priced", "11.90")
    assert retried["totals"]["error"] is None


def test_revival_with_the_same_figures_as_before_still_makes_an_event():
    order = priced_order()
    added = add_line(order, tax_rate=None).added
    settle()
    editing.edit_order(order, remove=added, actor="test")
    settle()

    assert event_types(order) == ["order.priced", "order.failed", "order.priced"]


@pytest.mark.parametrize(
    ("close", "status"), [(lifecycle.confirm, "confirmed"), (lifecycle.cancel, "cancelled")]
)
def test_closing_makes_one_event_with_the_frozen_figures(close, status):
    order = priced_order()
    add_line(order, "5.00")
    close(order, actor="test")
    settle()
    with pytest.raises(FrozenError):
        close(order, actor="test")

    _, closed = events()
    assert (closed["type"], closed["status"]) == (f"order.{status}", status)
    assert (closed["totals"]["state"], closed["totals"]["total"]) == ("current", "15.00")


@pytest.mark.parametrize(
    "delete",
    [
        lambda order: lifecycle.delete(order, actor="test"),
        lambda order: Order.objects.get(pk=order).delete(),
        lambda order: Order.objects.all().delete(),
    ],
)
def test_deleting_makes_one_event_that_outlives_the_order(delete):
    order = priced_order()
    delete(order)
    settle()

    _, deleted = events()
    assert (deleted["type"], deleted["reference"]) == ("order.deleted", "A-1")


def test_an_event_is_rolled_back_with_its_change():
    order = make_order()
    with transaction.atomic():
        lifecycle.delete(order, actor="test")
        assert Event.objects.count() == 1
        transaction.set_rollback(True)

    assert events() == []

"""Every way of writing through the ORM marks the right orders stale, or is refused."""

import pytest
from django.db import IntegrityError, transaction
from django.db.models import F

from orders.editing import lifecycle
from orders.models import Line, Order, Totals
from recalc import FrozenError, Lane
from recalc.testing import settle
from tests.support.engine import drain_now
from tests.support.orders import event_types, line, make_order, totals

pytestmark = pytest.mark.django_db(transaction=True)


def saved(instance, **changes):
    for name, value in changes.items():
        setattr(instance, name, value)
    instance.save()


def changed(instance, **changes):
    for name, value in changes.items():
        setattr(instance, name, value)
    return [instance]


# Each write to an order of one 10.00 line, and the total that follows.
WRITES = {
    "line save": (lambda order: saved(order.lines.get(), quantity=2), 2000),
    "line create": (lambda order: Line.objects.create(order=order, **line()), 2000),
    "line delete": (lambda order: order.lines.get().delete(), 0),
    "lines update": (lambda order: Line.objects.filter(order=order).update(quantity=3), 3000),
    "lines delete": (lambda order: Line.objects.filter(order=order).delete(), 0),
    "lines bulk_create": (lambda o: Line.objects.bulk_create([Line(order=o, **line())]), 2000),
    "lines bulk_update": (
        lambda o: Line.objects.bulk_update(changed(o.lines.get(), quantity=4), ["quantity"]),
        4000,
    ),
    "lines upsert": (
        lambda order: Line.objects.bulk_create(
            changed(order.lines.get(), quantity=5),
            update_conflicts=True,
            update_fields=["quantity"],
            unique_fields=["pk"],
        ),
        5000,
    ),
    "related create": (lambda order: order.lines.create(**line()), 2000),
    "related update": (lambda order: order.lines.update(quantity=F("quantity") + 1), 2000),
    "related update_or_create": (
        lambda o: o.lines.update_or_create(defaults={"quantity": 6}),
        6000,
    ),
    "order save": (lambda order: saved(order, discount_percent=10), 900),
    "orders update": (lambda o: Order.objects.filter(pk=o.pk).update(discount_percent=20), 800),
    "orders bulk_update": (
        lambda o: Order.objects.bulk_update(changed(o, discount_percent=30), ["discount_percent"]),
        700,
    ),
}

MOVES = {
    "save": lambda item, to: saved(item, order=to),
    "update": lambda item, to: Line.objects.filter(pk=item.pk).update(order=to),
    "update by id": lambda item, to: Line.objects.filter(pk=item.pk).update(order_id=to.pk),
    "bulk_update": lambda item, to: Line.objects.bulk_update(changed(item, order=to), ["order"]),
    "related add": lambda item, to: to.lines.add(item),
    "related set": lambda item, to: to.lines.set([item]),
}


@pytest.fixture
def order():
    order_id = make_order()
    settle()
    return Order.objects.get(pk=order_id)


@pytest.fixture
def other():
    order_id = make_order(line("1.00"))
    settle()
    return Order.objects.get(pk=order_id)


@pytest.mark.parametrize("name", WRITES)
def test_a_write_marks_its_order_stale_and_no_other(order, other, name):
    write, total = WRITES[name]
    write(order)
    assert (totals(order.pk).state, totals(other.pk).state) == ("pending", "current")
    settle()
    assert totals(order.pk).total == total


@pytest.mark.parametrize("name", WRITES)
def test_a_write_to_a_confirmed_order_is_refused(order, name):
    lifecycle.confirm(order.pk, actor="test")
    before = list(Line.objects.values()), list(Order.objects.values())
    with pytest.raises(IntegrityError, match="A frozen order cannot be changed"):
        WRITES[name][0](order)
    assert (list(Line.objects.values()), list(Order.objects.values())) == before


@pytest.mark.parametrize("name", MOVES)
def test_a_moved_line_marks_both_orders(order, other, name):
    MOVES[name](order.lines.get(), other)
    settle()
    assert (totals(order.pk).total, totals(other.pk).total) == (0, 1100)


@pytest.mark.parametrize("confirmed", ["order", "other"])
@pytest.mark.parametrize("name", MOVES)
def test_no_line_moves_into_or_out_of_a_confirmed_order(order, other, name, confirmed):
    lifecycle.confirm({"order": order, "other": other}[confirmed].pk, actor="test")
    with pytest.raises(IntegrityError, match="frozen"):
        MOVES[name](order.lines.get(), other)
    assert (order.lines.count(), other.lines.count()) == (1, 1)


@pytest.mark.parametrize("options", [{}, {"ignore_conflicts": True}])
def test_orders_made_in_bulk_get_totals(options):
    Order.objects.bulk_create([Order(currency="EUR") for _ in range(3)], **options)
    Order.objects.create(currency="EUR")
    settle()
    assert [row.total for row in Totals.objects.all()] == [0, 0, 0, 0]


def test_a_write_to_more_orders_than_fill_a_batch_goes_behind_live_edits():
    Order.objects.bulk_create([Order(currency="EUR") for _ in range(501)])
    drain_now()
    assert set(Totals.objects.values_list("lane", flat=True)) == {Lane.BULK}


def test_a_rolled_back_write_leaves_the_totals_current(order):
    with transaction.atomic():
        order.lines.update(quantity=2)
        transaction.set_rollback(True)
    assert totals(order.pk).state == "current"


@pytest.mark.parametrize("delete", [Order.delete, lambda order: Order.objects.all().delete()])
def test_only_an_unconfirmed_order_can_be_deleted(order, delete):
    lifecycle.cancel(order_id := order.pk, actor="test")
    delete(order)
    assert event_types(order_id) == ["order.priced", "order.cancelled", "order.deleted"]

    lifecycle.confirm(kept := make_order(), actor="test")
    with pytest.raises(FrozenError):
        delete(Order.objects.get(pk=kept))
    assert totals(kept).total == 1000


@pytest.mark.parametrize(
    "write",
    [
        lambda order: saved(order, status="confirmed"),
        lambda order: Order.objects.update(status="confirmed"),
        lambda order: Order.objects.bulk_create([Order(currency="EUR", status="confirmed")]),
    ],
)
def test_a_status_cannot_be_set_without_freezing(order, write):
    with pytest.raises(ValueError, match=r"orders\.editing\.lifecycle"):
        write(order)


def test_confirmed_totals_cannot_be_written(order):
    lifecycle.confirm(order.pk, actor="test")
    with pytest.raises(FrozenError):
        Totals.objects.update(total=1)
    row = totals(order.pk)
    upsert = lambda: Totals.objects.bulk_create([row])  # noqa: E731
    for write in row.save, row.delete, Totals.objects.all().delete, upsert:
        with pytest.raises(TypeError):
            write()
    assert totals(order.pk).total == 1000

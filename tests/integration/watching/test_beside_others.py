"""Watching beside other transactions, other roles, replicas and hooks that fail."""

from contextlib import contextmanager
from decimal import Decimal
from threading import Barrier, Event

import pytest
from django.db import IntegrityError, connection, transaction

from orders import editing
from orders.editing import lifecycle
from orders.errors import NotConfirmableError, OrderChangedError
from orders.models import Line, Order, TaxRate
from orders.queries.read import read_order
from orders.totals.job import totals_job
from recalc.engine import drain, freeze
from recalc.engine.registry import jobs
from recalc.engine.run import run_rows
from recalc.models import Change
from recalc.testing import settle
from tests.support.engine import Elsewhere, drain_now, registered
from tests.support.orders import line, make_order, totals

pytestmark = pytest.mark.django_db(transaction=True)


@contextmanager
def open_transaction(work):
    """Do `work` elsewhere, and commit it when the block ends."""
    done, finish = Event(), Event()

    @transaction.atomic
    def hold():
        work()
        done.set()
        assert finish.wait(60)

    other = Elsewhere(hold)
    assert done.wait(60), other.result()
    try:
        yield finish
    finally:
        finish.set()
        other.result()


def sql(query, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)


def test_writers_of_two_orders_in_opposite_order_both_commit(row_locks):
    orders, halfway = [make_order(), make_order()], Barrier(2)

    @transaction.atomic
    def add_lines(first, second):
        Line.objects.create(order_id=first, **line())
        halfway.wait(30)
        Line.objects.create(order_id=second, **line())

    for writer in Elsewhere(add_lines, *orders), Elsewhere(add_lines, *orders[::-1]):
        writer.result()
    settle()
    assert [totals(order).total for order in orders] == [3000, 3000]


def test_raw_sql_marks_an_order_and_moves_its_etag():
    order = make_order()
    settle()
    seen = read_order(order).generation
    sql("UPDATE orders_line SET quantity = 2")
    sql("UPDATE orders_line SET quantity = 3")
    assert (read_order(order).state, read_order(order).generation) == ("pending", seen + 2)
    with pytest.raises(OrderChangedError):
        editing.edit_order(order, {"customer": "A"}, actor="test", seen_generation=seen)
    edit = editing.edit_order(order, {"customer": "A"}, actor="test", seen_generation=seen + 2)
    settle()
    assert (edit.generation, read_order(order).generation) == (seen + 3, seen + 3)
    assert (read_order(order).state, totals(order).total) == ("current", 3000)


def test_an_edit_is_not_counted_twice_but_a_later_write_in_its_transaction_counts():
    order = make_order()
    editing.edit_order(order, add=[line()], actor="test")
    assert not Change.objects.exists()
    with transaction.atomic():
        editing.edit_order(order, add=[line()], actor="test")
        Line.objects.update(quantity=2)
    assert Change.objects.count() == 3


@pytest.mark.parametrize(
    "query",
    [
        "UPDATE orders_line SET quantity = 2",
        "DELETE FROM orders_line",
        "UPDATE orders_order SET status = 'open'",
        "TRUNCATE orders_line",
    ],
)
def test_raw_sql_cannot_change_a_confirmed_order(query, database):
    lifecycle.confirm(order := make_order(), actor="test")
    with pytest.raises(IntegrityError, match="A frozen order cannot be changed"):
        sql(query.replace("TRUNCATE", "DELETE FROM") if database == "sqlite" else query)
    assert Line.objects.get(order=order, order__status="confirmed").quantity == 1


def test_a_confirm_includes_a_write_that_was_under_way(row_locks, monkeypatch):
    order = make_order()
    with open_transaction(lambda: Line.objects.update(quantity=2)) as commit:
        with monkeypatch.context() as patch:
            patch.setattr(freeze, "SEAL_PATIENCE_S", 0.05)
            with pytest.raises(NotConfirmableError, match="being edited"):
                lifecycle.confirm(order, actor="test")
        monkeypatch.setattr(freeze, "sleep", lambda _: commit.set())
        lifecycle.confirm(order, actor="test")
    assert totals(order).total == 2000


def test_a_write_that_waits_for_a_confirm_is_refused(row_locks):
    order = make_order()
    with open_transaction(lambda: lifecycle.confirm(order, actor="test")):
        writer = Elsewhere(Line.objects.update, quantity=2)
        writer.join(0.3)
    with pytest.raises(IntegrityError, match="frozen"):
        writer.result()


@pytest.mark.parametrize("drained", [False, True])
def test_a_rate_that_changes_while_a_confirm_waits_is_in_the_frozen_total(monkeypatch, drained):
    TaxRate.objects.create(rate=19)
    order = make_order(line(tax_rate=None))
    settle()
    evaluate = totals_job.evaluate

    def price_and_then_change_the_rate(key):
        priced = evaluate(key)
        if TaxRate.objects.filter(rate=19).update(rate=7) and drained:
            drain_now()
        return priced

    monkeypatch.setattr(totals_job, "evaluate", price_and_then_change_the_rate)
    lifecycle.confirm(order, actor="test")
    assert totals(order).total == 1070


def test_a_locked_order_holds_up_no_other_in_a_rate_change(row_locks, monkeypatch):
    monkeypatch.setattr(drain, "WALK_ROWS", 2)
    TaxRate.objects.create(rate=19)
    orders = [make_order(line(tax_rate=None)) for _ in range(5)]
    settle()
    with open_transaction(lambda: totals_job.lock([orders[2]])):
        TaxRate.objects.update(rate=7)
        settle()
        states = [read_order(order).state for order in orders]
        assert states == ["current", "current", "pending", "current", "current"]
    settle()
    assert {totals(order).total for order in orders} == {1070}


def test_a_stream_of_rate_changes_delays_no_earlier_one_and_its_queue_is_bounded(monkeypatch):
    monkeypatch.setattr(drain, "WALK_ROWS", 1)
    german, french = (TaxRate.objects.create(country=code, rate=19) for code in ("DE", "FR"))
    orders = [make_order(line(tax_rate=None), country="DE") for _ in range(6)]
    settle()
    TaxRate.objects.filter(pk=german.pk).update(rate=7)
    for step in range(len(orders)):
        drain.drain(registered)
        assert Change.objects.count() <= 2
        TaxRate.objects.filter(pk=french.pk).update(rate=step)
    assert registered.model.objects.pending().count() == len(orders)


def test_a_source_row_that_someone_holds_waits_alone(row_locks, shop, cart):
    other = shop.Cart.objects.create()
    other.items.create(product=shop.Product.objects.get())
    shop.Product.objects.update(price=20)
    with open_transaction(lambda: shop.Cart.objects.filter(pk=cart.pk).update(note="held")):
        settle()
        assert [shop.cart_total.state(each.pk) for each in (cart, other)] == ["pending", "current"]
    settle()
    assert shop.Cart.objects.get(pk=cart.pk).total == 41


def test_a_change_that_commits_behind_a_later_one_is_not_lost(row_locks, shop, cart):
    with open_transaction(lambda: cart.items.update(quantity=3)):
        shop.Coupon.objects.update(amount=2)
        settle()
    assert shop.cart_total.state(cart.pk) == "pending"
    settle()
    assert shop.Cart.objects.get().total == 31


def test_a_writer_needs_no_right_to_the_inbox(row_locks, shop, cart):
    with transaction.atomic():
        sql("CREATE ROLE warehouse")
        sql("GRANT UPDATE ON shop_item TO warehouse")
        sql("SET LOCAL ROLE warehouse")
        sql("UPDATE shop_item SET quantity = 3")
        sql("RESET ROLE")
        assert shop.cart_total.state(cart.pk) == "pending"
        transaction.set_rollback(True)


class ReadsFromAReplica:
    def db_for_read(self, model, **hints):
        return "replica"  # There is none, so any read of it raises.

    def db_for_write(self, model, **hints):
        return "default"


def test_nothing_is_read_from_a_replica(shop, cart, settings):
    order = make_order()
    Line.objects.update(quantity=2)
    shop.Product.objects.update(price=20)
    settings.DATABASE_ROUTERS = [ReadsFromAReplica()]
    settle()
    assert shop.cart_total.state(cart.pk) == "current"
    assert shop.customer_spend.refresh(cart.customer_id) == {"spend": 41}
    assert read_order(order).totals.total == 2000
    settings.DATABASE_ROUTERS = []


def test_load_may_open_a_transaction_of_its_own(shop, cart, monkeypatch):
    load = shop.cart_total.load

    def load_with_a_default(keys):
        with transaction.atomic():
            shop.Customer.objects.get_or_create(spend=Decimal(77))
        return load(keys)

    monkeypatch.setattr(shop.cart_total, "load", load_with_a_default)
    cart.items.update(quantity=3)
    drain_now(jobs["cart_total"])
    assert run_rows(jobs["cart_total"], [cart.pk]).counts["settled"] == 1


def test_a_hook_that_raises_for_one_key_fails_that_key_alone(monkeypatch):
    orders = [make_order() for _ in range(6)]

    def on_change(settled, parked):
        if orders[3] in (*settled, *parked):
            raise ValueError("No such customer.")

    monkeypatch.setattr(totals_job, "on_change", on_change)
    settle()
    assert [totals(order).state for order in orders] == [
        *["current"] * 3,
        "failed",
        *["current"] * 2,
    ]
    assert "No such customer." in totals(orders[3]).error
    assert Order.objects.count() == 6

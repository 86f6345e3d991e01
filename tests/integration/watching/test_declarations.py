"""`derived` and `annotated`, on models that know nothing of them."""

import asyncio
from datetime import timedelta
from io import StringIO

import pytest
from asgiref.sync import async_to_sync
from django.core import checks, serializers
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.db.models import F, Sum
from django.utils import timezone

import recalc
from recalc.engine import drain, install
from recalc.engine.registry import jobs
from recalc.models import Change, Expiry
from recalc.testing import settle
from tests.support.audits import audit, raw


def sql(query):
    with connection.cursor() as cursor:
        cursor.execute(query)


def load_fixture(shop, cart):
    item = cart.items.get()
    item.quantity = 5
    for each in serializers.deserialize("json", serializers.serialize("json", [item])):
        each.save()


def save_through_parent(shop, cart):
    parent = shop.Sellable.objects.get()
    parent.price = 20
    parent.save()


def save_a_stale_instance(shop, cart):
    cart.total = 5
    cart.save()


WRITES = {
    "update": (lambda shop, cart: cart.items.update(quantity=3), 32),
    "bulk_create": (
        lambda shop, cart: shop.Item.objects.bulk_create(
            [shop.Item(cart=cart, product=shop.Product.objects.get())]
        ),
        32,
    ),
    "two hops": (lambda shop, cart: shop.Product.objects.update(price=5), 11),
    "parent model": (save_through_parent, 41),
    "three hops": (lambda shop, cart: shop.Brand.objects.update(markup=2), 23),
    "set null": (lambda shop, cart: shop.Brand.objects.all().delete(), 19),
    "cascade": (lambda shop, cart: shop.Product.objects.all().delete(), -1),
    "many-to-many add": (lambda shop, cart: cart.coupons.create(amount=4), 17),
    "many-to-many clear": (lambda shop, cart: shop.Coupon.objects.get().carts.clear(), 22),
    "many-to-many field": (lambda shop, cart: shop.Coupon.objects.update(amount=2), 20),
    "one-to-one": (lambda shop, cart: shop.Wrapping.objects.create(cart=cart, fee=3), 24),
    "moved away": (lambda shop, cart: cart.items.update(cart=shop.Cart.objects.create()), -1),
    "loaddata": (load_fixture, 54),
    "raw SQL": (lambda shop, cart: sql("UPDATE shop_sellable SET price = 7"), 15),
    "emptied": (
        lambda shop, cart: sql(
            f"{'DELETE FROM' if connection.vendor == 'sqlite' else 'TRUNCATE'} shop_item"
        ),
        -1,
    ),
    "stale instance": (save_a_stale_instance, 21),
}


def totals(shop, cart):
    return shop.Cart.objects.values_list("total", "customer__spend").get(pk=cart.pk)


def states(shop, cart):
    return shop.cart_total.state(cart.pk), shop.customer_spend.state(cart.customer_id)


@pytest.mark.parametrize("name", WRITES)
def test_any_write_is_pending_at_once_and_then_right_down_the_chain(shop, cart, name):
    write, total = WRITES[name]
    write(shop, cart)
    assert states(shop, cart) == ("pending", "pending")
    drain.drain_all(jobs["cart_total"])
    assert states(shop, cart) == ("pending", "pending")
    settle()
    assert (states(shop, cart), totals(shop, cart)) == (("current", "current"), (total, total))
    assert not Change.objects.exists()


def test_a_write_that_nothing_reads_costs_nothing(shop, cart):
    shop.Cart.objects.update(note="gift")
    shop.Product.objects.update(name="Mug")
    cart.items.get().save()
    cart.save()
    assert not Change.objects.exists()


def test_a_change_leaves_other_rows_current(shop, cart):
    other = shop.Cart.objects.create(customer=shop.Customer.objects.create())
    other.items.create(product=shop.Product.objects.create(price=3))
    settle()
    shop.Brand.objects.update(markup=2)
    carts = shop.Cart.objects.all()

    assert states(shop, other) == ("current", "current")
    assert list(shop.cart_total.filter(carts, "pending")) == [cart]
    assert list(shop.cart_total.filter(carts, "current")) == [other]
    annotated = shop.cart_total.with_state(carts).order_by("pk")
    assert [each.cart_total_state for each in annotated] == ["pending", "current"]


def test_an_instance_that_was_loaded_before_its_result_is_not_current(shop, cart):
    assert shop.cart_total.state(cart) == "current"
    cart.items.update(quantity=3)
    settle()
    assert (shop.cart_total.state(cart.pk), shop.cart_total.state(cart)) == ("current", "pending")


def test_aggregates_over_different_relations_do_not_multiply(shop, cart):
    product = shop.Product.objects.get()
    cart.items.create(product=product, quantity=10)
    for score, hidden in (5, False), (4, False), (1, True):
        product.reviews.create(score=score, hidden=hidden)
    settle()
    assert shop.Product.objects.values_list("rating", "review_count", "interest").get() == (
        4.5,
        3,
        15,
    )

    product.reviews.update(text="Unread by any formula")
    assert shop.rating.state(product.pk) == "current"
    product.reviews.update(hidden=False)
    assert shop.rating.state(product.pk) == "pending"


def test_a_result_expires_unaided(shop, cart, monkeypatch):
    ends = timezone.now() + timedelta(hours=1)
    shop.Coupon.objects.update(valid_until=ends)
    settle()
    assert (states(shop, cart), totals(shop, cart)) == (("current", "current"), (21, 21))

    Expiry.objects.update(at_ms=F("at_ms") - 3_600_000)
    monkeypatch.setattr(timezone, "now", lambda: ends)
    assert states(shop, cart) == ("pending", "pending")
    settle()
    assert (states(shop, cart), totals(shop, cart)) == (("current", "current"), (22, 22))
    assert not Expiry.objects.exists()


def test_a_wide_change_is_walked_in_chunks_and_holds_up_no_small_one(shop, cart, monkeypatch):
    monkeypatch.setattr(drain, "PAGE", 4)
    monkeypatch.setattr(drain, "WALK_ROWS", 3)
    product, rare = shop.Product.objects.get(), shop.Product.objects.create(price=1)
    carts = shop.Cart.objects.bulk_create([shop.Cart() for _ in range(12)])
    shop.Item.objects.bulk_create([shop.Item(cart=each, product=product) for each in carts[:-1]])
    carts[-1].items.create(product=rare)
    settle()
    job = jobs["cart_total"]

    for price in 11, 12, 13:
        shop.Product.objects.filter(pk=product.pk).update(price=price)
    drain.drain(job)
    assert (job.model.objects.pending().count(), Change.objects.count()) == (3, 1)
    shop.Product.objects.filter(pk=rare.pk).update(price=2)
    drain.drain(job)
    assert job.model.objects.pending().filter(pk=carts[-1].pk).exists()
    assert not shop.cart_total.filter(shop.Cart.objects.all(), "current").exists()
    settle()
    assert list(shop.Cart.objects.order_by("pk").values_list("total", flat=True)) == [
        27,
        *[14] * 11,
        2,
    ]


def test_refresh_computes_now_what_a_value_depends_on_too(shop, cart):
    customer = cart.customer
    with transaction.atomic():
        shop.Product.objects.update(price=20)
        assert shop.customer_spend.refresh(customer) == {"spend": 41}
        assert (customer.spend, states(shop, cart)) == (41, ("current", "current"))
        cart.items.update(quantity=1)
        assert states(shop, cart) == ("pending", "pending")


def test_a_failure_is_named_and_leaves_what_depends_on_it_pending(shop, cart, monkeypatch, caplog):
    monkeypatch.setattr(shop.cart_total, "_formula", lambda cart: 1 / 0)
    cart.items.update(quantity=3)
    settle()
    assert states(shop, cart) == ("failed", "pending")
    assert list(shop.cart_total.filter(shop.Cart.objects.all(), "failed")) == [cart]
    assert caplog.messages == [f"cart_total failed for the key {cart.pk}."]
    with pytest.raises(recalc.PermanentError, match="ZeroDivisionError"):
        shop.cart_total.refresh(cart.pk)


def test_a_deleted_row_leaves_no_state(shop, cart):
    sql("DELETE FROM shop_item")
    cart.customer.delete()
    settle()
    assert not jobs["cart_total"].model.objects.exists()
    assert not jobs["customer_spend"].model.objects.exists()


def test_waiting_ends_with_the_state(shop, cart):
    cart.items.update(quantity=3)
    assert shop.cart_total.wait(cart.pk, timeout=0.01) == "pending"

    async def touch_settle_and_wait():
        await shop.cart_total.atouch(cart.pk)
        waiting = asyncio.create_task(shop.cart_total.await_(cart.pk, timeout=30))
        await shop.cart_total.arefresh(cart.pk)
        return await waiting

    assert async_to_sync(touch_settle_and_wait)() == "current"
    assert shop.cart_total.wait(cart.pk) == "current"


def test_a_touch_outside_a_transaction_is_refused(shop, cart):
    with pytest.raises(transaction.TransactionManagementError, match="atomic"):
        shop.cart_total.touch(cart.pk)


def test_a_forgotten_dependency_fails_the_test_and_the_audit(shop, cart, monkeypatch):
    def with_reviews(cart):
        return {"total": 21 + sum(item.product.reviews.count() for item in cart.items.all())}

    monkeypatch.setattr(shop.cart_total, "_formula", with_reviews)
    advice = 'cart_total reads shop.Review.* Add "items__product__reviews" to depends_on'
    with pytest.raises(CommandError, match=advice):
        call_command("recalc", "audit", "--job=cart_total", stdout=StringIO(), stderr=StringIO())
    cart.items.update(quantity=3)
    with pytest.raises(AssertionError, match=advice):
        settle()


def test_the_audit_repairs_a_column_that_was_changed_behind_the_triggers(shop, cart):
    raw("UPDATE shop_cart SET total = 99")
    run = audit(jobs["cart_total"], repair=True)
    assert (run.drifted, run.undeclared) == (1, "")
    assert run.findings.get().detail == "total: stored 99.00, computed 21.00"
    settle()
    assert totals(shop, cart) == (21, 21)
    shop.Product.objects.update(price=1)
    assert audit(jobs["cart_total"]).drifted == 0


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (
            lambda s: recalc.annotated(s.Coupon, amount=Sum("carts__total")),
            "cycle: cart_total → coupon_amount → cart_total",
        ),
        (
            lambda s: recalc.annotated(s.Wrapping, fee=F("fee") + 1),
            "cycle: wrapping_fee → wrapping_fee",
        ),
        (
            lambda s: recalc.annotated(s.Cart, name="again", total=Sum("items__quantity")),
            "in the same field",
        ),
        (lambda s: recalc.annotated(s.Cart, totl=Sum("items__quantity")), "no field totl"),
        (
            lambda s: recalc.derived(s.Cart, fields=["note"], depends_on=["items__quantty"])(repr),
            "Item has no field quantty. Did you mean quantity?",
        ),
    ],
)
def test_a_declaration_that_cannot_work_is_refused_by_the_checks(shop, declare, message):
    assert checks.run_checks(tags=["recalc"]) == []
    job = declare(shop)
    try:
        assert any(message in error.msg for error in checks.run_checks(tags=["recalc"]))
    finally:
        del jobs[job.name]


def test_any_change_to_a_lookup_with_no_key_reaches_every_row(shop, cart):
    @recalc.derived(shop.Cart, fields=["note"], depends_on=[recalc.Lookup(shop.Coupon)])
    def offers(cart):
        return {"note": str([int(coupon.amount) for coupon in shop.Coupon.objects.all()])}

    install.install()
    settle()
    for write, note in (
        (lambda: shop.Coupon.objects.update(amount=2), "[2]"),
        (lambda: shop.Coupon.objects.all().delete(), "[]"),
        (lambda: shop.Coupon.objects.create(amount=3), "[3]"),
    ):
        write()
        assert offers.state(cart.pk) == "pending"
        settle()
        assert (offers.state(cart.pk), shop.Cart.objects.get().note) == ("current", note)


def test_a_model_that_cannot_hold_the_result_is_refused(lab):
    with pytest.raises(TypeError, match="must be a OneToOneField to Shelf"):
        recalc.annotated(lab.Shelf, into=lab.Summary, size=F("pk"))
    with pytest.raises(TypeError, match="must be those of Summary"):
        recalc.annotated(lab.Item, into=lab.Summary, size=F("pk"))

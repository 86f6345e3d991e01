"""What real projects have: odd keys and relations, managers, bad rows and deploys."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from io import StringIO

import pytest
from django.core import checks
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import Rank
from django.urls import reverse
from django.utils import timezone

import recalc
from orders.editing.lifecycle import confirm
from orders.models import Line, Order
from recalc.clock import now_ms
from recalc.compat.django import snapshot_transaction
from recalc.declarations.expressions import fingerprint
from recalc.engine import install
from recalc.engine.drain import drain_all
from recalc.engine.registry import jobs
from recalc.models import Change, Expiry
from recalc.testing import settle
from recalc.watching import inbox
from recalc.worker.inbox import drain_inbox
from tests.support.lab.fixtures import installed


@pytest.fixture
def club(transactional_db):
    with installed("tests.support.club") as app:
        yield app


def test_odd_keys_relations_and_managers_are_followed(club):
    assert checks.run_checks(tags=["recalc"]) == []
    members, places = club.Member.objects, club.Place.objects
    team = club.Team.objects.create(code="01", fee=5)
    bond, seven = members.create(number="007"), members.create(number="7", name="b")
    settle()
    steps = [
        (lambda: places.create(member=bond, team=team), club.dues, "dearest", "01"),
        (lambda: club.Team.objects.update(fee=6), club.dues, "dues", 6),
        (lambda: places.update(deleted=True), club.dues, "dues", 0),
        (lambda: seven.friends.add(bond), club.circle, "circle__owed", 0),
        (lambda: places.create(member=seven, team=team), club.circle, "circle__owed", 6),
        (lambda: members.update(sponsor=seven), club.circle, "circle__peers", ["", "b"]),
        (lambda: members.filter(pk="7").update(name="100%"), club.keen, "keen_friends", 1),
        (lambda: members.filter(pk="007").update(name="01"), club.top, "top_fee", 6),
        (lambda: club.Team.objects.update(fee=7), club.top, "top_fee", 7),
    ]
    for write, job, field, value in steps:
        write()
        assert job.state("007") == "pending", field
        settle()
        rows = job.with_state(members.filter(pk="007").annotate(Count("places")), "state")
        assert rows.values_list("state", field).get() == ("current", value)
    assert club.circle.refresh("007") == {"circle": {"owed": 7, "peers": ["01", "100%"]}}


def test_a_change_inside_a_subquery_is_a_new_formula(club):
    def version(column, **conditions):
        return fingerprint([Subquery(club.Team.objects.filter(**conditions).values(column))])

    assert version("fee", fee=1) == version("fee", fee=1)
    others = version("id", fee=1), version("fee", fee=2), version("fee", fee__gt=1)
    assert version("fee", fee=1) not in others


def test_a_window_is_refused_as_it_would_see_only_its_batch(club):
    with pytest.raises(TypeError, match="window"):
        recalc.annotated(club.Team, fee=Window(Rank(), order_by="code"))


def test_an_expiry_that_had_passed_already_is_no_reason_to_compute_again(shop, cart, monkeypatch):
    result = {"total": 5, recalc.EXPIRES: timezone.now() - timedelta(days=1)}
    monkeypatch.setattr(shop.cart_total, "_formula", lambda cart: result)
    cart.items.update(quantity=3)
    settle()
    assert shop.cart_total.state(cart.pk) == "current"


def test_two_lookups_of_one_table_both_count(club):
    def by(field):
        def covers(changes):
            return Q(Exists(changes.filter(code=OuterRef(field))))

        return recalc.Lookup(club.Team, ("code",), covers)

    @recalc.derived(club.Member, fields=["name"], depends_on=[by("number"), by("sponsor")])
    def label(member):
        return {"name": ""}

    install.install()
    club.Member.objects.create(number="b", sponsor=club.Member.objects.create(number="a"))
    settle()
    club.Team.objects.create(code="a")
    assert (label.state("a"), label.state("b")) == ("pending", "pending")


def test_a_new_row_is_computed_though_its_job_reads_only_a_lookup(lab):
    class LookedUp(type(lab.activity)):
        name, depends_on, ignores = "looked_up", [recalc.Lookup(lab.Shelf)], [lab.Note]

    del jobs["activity"]
    job = recalc.register(LookedUp())
    install.install()
    author = lab.Author.objects.create()
    settle()
    assert job.state(author.pk) == "current"


def test_failures_of_declared_jobs_are_shown_and_retried(shop, cart, monkeypatch, admin_client):
    def fail(_):
        raise recalc.PermanentError("Out of order.")

    with monkeypatch.context() as broken:
        broken.setattr(shop.cart_total, "_formula", fail)
        broken.setattr(shop.reindex, "_task", fail)
        cart.items.update(quantity=3)
        shop.reindex.touch("a/b")
        settle()
    page = admin_client.get(reverse("admin:recalc_dashboard_changelist"))
    assert "Out of order." in page.text
    assert "reindex" in page.text
    for command in ["retry"], ["backfill", "--all"], ["flush"], ["flush"]:
        call_command("recalc", *command, stdout=StringIO(), stderr=StringIO())
    assert (shop.Cart.objects.get().total, shop.reindexed) == (32, [["a/b"]])


def test_a_key_that_no_row_can_have_holds_up_nothing(shop, cart):
    # As from a CSV import in SQLite's shell, which checks neither types nor foreign keys.
    inbox.record("cart_total", ["", "n/a", "9" * 30])
    cart.items.update(quantity=3)
    settle()
    assert (shop.Cart.objects.get().total, inbox.is_busy()) == (32, False)


def test_a_lookup_that_raises_holds_up_no_other_change(shop, cart, caplog):
    faulty = recalc.Lookup(shop.Coupon, covers=lambda changes: 1 / 0)
    recalc.derived(shop.Cart, fields=["note"], depends_on=[faulty], name="faulty")(
        lambda cart: {"note": ""}
    )
    install.install()
    jobs["cart_total"] = jobs.pop("cart_total")  # so that its turn comes later
    shop.Coupon.objects.update(amount=2)
    drain_inbox()
    assert not Change.objects.filter(watch__startswith="cart_total").exists()
    assert "ZeroDivisionError" in caplog.text


def test_a_removed_job_leaves_nothing_in_the_inbox(shop, cart):
    inbox.expire("gone", {"1": timezone.now()})
    inbox.record("gone", ["1"])
    inbox.record("gone *", [""])
    install.install()
    assert not inbox.is_busy()


def test_old_code_stores_nothing_as_current_after_a_migrate(shop, cart, monkeypatch):
    old = jobs["cart_total"]
    with monkeypatch.context() as deploy:
        deploy.setattr(shop.cart_total, "version", "2")
        deploy.setitem(jobs, "cart_total", type(old)(shop.cart_total))
        install.install()
    settle()
    assert shop.cart_total.state(cart.pk) == "pending"
    assert "migrate" in old.model.objects.get().error
    assert shop.cart_total.refresh(cart.pk) == {"total": 21}
    assert shop.cart_total.state(cart.pk) == "pending"


def test_a_commit_hook_of_an_unwatched_block_leaves_the_triggers_on(shop, cart):
    with shop.rating.unwatched():
        transaction.on_commit(lambda: shop.cart_total.refresh(cart.pk))
    product = shop.Product.objects.get()
    product.reviews.create(score=5)
    assert shop.rating.state(product.pk) == "pending"


def test_a_job_may_have_a_source_and_columns_of_its_own(lab):
    class Older(type(lab.summary)):
        columns = ("id", "name")

        def __init__(self):
            self.source = "warehouse"

    del jobs["summary"]
    job = recalc.register(Older())
    assert checks.run_checks(tags=["recalc"]) == []
    assert install.out_of_date() == []
    assert job.filter(lab.Item.objects.all(), "pending").count() == 0


def test_a_snapshot_from_before_a_confirm_cannot_add_a_line(row_locks, transactional_db):
    def confirm_elsewhere():
        with closing(connection):
            confirm(order.pk, actor="test")

    order = Order.objects.create(currency="EUR")
    Line.objects.create(order=order, quantity=1, unit_price=10, tax_rate=0)
    with snapshot_transaction(), ThreadPoolExecutor() as pool:
        line = Line.objects.get()
        pool.submit(confirm_elsewhere).result()
        line.pk = None
        with pytest.raises(OperationalError, match="serialize"), transaction.atomic():
            QuerySet(Line).bulk_create([line])


def test_times_are_stored_and_expire_without_time_zones(shop, cart, settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    later = timezone.now() + timedelta(minutes=1)

    @recalc.derived(shop.Coupon, fields=["valid_until"], depends_on=["amount"])
    def validity(coupon):
        return {"valid_until": later, recalc.EXPIRES: later}

    install.install()
    drain_all(jobs["validity"])
    key = shop.Coupon.objects.get().pk
    assert validity.refresh(key) == {"valid_until": later}
    assert validity.state(key) == "current"
    assert 0 < Expiry.objects.get().at_ms - now_ms() <= 60_000


def test_confirmed_orders_survive_dumpdata_and_loaddata(transactional_db, tmp_path):
    order = Order.objects.create(currency="EUR")
    Line.objects.create(order=order, quantity=1, unit_price=10, tax_rate=0)
    confirm(order.pk, actor="test")
    dump = str(tmp_path / "dump.json")
    call_command("dumpdata", "recalc", "orders", output=dump, stdout=StringIO())
    call_command("flush", interactive=False)
    call_command("loaddata", dump, stdout=StringIO())
    settle()
    order = Order.objects.get()
    assert (order.totals.frozen, order.totals.total, order.lines.count()) == (True, 1000, 1)

"""A project's own models under `recalc`, through its migrations, workers and admin."""

import json
import shutil
import sys
import textwrap

import pytest
from playwright.sync_api import expect

from tests.support.bookshop import Bookshop
from tests.support.processes import Process
from tests.support.stack import ROOT
from tests.support.waiting import wait_until

MODELS = """
from django.db import models

class Cart(models.Model):
    total = models.IntegerField(default=0)

class Item(models.Model):
    cart = models.ForeignKey(Cart, models.CASCADE, related_name="items")
    {fields}
"""
DERIVED = """
import recalc
from django.db.models import F, Sum
from books.models import Cart

total = recalc.annotated(Cart, total=Sum({formula}, default=0), quiet_ms=50)
"""
MIGRATION = """
from django.db import migrations as m, models

class Migration(m.Migration):
    dependencies = [("books", "{previous}")]
    operations = [{operations}]
"""
QUANTITY, EXTRA = "quantity = models.IntegerField()", "extra = models.IntegerField(default=0)"


class Project(Bookshop):
    def __init__(self, stack):
        super().__init__(stack, ROOT / "examples/bookshop")
        shutil.rmtree(self.home / "books")
        (self.home / "books/migrations").mkdir(parents=True)
        for package in "books", "books/migrations":
            (self.home / package / "__init__.py").touch()
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"
        self.declare(f"{QUANTITY}; {EXTRA}", 'F("items__quantity") + F("items__extra")')
        self.manage("makemigrations", "books")
        self.manage("migrate")
        self.latest = "0001_initial"
        self.write("INSERT INTO books_cart (id, total) VALUES (1, 0)")
        self.write("INSERT INTO books_item (cart_id, quantity, extra) VALUES (1, 2, 100)")

    def declare(self, fields, formula):
        (self.home / "books/models.py").write_text(MODELS.format(fields=fields))
        (self.home / "books/derived.py").write_text(DERIVED.format(formula=formula))

    def manage(self, *arguments):
        return self.run("manage.py", *arguments)

    def write(self, query):
        self.stack.sql(query, watched=True)

    def migrate(self, *operations):
        text = MIGRATION.format(previous=self.latest, operations=", ".join(operations))
        self.latest = f"{int(self.latest[:4]) + 1:04}_next"
        (self.home / f"books/migrations/{self.latest}.py").write_text(text)
        self.manage("migrate")

    def stored(self):
        return self.stack.sql("SELECT total FROM books_cart")[0][0]

    def flushed(self):
        self.manage("recalc", "flush")
        return self.stored()


@pytest.fixture
def project(make_stack):
    return Project(make_stack(migrated=False))


def test_migrations_of_watched_columns_run_and_lose_no_change(project):
    assert project.flushed() == 102

    project.write("UPDATE books_item SET quantity = 3")
    project.declare(
        f"count = models.IntegerField(); {EXTRA}", 'F("items__count") + F("items__extra")'
    )
    project.migrate('m.RenameField("item", "quantity", "count")')
    assert project.flushed() == 103

    wide = "count = models.BigIntegerField()"
    project.declare(f"{wide}; {EXTRA}", 'F("items__count") + F("items__extra")')
    project.migrate(
        'm.AlterField("item", "count", models.BigIntegerField())',
        'm.RunSQL("UPDATE books_item SET count = 4")',
    )
    assert project.flushed() == 104

    project.migrate('m.RunSQL("UPDATE books_item SET count = 5")')
    assert project.flushed() == 105

    project.migrate('m.RunSQL("SELECT 1")')
    assert project.stack.sql("SELECT count(*) FROM recalc_change") == [(0,)]

    project.declare(wide, '"items__count"')
    project.migrate('m.RemoveField("item", "extra")')
    assert project.flushed() == 5
    project.write("UPDATE books_item SET count = 6")
    assert project.flushed() == 6


def test_a_worker_insists_on_the_triggers_and_migrate_makes_up_for_their_absence(project):
    assert project.flushed() == 102
    assert "Triggers removed" in project.manage("recalc", "unwatch")
    project.write("UPDATE books_item SET quantity = 3")
    assert project.stack.sql("SELECT count(*) FROM recalc_change") == [(0,)]

    command = [sys.executable, "-m", "celery", "-A", "bookshop", "worker", "-c1"]
    refused = Process(command, project.home / "refused.log", env=project.env, cwd=project.home)
    project.stack.processes.append(refused)
    wait_until(lambda: refused.returncode is not None)
    assert refused.returncode != 0
    assert "The triggers of cart_total are missing or out of date" in refused.log

    project.manage("migrate")
    project.start_worker()
    wait_until(lambda: project.stored() == 103)
    project.write("UPDATE books_item SET quantity = 4")
    wait_until(lambda: project.stored() == 104)

    project.manage("migrate", "recalc", "zero")
    project.write("UPDATE books_item SET quantity = 5")


def test_an_error_reaches_sentry_once_with_its_job_and_key(project):
    events = project.home / "events.jsonl"
    assert project.flushed() == 102  # so that only the new formula makes it run
    (project.home / "books/derived.py").write_text(
        textwrap.dedent(f"""
        import json
        import recalc
        import sentry_sdk
        from sentry_sdk.transport import Transport
        from books.models import Cart

        class ToFile(Transport):
            def capture_envelope(self, envelope):
                if event := envelope.get_event():
                    with open({str(events)!r}, "a") as file:
                        print(json.dumps(event), file=file)

        sentry_sdk.init("http://key@127.0.0.1/1", transport=ToFile)

        @recalc.derived(Cart, fields=["total"], depends_on=["items__quantity"], quiet_ms=50)
        def cart_total(cart):
            return {{"total": 1 // 0}}
        """)
    )
    project.manage("migrate")
    project.start_worker()
    failed = "SELECT 1 FROM recalc_state_cart_total WHERE generation = parked_generation"
    wait_until(lambda: project.stack.sql(failed))

    [event] = map(json.loads, events.read_text().splitlines())
    assert event["tags"].items() >= {"job": "cart_total", "key": "1"}.items()
    assert event["exception"]["values"][-1]["type"] == "ZeroDivisionError"


def test_a_models_own_admin_shows_a_live_badge_and_value(make_stack, open_admin):
    stack = make_stack({"DJANGO_SETTINGS_MODULE": "tests.support.shop.settings"})
    stack.manage("migrate", "--run-syncdb")
    stack.sql("INSERT INTO shop_cart (id, note, total) VALUES (1, '', 0)", watched=True)
    stack.start_web()
    listing, form = open_admin(stack), open_admin(stack)
    listing.goto("/admin/shop/cart/?recalc_state=pending")
    form.goto("/admin/shop/cart/1/change/")
    expect(listing.locator(".recalc-state")).to_have_text("Pending")

    stack.start_worker()
    stack.sql("INSERT INTO shop_wrapping (cart_id, fee) VALUES (1, 2.5)", watched=True)
    for page in listing, form:
        expect(page.locator("td.field-total, .field-total .readonly")).to_have_text("2.50")
        expect(page.locator(".recalc-state")).to_have_text("Current")
    listing.reload()
    expect(listing.locator(".recalc-state")).to_have_count(0)

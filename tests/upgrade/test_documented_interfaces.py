"""A program that follows a release's manual works on today's code."""

import subprocess
import sys
from importlib.util import find_spec
from pkgutil import resolve_name

import pytest
from django.contrib.auth.models import Permission
from django.core.management import execute_from_command_line

from tests.support.bookshop import Bookshop
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until
from tests.upgrade.manual import OPTION, Manual

# The manual names these without their module or class.
IMPLIED_NAMES = {
    "orders.pricing.errors.PricingError",
    "orders.pricing.errors.ProviderUnavailableError",
    *(f"recalc.Job.{name}" for name in ("touch", "touch_many", "remote", "concurrency")),
    *(f"recalc.Job.{name}" for name in ("on_change", "on_delete", "exempt_from_audit")),
}


@pytest.fixture(scope="module")
def manual(release):
    return Manual(release)


def test_every_dotted_name_is_importable_or_a_permission(manual, db):
    names = manual.dotted_names()
    assert names >= {
        *("recalc.Job", "recalc.testing.settle", "recalc.sources.TouchingQuerySet"),
        *("recalc.monitor.views.readyz", "orders.pricing.tax.figures", "orders.files"),
    }
    permissions = Permission.objects.values_list("content_type__app_label", "codename")
    broken = {}
    for name in (names | IMPLIED_NAMES) - set(map(".".join, permissions)):
        try:
            resolve_name(name)
        except (ImportError, AttributeError) as error:
            broken[name] = error
    assert broken == {}


def test_every_command_takes_the_options_that_were_shown(manual, capsys):
    commands = manual.commands()
    assert "--repair" in commands["recalc audit"]
    assert "--decimal-mark" in commands["import_orders"]
    del commands["test"], commands["celery"]  # ./run's own, and tested below
    for command, options in commands.items():
        with pytest.raises(SystemExit) as stop:
            execute_from_command_line(["manage.py", *command.split(), "--help"])
        assert stop.value.code == 0, command
        assert options - set(OPTION.findall(capsys.readouterr().out)) == set(), command


def test_the_celery_commands_and_the_benchmarks_are_there(manual):
    assert manual.celery_commands() >= {"worker", "flower"}
    listing = subprocess.check_output([sys.executable, "manage.py", "celery", "--help"], cwd=ROOT)
    assert manual.celery_commands() <= set(listing.decode().split())
    assert "benchmarks.chaos" in manual.runnable_modules()
    assert [name for name in manual.runnable_modules() if not find_spec(name)] == []


def test_the_example_provider_prices_an_order_under_the_documented_settings(
    manual, make_stack, tmp_path
):
    [provider] = [code for code in manual.code("python") if "class TenPercent" in code]
    (tmp_path / "own_pricing.py").write_text(provider)
    settings = manual.default_settings()
    assert {"RECALC_QUIET_MS", "ORDERS_KEEP_EVENTS_DAYS"} <= settings.keys()
    settings |= {"ORDERS_PRICING_PROVIDER": "own_pricing.TenPercent", "PYTHONPATH": str(tmp_path)}
    stack = make_stack(settings)
    file = tmp_path / "orders.csv"
    file.write_text("reference,quantity,unit_price,shipping_amount\nA-1,2,10,5\n")
    stack.manage("import_orders", file, "--currency", "EUR")
    stack.manage("recalc", "flush")
    assert stack.sql("SELECT tax, total FROM orders_totals") == [(250, 2750)]


@pytest.fixture
def bookshop(release, database):
    with Stack(database, migrated=False) as stack:
        yield Bookshop(stack, release / "examples/bookshop")


def test_the_example_project_passes_its_checks_and_tests(bookshop):
    bookshop.run("manage.py", "check", "--fail-level=WARNING")
    bookshop.run("manage.py", "makemigrations", "--check", "--dry-run")
    assert "1 passed" in bookshop.run("-m", "pytest", "-q", "books")


def test_the_example_project_upgrades_its_engine_and_runs_on_a_worker(bookshop, release):
    def add_book(title, *stars):
        bookshop.run(
            *("manage.py", "shell", "--command"),
            f"book = Book.objects.create(title={title!r})\n"
            f"for stars in {stars}: book.review_set.create(stars=stars)",
        )

    def ratings():
        query = "SELECT reviews, average FROM books_rating WHERE generation = settled_generation"
        return {reviews: float(average) for reviews, average in bookshop.stack.sql(query)}

    bookshop.use_engine(release)
    bookshop.run("manage.py", "migrate")
    add_book("Emma", 5, 4, 4)

    bookshop.use_engine(ROOT)
    bookshop.run("manage.py", "migrate")
    bookshop.start_worker()
    add_book("Persuasion", 2, 3)
    wait_until(lambda: ratings() == {3: 4.33, 2: 2.5}, what="both ratings")

"""The bookshop example, run as its own project with nothing of this one but `recalc`."""

import re
import shutil
import subprocess
import sys
from uuid import uuid4

import pytest

from tests.support.processes import Process
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until

EXAMPLE = ROOT / "examples/bookshop"


class Bookshop:
    def __init__(self, stack):
        self.stack, self.home = stack, stack.data_dir
        shutil.copytree(EXAMPLE, self.home, ignore=shutil.ignore_patterns("db.sqlite3*"))
        (self.home / "recalc").symlink_to(ROOT / "recalc")
        # These shadow the product's packages, wherever they may be installed.
        for name in "config", "orders":
            (self.home / f"{name}.py").write_text(
                "raise AssertionError('Not for recalc to import')"
            )
        self.env = {name: value for name, value in stack.env.items() if not name.startswith("PG")}
        self.env |= {"DJANGO_SETTINGS_MODULE": "bookshop.settings", "PYTHONPATH": str(self.home)}
        if stack.postgres:
            self.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(stack.postgres.port)}
            self.env |= {"PGUSER": "postgres", "PGDATABASE": "postgres"}

    def run(self, *arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, env=self.env, cwd=self.home, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_worker(self):
        command = [sys.executable, "-m", "celery", "-A", "bookshop", "worker", "-c2", "-linfo"]
        worker = Process(command, self.stack.directory / "worker.log", env=self.env, cwd=self.home)
        self.stack.processes.append(worker)
        worker.wait_ready(lambda: " ready." in worker.log)
        return worker


@pytest.fixture
def shop(database):
    with Stack(database, migrated=False) as stack:
        yield Bookshop(stack)


def test_a_worker_debounces_backfills_and_audits_ratings(shop):
    shop.run("manage.py", "check", "--fail-level=WARNING")
    shop.run("manage.py", "makemigrations", "books", "--check")
    shop.run("manage.py", "migrate")
    worker = shop.start_worker()
    shop.run(
        *("manage.py", "shell", "--command"),
        "book = Book.objects.create(title='Emma')\n"
        "for stars in 5, 4, 4: book.review_set.create(stars=stars)",
    )

    def ratings():
        query = "SELECT reviews, average FROM books_rating WHERE generation = settled_generation"
        return sorted((reviews, str(average)) for reviews, average in shop.stack.sql(query))

    wait_until(lambda: ratings() == [(3, "4.33")])
    assert "job=rating kind=live" in wait_until(lambda: "batch job" in worker.log and worker.log)

    shop.stack.sql("INSERT INTO books_book (id, title) VALUES (%s, 'Persuasion')", uuid4().hex)
    assert "rating: 1 marked" in shop.run("manage.py", "recalc", "backfill")
    wait_until(lambda: ratings() == [(0, "None"), (3, "4.33")])

    shop.stack.sql("UPDATE books_review SET stars = 1 WHERE stars = 5")
    assert "2 checked, 1 drifted, 1 repaired" in shop.run(
        "manage.py", "recalc", "audit", "--repair"
    )
    assert float(ratings()[1][1]) == 3
    assert "rating" in shop.run("manage.py", "recalc", "status", "--json")


def test_the_examples_own_test_passes_with_no_worker_and_no_redis(shop):
    shop.stack.redis.stop()
    assert "1 passed" in shop.run("-m", "pytest", "-q", "books")


def test_the_page_shows_the_example_as_it_is():
    page = (ROOT / "docs/reuse.md").read_text()
    excerpts = re.findall(r"```python\n# (\S+\.py)\n(.*?)```", page, re.DOTALL)
    assert len(excerpts) == page.count("```python") >= 4
    for path, code in excerpts:
        assert code in (EXAMPLE / path).read_text(), path

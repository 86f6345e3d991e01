"""The bookshop example, run as its own project with nothing of this one but `recalc`."""

import re
from uuid import uuid4

import pytest

from tests.support.bookshop import Bookshop
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until

EXAMPLE = ROOT / "examples/bookshop"


@pytest.fixture
def shop(database):
    with Stack(database, migrated=False) as stack:
        yield Bookshop(stack, EXAMPLE)


def test_a_worker_debounces_backfills_and_audits_ratings(shop):
    shop.run("manage.py", "check", "--fail-level=WARNING")
    shop.run("manage.py", "makemigrations", "books", "--check")
    shop.run("manage.py", "migrate")
    worker = shop.start_worker()
    shop.run(
        *("manage.py", "shell", "--command"),
        "book = Book.objects.create(title='Emma')\n"
        "for stars in 5, 4, 4: book.reviews.create(stars=stars)",
    )

    def ratings():
        query = """SELECT review_count, average FROM books_book
            JOIN recalc_state_rating ON uuid_key = id AND generation = settled_generation"""
        return sorted((reviews, str(average)) for reviews, average in shop.stack.sql(query))

    wait_until(lambda: ratings() == [(3, "4.33")])
    assert "job=rating kind=live" in wait_until(lambda: "batch job" in worker.log and worker.log)

    shop.stack.sql(
        "INSERT INTO books_book (id, title, review_count) VALUES (%s, 'Persuasion', 9)", uuid4().hex
    )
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
    excerpts = [(path, code) for path, code in excerpts if path.startswith("books")]
    assert len(excerpts) >= 2
    for path, code in excerpts:
        assert code in (EXAMPLE / path).read_text(), path

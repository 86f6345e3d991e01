"""The engine alone, beside what its users run: Sentinel, RabbitMQ and Sentry."""

import json
from collections import Counter

import pytest

from tests.support import programs
from tests.support.bookshop import Bookshop
from tests.support.rabbitmq import RabbitServer
from tests.support.sentinel import SentinelGroup
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until

# The real client, with a transport that writes to a file what it would have sent.
SENTRY = """
import sentry_sdk

class ToFile(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        with open("sentry.out", "ab") as sent:
            sent.write(envelope.serialize())

sentry_sdk.init("http://key@127.0.0.1/1", transport=ToFile, traces_sample_rate=1)
"""
CHORES = """
import recalc

@recalc.chore("tick", every_ms=100)
def tick():
    with open("ticks", "a") as ticks:
        print(file=ticks)
"""


@pytest.fixture
def shop():
    with Stack(migrated=False) as stack:
        shop = Bookshop(stack, ROOT / "examples/bookshop")
        shop.run("manage.py", "migrate")
        yield shop


def append(file, code):
    file.write_text(file.read_text() + code)


def review_a_new_book(shop):
    """Returns once a worker has rated it."""
    code = "Book.objects.create(title='Emma').reviews.create(stars=4)"
    shop.run("manage.py", "shell", "--command", code)
    query = "SELECT DISTINCT review_count FROM books_book"
    wait_until(lambda: shop.stack.sql(query) == [(1,)], what="the rating")


def test_the_engine_follows_a_sentinel_failover(shop):
    with SentinelGroup() as redis:
        shop.env["REDIS_URL"] = redis.url
        shop.start_worker()
        review_a_new_book(shop)
        redis.fail_over()
        review_a_new_book(shop)


def test_rabbitmq_serves_as_the_broker_and_may_restart(shop):
    programs.require("rabbitmq-server")
    with RabbitServer() as rabbit:
        app = shop.home / "bookshop/celery.py"
        own = f"{{'broker_url': '{rabbit.url}'}}"
        app.write_text(app.read_text().replace("broker_settings(settings.RECALC_REDIS_URL)", own))
        append(shop.home / "bookshop/settings.py", "RECALC_LEASE_MS = 2000")
        worker = shop.start_worker()
        assert "Connected to amqp://" in worker.log
        review_a_new_book(shop)
        rabbit.kill()
        wait_until(lambda: "Dispatch is paused" in worker.log)
        rabbit.start()
        review_a_new_book(shop)
    assert shop.stack.redis.client.keys("_kombu*") == []


def test_sentry_traces_batches_but_no_chore(shop):
    append(shop.home / "bookshop/celery.py", SENTRY)
    append(shop.home / "books/models.py", CHORES)
    sent, ticks = shop.home / "sentry.out", shop.home / "ticks"
    sent.touch()
    shop.start_worker()
    wait_until(lambda: ticks.exists() and len(ticks.read_text()) > 10)
    review_a_new_book(shop)

    wait_until(lambda: '"name":"recalc.batch"' in sent.read_text(), what="the batch's trace")
    items = (item for line in sent.read_text().splitlines() for item in _spans(line))
    traces = Counter(span["name"] for span in items if span["is_segment"])
    assert "recalc.chore" not in traces
    # The checks at start-up make a few queries, but nothing is traced tick after tick.
    assert max(traces.values()) < 10


def _spans(line):
    return [item for item in json.loads(line).get("items", []) if "is_segment" in item]

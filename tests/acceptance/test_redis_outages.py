"""Redis fills up, is demoted and fails over under real workers and Flower. None is restarted."""

import time

import httpx
import pytest

from benchmarks.oracle import stale_count
from tests.support.api import LINE
from tests.support.editors import Editors
from tests.support.processes import free_port
from tests.support.sentinel import PASSWORD, SENTINEL_PASSWORD, SentinelGroup
from tests.support.stack import FLOWER_LOGIN
from tests.support.waiting import wait_until

QUICK = {"RECALC_QUIET_MS": "100", "RECALC_LEASE_MS": "2000"}


def create(stack):
    order = {"currency": "EUR", "lines": [LINE]}
    return stack.http.post("/api/orders", json=order).raise_for_status().json()["id"]


def catch_up(stack):
    wait_until(lambda: not stale_count(stack), what="all totals")


def ask(flower, path):
    response = httpx.get(flower.url + path, auth=FLOWER_LOGIN, trust_env=False, timeout=60)
    return response.raise_for_status().json()


def wait_for_a_new_batch(flower, stack):
    known = ask(flower, "/api/tasks").keys()

    def shown():
        create(stack)
        return ask(flower, "/api/tasks").keys() - known

    wait_until(shown, what="a new batch in Flower", every=0.5)
    assert list(ask(flower, "/api/workers?status=1").values()) == [True]


@pytest.mark.parametrize(
    ("fault", "cure", "cause"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "Redis is full"),
        (f"REPLICAOF 127.0.0.1 {free_port()}", "REPLICAOF NO ONE", "Redis is a read-only replica"),
    ],
    ids=["full", "demoted"],
)
def test_workers_outlive_a_redis_that_refuses_writes(make_stack, tmp_path, fault, cure, cause):
    faulty = {"ORDERS_PRICING_PROVIDER": "tests.support.faulty.Faulty", "GATES": str(tmp_path)}
    stack = make_stack(env=QUICK | faulty)
    stack.start_web("--workers=1")
    busy = stack.start_worker("--concurrency=2")
    stack.http.post("/api/orders", json={"currency": "EUR", "postal_code": "gate"})
    wait_until(lambda: list(tmp_path.iterdir()))

    stack.redis.client.execute_command(*fault.split())
    (tmp_path / "open").touch()
    late = stack.start_worker("--concurrency=1", wait=False)
    create(stack)
    late.wait_ready(lambda: late.log.count("Trying to") > 2, 40)
    assert cause in stack.manage("recalc", "status").stdout

    stack.redis.client.execute_command(*cure.split())
    catch_up(stack)
    late.wait_ready(lambda: " ready." in late.log)
    assert (busy.returncode, late.returncode) == (None, None)
    assert "Frequent restarts" not in busy.log + late.log


def test_flower_is_back_within_seconds_of_a_long_outage(make_stack):
    stack = make_stack(env=QUICK)
    stack.start_web("--workers=1")
    flower = stack.start_flower()
    stack.redis.kill()
    time.sleep(16)  # By itself, Flower would try after 14 s, and next after 30 s.
    stack.redis.start()
    wait_until(stack.redis.client.pubsub_numpat, 10, what="Flower to listen again")
    stack.start_worker("--concurrency=2")
    wait_for_a_new_batch(flower, stack)


def test_sentinel_failovers_under_edits_lose_nothing(make_stack):
    with SentinelGroup() as redis:
        stack = make_stack(env=QUICK | {"REDIS_URL": redis.url})
        stack.start_web("--workers=1")
        stack.start_worker("--concurrency=2")
        flower = stack.start_flower()
        with Editors(stack, count=2) as editors:
            wait_for_a_new_batch(flower, stack)
            for silently in False, True:
                redis.heal()
                redis.fail_over(silently=silently)
                editors.wait_for_edits()
                wait_for_a_new_batch(flower, stack)
        editors.assert_nothing_lost()
        assert editors.refused == []
        assert [process.returncode for process in stack.processes] == [None] * 3
        logs = stack.logs(10_000)
        assert (PASSWORD in logs, SENTINEL_PASSWORD in logs) == (False, False)


def test_flowers_broker_tab_follows_the_sentinels(make_stack):
    with SentinelGroup() as redis:
        stack = make_stack(env={"REDIS_URL": redis.url})
        flower = stack.start_flower()
        stack.manage("celery", "call", "celery.accumulate")
        queues = ask(flower, "/api/queues/length")["active_queues"]
        assert queues == [{"name": "recalc", "messages": 1}]


def test_a_message_deleted_from_the_broker_is_sent_again(make_stack):
    stack = make_stack(env=QUICK)
    redis = stack.redis.client
    stack.start_web("--workers=1")
    stack.start_worker()
    stack.manage("celery", "control", "--timeout=3", "cancel_consumer", "recalc")
    create(stack)
    wait_until(lambda: b"recalc.batch" in b"".join(redis.lrange("recalc", 0, -1)))

    assert (redis.delete("recalc"), stale_count(stack)) == (1, 1)
    stack.manage("celery", "control", "--timeout=3", "add_consumer", "recalc")

    catch_up(stack)
    counters = redis.hgetall("recalc:job:totals:counters")
    assert (b"resent" in counters, b"swept" in counters) == (True, False)

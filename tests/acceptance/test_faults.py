"""Real workers and servers are killed, hung and restarted, and every total still ends right."""

import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

from benchmarks.data import populate
from benchmarks.load import Request, send
from benchmarks.oracle import wrong_totals
from tests.support.waiting import wait_until

LINE = {"quantity": "1", "unit_price": "10.00", "tax_rate": "0"}
QUICK = {
    "ORDERS_PRICING_PROVIDER": "tests.support.faulty.Faulty",
    "RECALC_QUIET_MS": "100",
    "RECALC_LEASE_MS": "1500",
}


@pytest.fixture
def stack(make_stack, tmp_path):
    stack = make_stack(env=QUICK | {"GATES": str(tmp_path)})
    stack.web = stack.start_web("--workers=1")
    return stack


def create(stack, fault=""):
    order = {"currency": "EUR", "postal_code": fault, "lines": [LINE]}
    response = stack.http.post("/api/orders", json=order)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def add_line(stack, order):
    return stack.http.patch(f"/api/orders/{order}/lines", json={"add": [LINE]})


def final_total(stack, order):
    def settled():
        response = stack.http.get(f"/api/orders/{order}/totals?wait=5")
        return response.status_code == 200 and response.json()["total"]

    return wait_until(settled)


def unsettled(stack):
    query = "SELECT order_id FROM orders_totals WHERE settled_generation < generation"
    return [order for (order,) in stack.sql(query)]


def counter(stack, name):
    return int(stack.redis.client.hget("recalc:job:totals:counters", name) or 0)


def test_a_killed_workers_orders_settle_on_another(stack, tmp_path):
    orders = [create(stack, "gate") for _ in range(5)]
    victim = stack.start_worker()
    wait_until(lambda: list(tmp_path.iterdir()))
    victim.kill()
    (tmp_path / "open").touch()
    stack.start_worker()
    assert [final_total(stack, order) for order in orders] == ["10.00"] * 5
    assert counter(stack, "crashed") >= 1
    assert stack.sql("SELECT count(*) FROM orders_event") == [(5,)]


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_an_order_that_takes_its_worker_down_is_parked_alone(stack, fault):
    orders = [create(stack, fault if index == 4 else "") for index in range(10)]
    stack.start_worker(env={"RECALC_TIMEOUT_MS": "4000"})
    bad = f"/api/orders/{orders[4]}"
    wait_until(lambda: stack.http.get(f"{bad}/totals").status_code == 409, timeout=120, every=0.3)
    assert "killed or hung a worker" in stack.http.get(f"{bad}/totals").text
    assert unsettled(stack) == [orders[4]]

    stack.http.patch(bad, json={"postal_code": ""})
    assert final_total(stack, orders[4]) == "10.00"


def test_sigterm_finishes_what_is_running_and_takes_nothing_new(stack, tmp_path):
    running = create(stack, "gate")
    worker = stack.start_worker()
    wait_until(lambda: list(tmp_path.iterdir()))
    worker.signal(signal.SIGTERM)
    wait_until(lambda: not stack.redis.client.zcard("recalc:workers"))
    later = create(stack)
    (tmp_path / "open").touch()
    assert worker.wait(60) == 0
    assert (unsettled(stack), final_total(stack, running)) == ([later], "10.00")

    stack.start_worker()
    assert final_total(stack, later) == "10.00"
    assert counter(stack, "crashed") == 0


def test_sigterm_does_not_wait_for_a_hung_batch(stack, tmp_path):
    order = create(stack, "gate")
    worker = stack.start_worker(env={"RECALC_TIMEOUT_MS": "3000"})
    wait_until(lambda: list(tmp_path.iterdir()))
    worker.signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    (tmp_path / "open").touch()
    stack.start_worker()
    assert final_total(stack, order) == "10.00"


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_edits_are_accepted_through_a_redis_outage_and_catch_up(stack, fault):
    worker = stack.start_worker()
    order = create(stack)
    final_total(stack, order)
    getattr(stack.redis, fault)()
    assert [add_line(stack, order).status_code for _ in range(20)] == [202] * 20
    wait_until(lambda: "Dispatch is paused" in worker.log)
    waited = stack.http.get(f"/api/orders/{order}/totals?wait=1")
    assert (waited.status_code, waited.json()["state"]) == (202, "pending")

    stack.redis.thaw()
    stack.redis.start()
    assert final_total(stack, order) == "210.00"


def test_a_worker_outlives_a_redis_restart_in_the_middle_of_a_batch(stack, tmp_path):
    order = create(stack, "gate")
    worker = stack.start_worker()
    wait_until(lambda: list(tmp_path.iterdir()))
    stack.redis.kill()
    wait_until(lambda: "Connection to broker lost" in worker.log)
    wait_until(lambda: "Cannot connect" in worker.log or worker.returncode)
    stack.redis.start()
    wait_until(lambda: worker.log.count("Connected to redis") > 1)
    (tmp_path / "open").touch()
    assert final_total(stack, order) == "10.00"
    assert final_total(stack, create(stack)) == "10.00"


def test_a_database_outage_gives_503_and_everything_reconnects(stack):
    if not stack.postgres:
        pytest.skip("SQLite is a file, with no server to lose.")
    waiting = create(stack)
    stack.postgres.kill()
    worker = stack.start_worker()
    admin_page = stack.http.get("/admin/", headers={"Cookie": f"sessionid={'a' * 32}"})
    for refused in add_line(stack, waiting), admin_page:
        assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    wait_until(lambda: "The database is unavailable" in worker.log)

    stack.postgres.start()
    assert final_total(stack, waiting) == "10.00"
    stack.postgres.restart()
    assert add_line(stack, waiting).status_code == 202
    assert final_total(stack, waiting) == "20.00"


def test_reject_answers_503_when_the_backlog_is_full(make_stack):
    stack = make_stack(env={"RECALC_CAPACITY": "1", "RECALC_WHEN_FULL": "reject"})
    stack.start_web("--workers=1")
    waiting = create(stack)
    refused = stack.http.post("/api/orders", json={"currency": "EUR"})
    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    assert add_line(stack, waiting).status_code == 202
    assert stack.sql("SELECT count(*) FROM orders_order") == [(1,)]


@pytest.mark.parametrize("pool", ["threads", "solo"])
def test_other_pools_do_the_job(stack, pool):
    stack.start_worker(f"--pool={pool}")
    assert final_total(stack, create(stack)) == "10.00"


@pytest.mark.parametrize(("options", "most"), [((), 4), (("--autoscale=8,4",), 8)])
def test_the_pool_is_bounded_and_can_grow(stack, tmp_path, options, most):
    orders = [create(stack, "gate") for _ in range(12)]
    stack.start_worker(*options, env={"RECALC_BATCH_SIZE": "1", "RECALC_LEASE_MS": "10000"})
    wait_until(lambda: len(list(tmp_path.iterdir())) == most)
    assert stack.redis.client.zcard("recalc:job:totals:due") == 12 - most
    (tmp_path / "open").touch()
    assert {final_total(stack, order) for order in orders} == {"10.00"}
    assert len(list(tmp_path.glob("arrived-*"))) == most


def test_two_nodes_share_one_backlog(make_stack):
    stack = make_stack(env={"RECALC_BATCH_SIZE": "50"})
    nodes = [stack.start_worker("--concurrency=2") for _ in range(2)]
    populate(stack, 3000, lines=2)
    wait_until(lambda: counter(stack, "settled") == 3000)
    assert (wrong_totals(stack), counter(stack, "computed")) == ([], 3000)
    assert all("batch job=totals" in node.log for node in nodes)


def test_a_rolling_restart_under_load_loses_nothing(make_stack):
    stack = make_stack(env={"RECALC_QUIET_MS": "50"})
    ids = populate(stack, 50, lines=1)
    stack.start_web("--workers=1")
    nodes = [stack.start_worker("--concurrency=2") for _ in range(2)]
    edits = (Request("PATCH", f"/api/orders/{ids[n % 50]}/lines", {"add": [LINE]}) for n in count())
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(
            send, stack.url, edits, token=stack.token, connections=4, rate=60, stop=stop
        )
        try:
            for node in nodes:
                assert node.terminate() == 0
                fresh = stack.start_worker("--concurrency=2")
                wait_until(lambda fresh=fresh: "batch job=totals" in fresh.log)
        finally:
            stop.set()
    run = load.result()
    wait_until(lambda: not unsettled(stack))
    assert set(run.statuses) == {202}
    assert stack.sql("SELECT count(*) FROM orders_line") == [(50 + len(run.answers),)]
    assert (wrong_totals(stack), counter(stack, "crashed")) == ([], 0)


def back_up(stack, file):
    """Returns the function that restores the backup."""
    if stack.postgres:
        url, tool = stack.postgres.url, stack.postgres.tool
        subprocess.run([tool("pg_dump"), "--format=custom", f"--file={file}", url], check=True)
        command = [tool("pg_restore"), "--clean", f"--dbname={url}", file]
        return lambda: subprocess.run(command, check=True)

    def copy(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    copy(stack.data_dir / "db.sqlite3", file)
    return lambda: copy(file, stack.data_dir / "db.sqlite3")


def test_a_restored_database_wins_over_newer_tokens_in_redis(stack, tmp_path):
    edited, untouched = create(stack), create(stack)
    restore = back_up(stack, tmp_path / "backup")
    for order in (edited, untouched) * 5:
        add_line(stack, order)
    stack.web.terminate()
    restore()
    assert stack.redis.client.get(f"recalc:job:totals:token:{edited}") == b"6"

    stack.start_web("--workers=1")
    assert add_line(stack, edited).json()["generation"] == 2
    stack.start_worker()
    assert (final_total(stack, edited), final_total(stack, untouched)) == ("20.00", "10.00")

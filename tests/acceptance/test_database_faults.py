"""The real product on a PostgreSQL that fails over, turns read-only or holds locks."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from tests.support.api import LINE, problem
from tests.support.bookshop import Bookshop
from tests.support.editors import Editors
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until

ORDER = {"currency": "EUR", "lines": [LINE]}
QUICK = {"RECALC_QUIET_MS": "50", "RECALC_MAX_WAIT_MS": "200"}


@pytest.fixture(autouse=True)
def _only_on_postgresql(database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")


def test_a_failover_under_edits_loses_nothing_and_needs_no_restart(make_stack):
    stack = make_stack(QUICK)
    stack.add_standby()
    processes = stack.start_web(), stack.start_worker("--concurrency=2")

    with Editors(stack) as editors:
        editors.wait_for_edits()
        stack.fail_over_postgres()
        editors.wait_for_edits()

    assert editors.refused
    editors.assert_nothing_lost()
    for process in processes:
        assert process.returncode is None
        assert "Traceback" not in process.log


def sessions(stack, condition):
    others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
    return len(stack.sql(f"SELECT 1 FROM pg_stat_activity WHERE {others} AND {condition}"))


def create_orders(stack, count):
    return [stack.http.post("/api/orders", json=ORDER).json()["id"] for _ in range(count)]


def test_edits_to_locked_orders_get_503_and_stall_nothing_else(make_stack):
    stack = make_stack()
    stack.start_web()
    http = stack.http
    free, *locked = create_orders(stack, 25)

    with psycopg.connect(stack.postgres.url) as holder, ThreadPoolExecutor(48) as pool:
        holder.execute("SELECT FROM orders_totals WHERE order_id <> %s FOR UPDATE", [free])
        edits = [pool.submit(http.patch, f"/api/orders/{order}", json={}) for order in locked * 2]
        wait_until(lambda: sessions(stack, "wait_event_type = 'Lock'"), 10)
        while not all(edit.done() for edit in edits):
            assert http.get("/healthz", timeout=4).status_code == 200
            assert http.patch(f"/api/orders/{free}", json={}, timeout=4).status_code == 202
            time.sleep(0.1)

    for edit in edits:
        assert "holds a lock" in problem(edit.result(), 503)
        assert edit.result().headers["Retry-After"]
    assert http.patch(f"/api/orders/{locked[0]}", json={}).status_code == 202


def test_edits_wait_for_a_brief_lock_and_for_each_other(stack):
    [order] = create_orders(stack, 1)

    def edit(_=None):
        return stack.http.patch(f"/api/orders/{order}", json={}).status_code

    time.sleep(2)  # until any earlier test's crowd is forgotten
    with ThreadPoolExecutor(16) as pool:
        with psycopg.connect(stack.postgres.url) as holder:
            holder.execute("SELECT FROM orders_totals WHERE order_id = %s FOR UPDATE", [order])
            waiting = pool.submit(edit)
            time.sleep(1.5)
        assert waiting.result() == 202
        assert set(pool.map(edit, range(160))) == {202}


FREEZE_ONCE = """
import os, pathlib, signal

def freeze_once(settled, failed):
    if not (frozen := pathlib.Path("frozen")).exists():
        frozen.touch()
        os.kill(os.getpid(), signal.SIGSTOP)

rating.on_change = freeze_once
"""


def test_the_engine_alone_takes_over_from_a_worker_frozen_before_its_commit(database):
    with Stack(database, migrated=False) as stack:
        shop = Bookshop(stack, ROOT / "examples/bookshop")
        with (shop.home / "books/derived.py").open("a") as declarations:
            declarations.write(FREEZE_ONCE)
        shop.run("manage.py", "migrate")
        first = shop.start_worker()
        shop.run("manage.py", "shell", "-c", "Book.objects.create(title='Emma')")
        wait_until((shop.home / "frozen").exists)
        first.freeze()
        assert sessions(stack, "state = 'idle in transaction'")
        shop.start_worker()

        settled = "SELECT generation = settled_generation FROM recalc_state_rating"
        wait_until(lambda: stack.sql(settled) == [(True,)], timeout=30)


def test_a_read_only_database_gives_503_quietly_until_it_takes_writes_again(make_stack):
    stack = make_stack(QUICK | {"RECALC_SWEEP_MS": "100"})
    web, http = stack.start_web(), stack.http
    login = {"username": "admin", "password": "a long password"}
    password = {"DJANGO_SUPERUSER_PASSWORD": login["password"]}
    stack.manage(
        "createsuperuser", "--noinput", "--username=admin", "--email=a@b.example", env=password
    )
    order = f"/api/orders/{create_orders(stack, 1)[0]}"
    stack.postgres.configure("default_transaction_read_only", "on")
    worker = stack.start_worker("--concurrency=1")

    with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
        login["csrfmiddlewaretoken"] = browser.get("/admin/login/").cookies["csrftoken"]
        answers = [browser.post("/admin/login/", data=login), http.post(f"{order}/confirm")]
    answers += [http.patch(order, json={}) for _ in range(20)]
    assert {(each.status_code, "Retry-After" in each.headers) for each in answers} == {(503, True)}
    assert http.get(order).status_code == 200
    assert http.get("/readyz").json()["database"] == "read-only"
    assert "is read-only" in stack.manage("create_token", "shop", check=False).stderr
    wait_until(
        lambda: int(stack.redis.client.hget("recalc:job:totals:counters", "aborted") or 0) > 4
    )
    for process in web, worker:
        assert process.log.count("read-only transaction") == 1
        assert " ERROR " not in process.log

    stack.postgres.configure("default_transaction_read_only", "off")
    assert http.get(f"{order}/totals?wait=30").json()["state"] == "current"
    assert http.patch(order, json={}).status_code == 202


def test_a_primary_that_turns_read_only_is_left_for_the_new_one(make_stack):
    stack = make_stack(QUICK)
    standby = stack.add_standby()
    stack.start_web()
    stack.start_worker("--concurrency=1")

    with Editors(stack) as editors:
        editors.wait_for_edits()
        stack.postgres.configure("default_transaction_read_only", "on")
        wait_until(lambda: not sessions(stack, "backend_xid IS NOT NULL"))
        standby.promote()
        editors.wait_for_edits()

    editors.assert_nothing_lost()

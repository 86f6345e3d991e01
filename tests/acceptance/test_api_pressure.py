"""The API on a real server, when something is full, down or unusual."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest

from tests.support.api import LINE, problem
from tests.support.waiting import wait_until

ORDER = {"currency": "EUR", "lines": [LINE]}


def test_waiters_leave_threads_for_edits_and_wake_on_the_result(make_stack):
    # Nothing is priced until the test asks for it, however slow the machine.
    never_due = {"RECALC_QUIET_MS": "300000", "RECALC_MAX_WAIT_MS": "600000"}
    stack = make_stack(env={"RECALC_WEB_THREADS": "8", **never_due})
    stack.start_web("--workers=1")
    stack.start_worker("--concurrency=1")
    http = stack.http
    created = http.post("/api/orders", json=ORDER)
    totals, order = created.headers["Location"], f"/api/orders/{created.json()['id']}"

    with ThreadPoolExecutor(40) as pool:
        answers = as_completed([pool.submit(http.get, f"{totals}&wait=30") for _ in range(40)])
        turned_away = [each.result() for each in islice(answers, 36)]
        assert all(each.status_code == 202 and each.headers["Retry-After"] for each in turned_away)
        for _ in range(9):
            assert http.patch(f"{order}/lines", json={"add": [LINE]}).status_code == 202
        if stack.postgres:
            open_for_long = "xact_start < now() - interval '1 s' AND state LIKE 'idle in%'"
            assert stack.sql(f"SELECT pid FROM pg_stat_activity WHERE {open_for_long}") == []
        http.post(f"{order}/recalculate")
        assert [each.result().json()["total"] for each in answers] == ["100.00"] * 4


def test_a_full_backlog_refuses_before_saving_when_told_to(make_stack):
    stack = make_stack(
        env={"RECALC_WHEN_FULL": "reject", "RECALC_CAPACITY": "2", "RECALC_BATCH_SIZE": "2"}
    )
    stack.start_web()
    first, _, third = (stack.http.post("/api/orders", json=ORDER) for _ in range(3))
    assert "Too many recalculations" in problem(third, 503)
    assert third.headers["Retry-After"]
    assert stack.sql("SELECT count(*) FROM orders_order") == [(2,)]
    assert stack.http.patch(f"/api/orders/{first.json()['id']}", json={}).status_code == 202


def test_a_stopped_database_gives_503_until_it_is_back(make_stack, database):
    if database != "postgresql":
        pytest.skip("SQLite has no server to stop")
    stack = make_stack()
    stack.start_web()
    http = stack.http
    order = f"/api/orders/{http.post('/api/orders', json=ORDER).json()['id']}"
    stack.postgres.stop()
    for response in http.get(order), http.patch(order, json={}), http.post(f"{order}/confirm"):
        assert "database is unavailable" in problem(response, 503)
        assert response.headers["Retry-After"]
    stack.postgres.start()
    wait_until(lambda: http.patch(order, json={}).status_code == 202)


def in_chunks(body):
    return (body[start : start + 65536] for start in range(0, len(body), 65536))


@pytest.mark.parametrize("send", [bytes, in_chunks])
def test_bodies_with_and_without_a_stated_length(stack, send):
    def post(text):
        return stack.http.post("/api/orders", content=send(text.encode()))

    assert len(post(json.dumps(ORDER | {"lines": [LINE] * 3000})).json()["lines"]) == 3000
    assert "nested too deeply" in problem(post('{"a":' * 200_000), 400)
    assert "larger than the limit" in problem(post(" " * (10 * 1024 * 1024 + 1)), 413)

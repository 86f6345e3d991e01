"""Audits and two jobs on real workers, some of which are killed."""

import json
import signal
from datetime import UTC, datetime

from benchmarks import data
from tests.support.waiting import wait_until

QUICK_RECOVERY = {"RECALC_LEASE_MS": "2000", "RECALC_TIMEOUT_MS": "10000", "RECALC_AUDIT_AT": "off"}


def seen(stack):
    return stack.sql("SELECT coalesce(sum(checked + skipped), 0) FROM recalc_auditrun")[0][0]


def shell(stack, code):
    imports = "from recalc.engine.registry import jobs; from tests.support.lab.models import *"
    return stack.manage("shell", "--verbosity=0", "--command", f"{imports}\n{code}").stdout


def test_an_audit_survives_kills_and_repairs_each_order_once(make_stack):
    stack = make_stack(QUICK_RECOVERY | {"RECALC_BATCH_SIZE": "5"})
    ids = data.populate(stack, 3000, lines=2, settled=True)
    stack.sql("UPDATE orders_line SET unit_price = unit_price + 1 WHERE order_id % 7 = 0")
    planted = [(order,) for order in ids if order % 7 == 0]

    worker = stack.start_worker("--concurrency=3")
    command = stack.spawn("audit", "manage.py", "recalc", "audit", "--repair")
    wait_until(lambda: seen(stack) > 200)
    command.signal(signal.SIGINT)
    worker.kill()
    assert command.wait(60) == 130
    worker = stack.start_worker("--concurrency=3")
    before = seen(stack)
    wait_until(lambda: seen(stack) > before + 200)
    worker.kill()
    stack.redis.client.flushall()
    assert seen(stack) < len(ids)

    stack.start_worker("--concurrency=2")
    report = json.loads(stack.manage("recalc", "audit", "--repair", "--json").stdout)
    counts = report["checked"], report["drifted"], report["repaired"]
    assert counts == (len(ids), len(planted), len(planted))
    assert stack.sql("SELECT count(*) FROM recalc_auditrun") == [(1,)]
    assert stack.sql("SELECT order_id FROM orders_event ORDER BY order_id") == planted
    assert (
        stack.sql("SELECT order_id FROM orders_totals WHERE generation > 1 ORDER BY 1") == planted
    )
    assert stack.sql("SELECT max(generation) FROM orders_totals") == [(2,)]


def test_two_workers_start_one_nightly_audit(make_stack):
    stack = make_stack({"RECALC_AUDIT_AT": f"{datetime.now(UTC):%H:%M}"})
    data.populate(stack, 20, settled=True)
    stack.sql("UPDATE orders_totals SET total = 0 WHERE order_id = 5")
    stack.sql("INSERT INTO recalc_auditschedule VALUES ('totals', '2020-01-01 00:00:00')")
    workers = [stack.start_worker("--concurrency=1", wait=False) for _ in range(2)]
    wait_until(lambda: all(" ready." in worker.log for worker in workers), 120)

    wait_until(lambda: stack.sql("SELECT 1 FROM orders_totals WHERE order_id = 5 AND total > 0"))
    wait_until(lambda: stack.sql("SELECT 1 FROM recalc_auditrun WHERE finished_at IS NOT NULL"))
    assert stack.sql("SELECT nightly, checked, repaired FROM recalc_auditrun") == [(True, 20, 1)]


def test_a_row_that_kills_workers_is_reported_and_the_audit_ends(lab_stack):
    stack = lab_stack(QUICK_RECOVERY | {"RECALC_TIMEOUT_MS": "4000"})
    stack.sql("INSERT INTO lab_author (habit) VALUES (''), (''), ('')")
    stack.manage("recalc", "backfill")
    stack.manage("recalc", "flush")
    stack.sql("UPDATE lab_author SET habit = 'deadly' WHERE id = 2")
    shell(stack, "from recalc.audit import runs; runs.start(jobs['activity'])")
    stack.start_worker("--concurrency=2")

    finished = "SELECT checked FROM recalc_auditrun WHERE finished_at IS NOT NULL"
    assert wait_until(lambda: stack.sql(finished), 180) == [(3,)]
    assert stack.sql("SELECT key, kind FROM recalc_auditfinding") == [("2", "fails")]


def test_a_slow_flooded_job_does_not_starve_another(lab_stack):
    stack = lab_stack({"RECALC_QUIET_MS": "0"})
    stack.start_worker("--concurrency=2")
    # Over seven minutes of work in each lane.
    shell(
        stack,
        "from django.db.transaction import atomic\n"
        "from recalc import Lane\n"
        "for lane in Lane:\n"
        "    authors = Author.objects.bulk_create([Author(habit='slow') for _ in range(9000)])\n"
        "    atomic(jobs['activity'].definition.touch_many)([a.pk for a in authors], lane=lane)",
    )

    def settled(table):
        return stack.sql(f"SELECT count(*) FROM lab_{table} WHERE settled_generation > 0")[0][0]

    wait_until(lambda: settled("activity"))
    shell(stack, "Item.objects.create(); Item.objects.bulk_create([Item() for _ in range(1500)])")
    wait_until(lambda: settled("summary") == 1501)
    before = settled("activity")
    wait_until(lambda: before < settled("activity") < 9000)

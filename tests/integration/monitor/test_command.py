from datetime import timedelta

import pytest
from django.db import OperationalError
from django.db.transaction import atomic
from django.utils import timezone

from orders.models import TaxRate
from orders.totals.job import totals_job
from recalc import TransientError
from recalc.engine.registry import jobs
from recalc.models.audit import AuditRun
from recalc.schedule import leases
from recalc.states import Lane
from tests.support.engine import advance
from tests.support.monitor import park, recalc, samples, status
from tests.support.orders import make_order, run_due, totals


@pytest.fixture
def worker():
    leases.heartbeat("worker", 4, 600_000)


def fail_with(error):
    def fail(*_):
        raise error

    return fail


def test_a_healthy_status(worker):
    make_order()
    text, error = recalc("status")
    assert error is None
    assert "1 waiting, of at most 10,000" in text
    found = status()
    assert (found["healthy"], found["workers"], found["troubles"]) == (True, 1, [])
    assert found["jobs"]["totals"]["pending"] == 1


def test_it_fails_once_a_live_edit_has_waited_a_minute_and_names_the_cause():
    make_order()
    advance(30_000)
    assert recalc("status")[1] is None
    advance(31_000)
    text, error = recalc("status")
    assert error
    assert text.index("No worker is running") < text.index("A live edit has waited")
    assert not status()["healthy"]


def test_busy_workers_are_named_when_nothing_else_explains_a_wait(worker):
    make_order()
    advance(180_000)
    [trouble] = status()["troubles"]
    assert "3 minutes" in trouble["cause"]
    assert "add workers" in trouble["next_step"]


def test_old_bulk_work_is_no_failure(worker):
    order_id = make_order()
    recalc("flush")
    atomic(totals_job.touch_many)([order_id], lane=Lane.BULK)
    advance(3_600_000)
    found = status()
    assert found["healthy"]
    assert found["jobs"]["totals"]["bulk"]["oldest_s"] >= 3600


def test_parked_orders_are_grouped_by_cause(worker):
    first, _, other = park(), park(), park(country="FR")
    causes = status()["jobs"]["totals"]["parked_causes"]
    assert [(c["count"], c["example"]) for c in causes] == [(2, str(first)), (1, str(other))]
    assert '2 × No tax rate for class "standard" in DE' in recalc("status")[0]


def test_a_cause_cannot_steer_the_terminal(monkeypatch):
    monkeypatch.setattr(totals_job, "compute", fail_with(ValueError("red \x1b[31m\nline")))
    park()
    assert "red  [31m line" in recalc("status")[0]


def test_redis_down_is_named(redis_server):
    redis_server.stop()
    assert "Redis is down" in recalc("status")[0]
    assert status()["workers"] is None


def test_the_database_down_is_named(monkeypatch):
    monkeypatch.setattr("recalc.monitor.overview.read_stored", fail_with(OperationalError("gone")))
    text, error = recalc("status")
    assert error
    assert "The database cannot be read: gone" in text
    monkeypatch.setattr("recalc.engine.flush.key_pages", fail_with(OperationalError("gone")))
    assert recalc("flush")[1] == "The database cannot be used: gone"


def test_the_last_audit_shows(worker, settings):
    finished = timezone.now() - timedelta(hours=27)
    AuditRun.objects.create(job="totals", finished_at=finished, checked=9, drifted=3, repaired=1)
    running = AuditRun.objects.create(job="totals", total=9, checked=4)
    found = status()
    assert found["facts"][f"Audit {running.pk}"].endswith("ago: 4 of 9 rows")
    assert found["facts"]["Last audit"] == "27 hours ago: 9 checked, 3 drifted, 1 repaired"
    assert [trouble["cause"] for trouble in found["troubles"]] == [
        "The last audit of totals left drifted rows: 2.",
        "No audit of totals has finished for 27 hours.",
    ]
    assert samples()["recalc_audit_finished_timestamp_seconds"] == finished.timestamp()

    settings.RECALC_AUDIT_AT = "off"
    assert len(status()["troubles"]) == 1
    assert "recalc_audit_finished_timestamp_seconds" not in samples()


def test_flush_needs_no_redis_and_applies_waiting_rate_changes(redis_server):
    redis_server.stop()
    parked, waiting = park(), make_order()
    TaxRate.objects.create(country="DE", rate=19)
    assert recalc("flush") == ("totals: 2 settled, 0 failed.\n", None)
    assert (totals(parked).total, totals(waiting).total) == (1190, 1000)


def test_flush_fails_if_rows_are_left_and_the_status_says_why(monkeypatch):
    make_order()
    monkeypatch.setattr(totals_job, "compute", fail_with(TransientError("The service is away.")))
    assert "1 could not be run now" in recalc("flush")[1]
    assert "awaiting a retry: 1. The service is away." in recalc("status")[0]


def test_retry_revives_those_named_or_all():
    first, second, third, fine = park(), park(), park(), make_order()
    assert recalc("retry", f"{first},{fine}")[0] == "totals: 1 sent for a retry, 1 not failed.\n"
    assert [totals(each).state for each in (first, second)] == ["pending", "failed"]
    assert recalc("retry")[0] == "totals: 2 sent for a retry.\n"
    assert totals(third).state == "pending"
    assert sum(batch.get("parked", 0) for batch in run_due()) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [("x", "'x' is not an id"), ("9" * 30, "There is no order with the id 999")],
)
def test_a_bad_id_revives_nothing(given, message):
    order_id = park()
    assert message in recalc("retry", str(order_id), given)[1]
    assert totals(order_id).state == "failed"


def test_ids_need_a_job_where_there_are_several(monkeypatch):
    order_id = park()
    monkeypatch.setitem(jobs, "other", jobs["totals"])
    assert "--job" in recalc("retry", str(order_id))[1]
    assert recalc("retry", str(order_id), "--job=totals") == ("totals: 1 sent for a retry.\n", None)

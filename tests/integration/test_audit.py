"""What an audit finds, repairs and leaves alone, and how it resumes."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import StringIO
from threading import Event

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from orders import lifecycle, loading
from orders.models import Order, TaxRate, Totals
from orders.repricing import reprice_next_chunk
from orders.totals import TotalsJob, totals_job
from recalc.audit import findings, partitions, runs
from recalc.audit.chores import continue_audits, start_nightly_audits
from recalc.audit.models import AuditPartition, AuditRun
from recalc.testing import settle
from tests.support.audits import audit, finish, raw
from tests.support.orders import add_line, event_types, line, make_order, totals

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def orders(monkeypatch):
    """Ten settled orders of 10.00, audited in partitions of three."""
    monkeypatch.setattr(totals_job, "policy", replace(totals_job.policy, batch_size=3))
    ids = [make_order() for _ in range(10)]
    settle()
    return ids


def tamper(*ids):
    for order_id in ids:
        raw("UPDATE orders_line SET unit_price = 12 WHERE order_id = %s", order_id)


def counts(run):
    return run.checked, run.drifted, run.repaired, run.skipped


def found(run):
    return {int(key): kind for key, kind in run.findings.values_list("key", "kind")}


def command(*arguments):
    out, err, status = StringIO(), StringIO(), 0
    try:
        call_command("recalc", "audit", *arguments, stdout=out, stderr=err)
    except CommandError as error:
        status = error.returncode
        err.write(str(error))
    return status, out.getvalue(), err.getvalue()


def test_an_empty_table_is_audited():
    assert counts(audit()) == (0, 0, 0, 0)


def test_drift_is_reported_and_nothing_is_changed(orders):
    tamper(orders[0], orders[9])
    raw("UPDATE orders_totals SET tax_by_rate = '[]' WHERE order_id = %s", orders[3])
    before = list(Totals.objects.order_by("pk").values())
    run = audit()
    assert counts(run) == (10, 3, 0, 0)
    assert found(run) == dict.fromkeys([orders[0], orders[3], orders[9]], "differs")
    assert "total: stored 1000, computed 1200" in run.findings.get(key=orders[0]).detail
    assert list(Totals.objects.order_by("pk").values()) == before
    assert min(run.load_ms, run.compute_ms, run.write_ms) > 0


def test_a_repair_makes_one_event_and_a_clean_row_none(orders):
    tamper(orders[4])
    assert counts(audit(repair=True)) == (10, 1, 1, 0)
    assert counts(audit(repair=True)) == (9, 0, 0, 1)
    settle()
    assert counts(audit(repair=True)) == (10, 0, 0, 0)
    assert totals(orders[4]).total == 1200
    assert [len(event_types(order)) for order in orders] == [1, 1, 1, 1, 2, 1, 1, 1, 1, 1]


def test_pending_and_confirmed_orders_are_left_alone(orders):
    add_line(orders[0])
    lifecycle.confirm(orders[1], actor="test")
    raw("UPDATE orders_order SET status = 'confirmed' WHERE id = %s", orders[2])
    tamper(*orders[:3])
    assert counts(audit(repair=True)) == (7, 0, 0, 3)
    settle()
    assert [totals(order).total for order in orders[1:3]] == [1000, 1000]


def test_rows_that_fail_compute_or_lack_totals_are_drift(orders):
    parked, mended = (make_order(line(tax_rate=None)) for _ in range(2))
    settle()
    raw("UPDATE orders_line SET tax_rate = 0 WHERE order_id = %s", mended)
    raw("UPDATE orders_line SET tax_rate = NULL WHERE order_id = %s", orders[0])
    raw("DELETE FROM orders_totals WHERE order_id = %s", orders[1])
    run = audit(repair=True)
    assert found(run) == {orders[0]: "fails", orders[1]: "missing", mended: "computes"}
    assert counts(run) == (12, 3, 3, 0)
    settle()
    states = [totals(order).state for order in (orders[0], orders[1], mended, parked)]
    assert states == ["failed", "current", "current", "failed"]
    assert counts(audit()) == (12, 0, 0, 0)


@pytest.mark.parametrize("reached_meanwhile", [False, True])
def test_an_order_that_a_rate_change_has_not_reached_is_no_drift(reached_meanwhile):
    rate = TaxRate.objects.create(country="DE", rate=19)
    make_order(line(tax_rate=None), country="DE")
    settle()
    rate.rate = 20
    rate.save()
    run, _ = runs.start(totals_job)
    partition = partitions.claim(totals_job, run.pk)
    inspection = partitions.inspect(totals_job, partition)
    assert len(inspection.suspects) == 1
    if reached_meanwhile:
        reprice_next_chunk()
    partitions.checkpoint(totals_job, partition, inspection)
    assert counts(finish(run)) == (0, 0, 0, 1)


def test_an_order_edited_or_deleted_during_the_step_is_no_drift(orders):
    tamper(*orders[:3])
    run, _ = runs.start(totals_job, repair=True)
    partition = partitions.claim(totals_job, run.pk)
    inspection = partitions.inspect(totals_job, partition)
    add_line(orders[0])
    Order.objects.get(pk=orders[1]).delete()
    partitions.checkpoint(totals_job, partition, inspection)
    assert counts(finish(run)) == (8, 1, 1, 2)


def test_a_step_that_two_workers_did_counts_once(orders):
    tamper(orders[0])
    run, _ = runs.start(totals_job, repair=True)
    partition = partitions.claim(totals_job, run.pk)
    late = partitions.inspect(totals_job, partition)
    assert finish(run).finished_at is None
    assert run.checked == 7

    AuditPartition.objects.update(claimed_until_ms=0)
    rival = partitions.claim(totals_job, run.pk)
    AuditRun.objects.update(fully_split=False)  # Keeps the run open for the late one.
    partitions.checkpoint(totals_job, rival, partitions.inspect(totals_job, rival))
    partitions.checkpoint(totals_job, partition, late)
    assert counts(finish(run)) == (10, 1, 1, 0)
    assert totals(orders[0]).generation == 2


def test_a_step_that_runs_out_of_time_checkpoints_inside_its_page(orders, monkeypatch):
    monkeypatch.setattr(loading, "MAX_LINES_AT_ONCE", 2)
    monkeypatch.setattr(partitions, "STEP_S", 0)
    tamper(*orders[::2])
    run, _ = runs.start(totals_job)
    continue_audits()
    assert AuditPartition.objects.get().after == str(orders[0])
    assert counts(finish(run)) == (10, 5, 0, 0)


def test_a_row_at_which_steps_keep_dying_is_reported_and_passed(orders):
    run, _ = runs.start(totals_job)
    for _ in range(4):
        partitions.claim(totals_job, run.pk)
        AuditPartition.objects.update(claimed_until_ms=0)
    assert counts(finish(run)) == (10, 1, 0, 0)
    assert found(run) == {orders[0]: "fails"}


def test_a_repair_waits_for_an_open_edit_without_blocking(orders, database):
    if database == "sqlite":
        pytest.skip("SQLite has no row locks.")
    tamper(orders[0])
    locked, release = Event(), Event()

    def edit_and_roll_back():
        with transaction.atomic():
            totals_job.touch(orders[0])
            locked.set()
            release.wait(60)
            transaction.set_rollback(True)
        connection.close()

    with ThreadPoolExecutor() as pool:
        pool.submit(edit_and_roll_back)
        assert locked.wait(60)
        run, _ = runs.start(totals_job, repair=True)
        for _ in range(6):
            continue_audits()
        run.refresh_from_db()
        release.set()
    assert (run.finished_at, run.drifted) == (None, 0)
    AuditPartition.objects.update(claimed_until_ms=0)
    assert counts(finish(run)) == (10, 1, 1, 0)


def test_findings_are_capped_and_counts_are_not(orders, monkeypatch):
    monkeypatch.setattr(findings, "MAX_FINDINGS", 4)
    tamper(*orders)
    run = audit(repair=True)
    assert (counts(run), run.findings.count()) == ((10, 10, 10, 0), 4)


def test_old_runs_are_dropped(monkeypatch):
    monkeypatch.setattr(runs, "RUNS_KEPT", 2)
    ids = [audit().pk for _ in range(4)]
    assert sorted(AuditRun.objects.values_list("pk", flat=True)) == ids[2:]


def test_uuid_keys_fall_into_even_partitions(lab):
    lab.summary.policy = replace(lab.summary.policy, batch_size=10)
    lab.Item.objects.bulk_create([lab.Item() for _ in range(45)])
    settle()
    run, _ = runs.start(lab.summary)
    claimed = list(iter(lambda: partitions.claim(lab.summary, run.pk), None))
    sizes = [partitions.inspect(lab.summary, each).counts["checked"] for each in claimed]
    assert sizes == [10, 10, 10, 10, 5]


def test_idle_chores_cost_one_query_each(django_assert_num_queries):
    start_nightly_audits()
    AuditRun.objects.all().delete()
    with django_assert_num_queries(2):
        assert not continue_audits()
        start_nightly_audits()


def test_the_command_works_alone_and_exits_1_on_drift(orders):
    tamper(orders[0])
    status, out, err = command()
    assert status == 1
    assert "10 checked, 1 drifted, 0 repaired" in out
    assert f"{orders[0]}: The stored result differs. subtotal: stored 1000" in out
    assert all(step in out for step in ("load", "compute", "write"))
    assert "No worker is running" in err

    status, out, _ = command("--repair", "--json")
    report = json.loads(out)
    assert (status, report["checked"], report["drifted"], report["repaired"]) == (0, 10, 1, 1)
    assert (totals(orders[0]).state, totals(orders[0]).total) == ("current", 1200)


def test_the_command_needs_no_redis(orders, redis_server):
    tamper(orders[0])
    redis_server.stop()
    status, _, err = command("--repair")
    assert (status, totals(orders[0]).total) == (0, 1200)
    assert "Redis cannot be reached" in err


def test_an_interrupted_command_resumes(orders, monkeypatch):
    loaded, load = [], totals_job.load

    def load_until_interrupted(keys):
        loaded.extend(keys)
        if len(loaded) == 6:
            raise KeyboardInterrupt
        return load(keys)

    monkeypatch.setattr(totals_job, "load", load_until_interrupted)
    assert command()[0] == 130
    status, out, err = command("--json")
    assert (status, json.loads(out)["checked"], AuditRun.objects.count()) == (0, 10, 1)
    assert "joining audit" in err
    assert loaded == orders[:6] + orders[3:]


def test_a_repair_follows_a_joined_audit_that_only_reports(orders):
    tamper(orders[0])
    runs.start(totals_job)
    assert command("--repair")[0] == 0
    first, second = AuditRun.objects.order_by("pk")
    assert first.finished_at <= second.started_at
    assert (first.repaired, second.repaired) == (0, 1)


def test_an_audit_can_be_cancelled(orders, monkeypatch):
    runs.start(totals_job)
    continue_audits()
    assert "cancelled" in command("--cancel")[2]
    assert not continue_audits()
    assert "no audit is under way" in command("--cancel")[2]

    monkeypatch.setattr(partitions, "step", lambda job, _: runs.cancel(job))
    status, _, err = command()
    assert (status, "was cancelled" in err) == (2, True)


def test_a_remote_job_is_audited_only_when_asked(orders, monkeypatch):
    runs.start(totals_job)
    calls, compute = [], totals_job.compute
    monkeypatch.setattr(TotalsJob, "remote", True)
    monkeypatch.setattr(totals_job, "compute", lambda data: calls.append(1) or compute(data))
    assert not continue_audits()
    status, out, err = command("--json")
    assert (status, json.loads(out)["not_audited"], calls) == (2, ["totals"], [])
    assert "--remote" in err
    assert (command("--remote")[0], len(calls)) == (0, 10)


def test_a_passing_failure_is_neither_drift_nor_proof(lab):
    lab.activity.touch(lab.Author.objects.create().pk)
    settle()
    lab.Author.objects.update(habit="away")
    status, out, _ = command("--job=activity", "--json")
    report = json.loads(out)
    assert (status, report["checked"], report["drifted"], report["unchecked"]) == (2, 0, 0, 1)


def test_the_admin_shows_runs_and_findings_as_text(orders, admin_client):
    raw("UPDATE orders_totals SET currency = '<b>' WHERE order_id = %s", orders[0])
    run = audit()
    unfinished, _ = runs.start(totals_job)
    listing = admin_client.get("/admin/recalc/auditrun/").text
    assert "Finished in" in listing
    assert "0 of 10 rows" in listing
    page = admin_client.get(f"/admin/recalc/auditrun/{run.pk}/change/").text
    assert "currency: stored &#x27;&lt;b&gt;&#x27;" in page
    assert admin_client.get(f"/admin/recalc/auditrun/{unfinished.pk}/change/").status_code == 200
    assert admin_client.post(f"/admin/recalc/auditrun/{run.pk}/delete/").status_code == 403

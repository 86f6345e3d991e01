"""How an audit is cut into steps, and how it survives steps that die, repeat or meet a lock."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connection, transaction

from orders.totals import loading
from orders.totals.job import totals_job
from recalc.audit import partitions, runs
from recalc.audit.chores import continue_audits, start_nightly_audits
from recalc.engine.registry import jobs
from recalc.models.audit import AuditPartition, AuditRun
from recalc.testing import settle
from tests.support.audits import counts, finish, found, tamper
from tests.support.engine import registered
from tests.support.orders import totals

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_step_that_two_workers_did_counts_once(orders):
    tamper(orders[0])
    run, _ = runs.start(registered, repair=True)
    partition = partitions.claim(registered, run.pk)
    late = partitions.inspect(registered, partition)
    assert finish(run).finished_at is None
    assert run.checked == 7

    AuditPartition.objects.update(claimed_until_ms=0)
    rival = partitions.claim(registered, run.pk)
    AuditRun.objects.update(fully_split=False)  # Keeps the run open for the late one.
    partitions.checkpoint(registered, rival, partitions.inspect(registered, rival))
    partitions.checkpoint(registered, partition, late)
    assert counts(finish(run)) == (10, 1, 1, 0)
    assert totals(orders[0]).generation == 2


def test_a_step_that_runs_out_of_time_checkpoints_inside_its_page(orders, monkeypatch):
    monkeypatch.setattr(loading, "MAX_LINES_AT_ONCE", 2)
    monkeypatch.setattr(partitions, "STEP_S", 0)
    tamper(*orders[::2])
    run, _ = runs.start(registered)
    continue_audits()
    assert AuditPartition.objects.get().after == str(orders[0])
    assert counts(finish(run)) == (10, 5, 0, 0)


def test_a_row_at_which_steps_keep_dying_is_reported_and_passed(orders):
    run, _ = runs.start(registered)
    for _ in range(4):
        partitions.claim(registered, run.pk)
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
        run, _ = runs.start(registered, repair=True)
        for _ in range(6):
            continue_audits()
        run.refresh_from_db()
        release.set()
    assert (run.finished_at, run.drifted) == (None, 0)
    AuditPartition.objects.update(claimed_until_ms=0)
    assert counts(finish(run)) == (10, 1, 1, 0)


def test_uuid_keys_fall_into_even_partitions(lab):
    job = jobs["summary"]
    job.policy = job.policy.model_copy(update={"batch_size": 10})
    lab.Item.objects.bulk_create([lab.Item() for _ in range(45)])
    settle()
    run, _ = runs.start(job)
    claimed = list(iter(lambda: partitions.claim(job, run.pk), None))
    sizes = [partitions.inspect(job, each).counts["checked"] for each in claimed]
    assert sizes == [10, 10, 10, 10, 5]


def test_idle_chores_cost_one_query_each(django_assert_num_queries):
    start_nightly_audits()
    AuditRun.objects.all().delete()
    with django_assert_num_queries(2):
        assert not continue_audits()
        start_nightly_audits()

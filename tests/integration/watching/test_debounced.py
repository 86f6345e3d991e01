import pytest
from asgiref.sync import async_to_sync
from django.core.management import call_command
from django.db import transaction

from recalc.engine.compute import compute
from recalc.engine.flush import flush
from recalc.engine.registry import jobs
from recalc.engine.report import Report
from recalc.engine.write import write
from recalc.models import Change
from recalc.testing import settle
from tests.support.engine import drain_now


def rows_left():
    return jobs["reindex"].model.objects.count() + Change.objects.count()


def test_a_burst_makes_one_call_and_leaves_no_rows(shop):
    for key in "a", 42, "a", "ü 'b'":
        shop.reindex.touch(key)
    async_to_sync(shop.reindex.atouch)("c")
    assert shop.reindex.state("a") == "pending"
    settle()
    assert [sorted(keys) for keys in shop.reindexed] == [["42", "a", "c", "ü 'b'"]]
    assert (shop.reindex.state("a"), rows_left()) == ("current", 0)


def test_a_touch_counts_only_if_its_transaction_commits(shop):
    with transaction.atomic():
        shop.reindex.touch("a")
        transaction.set_rollback(True)
    settle()
    assert shop.reindexed == []


@pytest.mark.parametrize("finished_meanwhile", [False, True])
def test_a_touch_after_a_call_began_gets_another(shop, finished_meanwhile):
    job = jobs["reindex"]
    shop.reindex.touch("a")
    drain_now(job)
    [slow] = compute(job, ["a"], Report())
    if finished_meanwhile:
        settle()
    shop.reindex.touch("a")
    drain_now(job)
    write(job, slow, Report())
    shop.reindexed.clear()
    settle()
    assert (shop.reindexed, rows_left()) == ([["a"]], 0)


@pytest.mark.parametrize(("error", "calls", "left"), [(ValueError, 5, 1), (ConnectionError, 1, 4)])
def test_a_failure_is_retried_and_one_bad_key_holds_up_no_other(
    shop, monkeypatch, error, calls, left
):
    def task(keys):
        shop.reindexed.append(keys)
        if "b" in keys:
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(shop.reindex, "_task", task)
        shop.reindex.touch_many("abcd")
        settle()
    assert (len(shop.reindexed), rows_left(), shop.reindex.state("b")) == (calls, left, "pending")
    flush(jobs["reindex"])
    assert rows_left() == 0


def test_neither_the_audit_nor_a_backfill_runs_it(shop):
    shop.reindex.touch("a")
    settle()
    call_command("recalc", "audit", "--repair")
    call_command("recalc", "backfill", "--all")
    settle()
    assert shop.reindexed == [["a"]]


@pytest.mark.parametrize("key", ["x" * 501, "a\0"])
def test_a_key_that_cannot_be_stored_is_refused(shop, key):
    with pytest.raises(ValueError, match="at most 500"):
        shop.reindex.touch(key)

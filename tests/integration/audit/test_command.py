"""`recalc audit`: its output, its exit status, and how it joins, resumes and cancels."""

import json
from io import StringIO
from unittest.mock import Mock

import pytest
from django.core.management import CommandError, call_command
from django.db.transaction import atomic

from orders.totals.job import TotalsJob, totals_job
from recalc import PermanentError
from recalc.audit import partitions, runs
from recalc.audit.chores import continue_audits
from recalc.models.audit import AuditRun
from recalc.testing import settle
from tests.support.audits import tamper
from tests.support.engine import registered
from tests.support.orders import totals

pytestmark = pytest.mark.django_db(transaction=True)


def command(*arguments):
    out, err, status = StringIO(), StringIO(), 0
    try:
        call_command("recalc", "audit", *arguments, stdout=out, stderr=err)
    except CommandError as error:
        status = error.returncode
        err.write(str(error))
    return status, out.getvalue(), err.getvalue()


def test_the_command_works_alone_and_exits_1_on_drift(orders):
    tamper(orders[0])
    status, out, err = command()
    assert status == 1
    assert "10 checked, 1 drifted, 0 repaired" in out
    assert f"{orders[0]}: The stored result differs.\n      subtotal: stored 1000" in out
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
    runs.start(registered)
    assert command("--repair")[0] == 0
    first, second = AuditRun.objects.order_by("pk")
    assert first.finished_at <= second.started_at
    assert (first.repaired, second.repaired) == (0, 1)


def test_an_audit_can_be_cancelled(orders, monkeypatch):
    runs.start(registered)
    continue_audits()
    assert "cancelled" in command("--cancel")[2]
    assert not continue_audits()
    assert "no audit is under way" in command("--cancel")[2]

    monkeypatch.setattr(partitions, "step", lambda job, _: runs.cancel(job))
    status, _, err = command()
    assert (status, "was cancelled" in err) == (2, True)


def test_a_remote_job_is_audited_only_when_asked(orders, monkeypatch):
    runs.start(registered)
    calls, compute = [], totals_job.compute
    monkeypatch.setattr(TotalsJob, "remote", True)
    monkeypatch.setattr(totals_job, "compute", lambda data: calls.append(1) or compute(data))
    assert not continue_audits()
    status, out, err = command("--json")
    assert (status, json.loads(out)["not_audited"], calls) == (2, ["totals"], [])
    assert "--remote" in err
    assert (command("--remote")[0], len(calls)) == (0, 10)


def test_a_passing_failure_is_neither_drift_nor_proof(lab):
    atomic(lab.activity.touch)(lab.Author.objects.create().pk)
    settle()
    lab.Author.objects.update(habit="away")
    status, out, _ = command("--job=activity", "--json")
    report = json.loads(out)
    assert (status, report["checked"], report["drifted"], report["unchecked"]) == (2, 0, 0, 1)


def test_a_finding_cannot_steer_the_terminal(orders, monkeypatch):
    monkeypatch.setattr(totals_job, "compute", Mock(side_effect=PermanentError("red \x1b[31m")))
    assert "red  [31m" in command()[1]

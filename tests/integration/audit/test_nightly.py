"""The nightly audit starts once for each night, whoever asks and whenever."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.core import checks
from django.db import connection

from orders.totals.job import TotalsJob
from recalc.audit import runs
from recalc.audit.nightly import start_due_audits
from recalc.models.audit import AuditRun
from tests.support.audits import finish
from tests.support.engine import registered

pytestmark = pytest.mark.django_db(transaction=True)


def starts_at(moment):
    """Whether an audit starts at this time in UTC. It is run to its end."""
    start_due_audits(datetime.fromisoformat(moment).replace(tzinfo=UTC))
    run = AuditRun.objects.filter(finished_at=None, nightly=True).first()
    return bool(run and finish(run).repair)


def test_it_starts_once_a_night_and_not_on_a_new_install():
    assert not starts_at("2026-05-01 12:00")
    assert not starts_at("2026-05-02 02:59:59")
    assert starts_at("2026-05-02 03:00")
    assert not starts_at("2026-05-02 03:00:10")
    assert starts_at("2026-05-03 03:00:05")


def test_an_install_within_the_minute_counts():
    assert starts_at("2026-05-01 03:00:40")


def test_missed_nights_are_made_up_for_with_one_audit():
    assert not starts_at("2026-05-01 12:00")
    assert starts_at("2026-05-09 15:00")
    assert not starts_at("2026-05-09 15:01")


def test_it_waits_for_an_audit_that_is_under_way():
    assert not starts_at("2026-05-01 12:00")
    manual, _ = runs.start(registered)
    assert not starts_at("2026-05-02 03:00")
    finish(manual)
    assert starts_at("2026-05-02 03:20")


@pytest.mark.parametrize("day", ["2026-03-28", "2026-10-24"])
def test_a_change_of_clocks_neither_skips_nor_doubles_it(settings, day):
    settings.TIME_ZONE, settings.RECALC_AUDIT_AT = "Europe/Berlin", "2:30"
    evening = datetime.fromisoformat(f"{day} 22:00")
    moments = [evening + timedelta(minutes=10 * step) for step in range(40)]
    assert sum(starts_at(str(moment)) for moment in moments) == 1


def test_workers_that_ask_together_start_one():
    assert not starts_at("2026-05-01 12:00")
    together = Barrier(4)

    def ask(_):
        together.wait(60)
        start_due_audits(datetime(2026, 5, 2, 3, tzinfo=UTC))
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(4)))
    finish(AuditRun.objects.get())
    assert not starts_at("2026-05-02 03:01")


def test_it_can_be_turned_off(settings):
    settings.RECALC_AUDIT_AT = "off"
    assert not starts_at("2026-05-01 03:00")


def test_a_remote_job_needs_leave(settings, monkeypatch):
    monkeypatch.setattr(TotalsJob, "remote", True)
    assert not starts_at("2026-05-01 03:00")
    settings.RECALC_AUDIT_REMOTE = "true"
    assert starts_at("2026-05-02 03:00")


@pytest.mark.parametrize(("name", "value"), [("AT", "25:00"), ("REMOTE", "ys"), ("PARALLEL", "0")])
def test_a_bad_setting_is_named(settings, name, value):
    setattr(settings, f"RECALC_AUDIT_{name}", value)
    [error] = checks.run_checks(tags=["recalc"])
    assert f"RECALC_AUDIT_{name}" in error.msg

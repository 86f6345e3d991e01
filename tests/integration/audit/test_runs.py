"""The record of audits: how much is kept, and how the admin shows it."""

import pytest

from recalc.audit import findings, runs
from recalc.models.audit import AuditRun
from tests.support.audits import audit, counts, raw, tamper
from tests.support.engine import registered

pytestmark = pytest.mark.django_db(transaction=True)


def test_findings_are_capped_and_counts_are_not(orders, monkeypatch):
    monkeypatch.setattr(findings, "MAX_FINDINGS", 4)
    tamper(*orders)
    run = audit(repair=True)
    assert (counts(run), run.findings.count()) == ((10, 10, 10, 0), 4)


def test_old_runs_are_dropped(monkeypatch):
    monkeypatch.setattr(runs, "RUNS_KEPT", 2)
    ids = [audit().pk for _ in range(4)]
    assert sorted(AuditRun.objects.values_list("pk", flat=True)) == ids[2:]


def test_the_admin_shows_runs_and_findings_as_text(orders, admin_client):
    raw("UPDATE orders_totals SET currency = '<b>' WHERE order_id = %s", orders[0])
    run = audit()
    unfinished, _ = runs.start(registered)
    listing = admin_client.get("/admin/recalc/auditrun/").text
    assert "Finished in" in listing
    assert "0 of 10 rows" in listing
    page = admin_client.get(f"/admin/recalc/auditrun/{run.pk}/change/").text
    assert "Currency: stored &lt;b&gt;, should be EUR" in page
    assert admin_client.get(f"/admin/recalc/auditrun/{unfinished.pk}/change/").status_code == 200
    assert admin_client.post(f"/admin/recalc/auditrun/{run.pk}/delete/").status_code == 403

"""The probes and the dashboard, through Django's test client."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.transaction import atomic, set_rollback

from orders.totals.job import totals_job
from recalc.engine.flush import retry
from recalc.monitor import health
from recalc.monitor.charts import charts
from recalc.schedule import leases, rings
from recalc.schedule.rings import Point
from tests.support.admin import Page, client_with
from tests.support.engine import pass_quiet_window, registered
from tests.support.monitor import park, samples
from tests.support.orders import add_line, make_order, run_due, totals

DASHBOARD = "/admin/recalc/dashboard/"


def test_workers_running(redis_server):
    assert health.workers_running() is False
    leases.heartbeat("worker", 1, 600_000)
    assert health.workers_running() is True
    redis_server.freeze()
    assert health.workers_running() is None


def test_edits_are_accepted_without_redis_so_the_process_is_ready(client, redis_server):
    redis_server.stop()
    response = client.get("/readyz")
    assert response.status_code == client.get("/healthz").status_code == 200
    assert response.json() == {
        "ready": True,
        "database": "up",
        "redis": "down",
        "workers": "unknown",
    }


def test_a_missing_migration_is_not_ready(client, monkeypatch):
    monkeypatch.setattr(health, "_migrated_databases", set())
    with atomic():
        MigrationRecorder(connection).migration_qs.filter(app="sessions").delete()
        response = client.get("/readyz")
        set_rollback(True)
    assert (response.status_code, response.json()["database"]) == (503, "not migrated")


def test_a_read_only_database_is_not_ready(client, database):
    setting = "PRAGMA query_only" if database == "sqlite" else "SET default_transaction_read_only"
    connection.cursor().execute(f"{setting} = on")
    response = client.get("/readyz")
    connection.cursor().execute(f"{setting} = off")
    assert (response.status_code, response.json()["database"]) == (503, "read-only")


def test_metrics_need_a_token_and_a_read_only_one_will_do(client):
    token = StringIO()
    call_command("create_token", "prometheus", "--read-only", stdout=token)
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    response = client.get(
        "/metrics", headers={"Authorization": f"Bearer {token.getvalue().strip()}"}
    )
    assert response["Content-Type"].startswith("text/plain; version=0.0.4")
    assert samples(response.content.decode())["recalc_pending"] == 0


def test_the_dashboard_shows_savings_batches_and_causes(settings):
    settings.RECALC_FLOWER_URL = "http://127.0.0.1:5555/"
    parked, order_id = park(tax_class="<b>wine</b>"), make_order()
    for _ in range(6):
        add_line(order_id)
    pass_quiet_window()
    run_due()
    viewer = client_with("view_dashboard")
    assert DASHBOARD in Page.open(viewer, "/admin/").links
    page = Page.open(viewer, DASHBOARD)
    assert "75%6 of 8 edits" in page.text
    assert "ago live 2 1 0 0" in page.text
    assert 'class "<b>wine</b>" in DE' in page.text
    assert "<b>wine" not in page.html
    assert "No worker is running" in page.text
    assert {f"/admin/orders/order/{parked}/change/", settings.RECALC_FLOWER_URL} < set(page.links)


def test_the_dashboard_opens_with_redis_down(redis_server):
    redis_server.stop()
    page = Page.open(client_with("view_dashboard"), f"{DASHBOARD}?panels")
    assert "Redis is down" in page.text


def test_looking_and_retrying_each_need_their_permission(client):
    order_id, url, form = park(), f"{DASHBOARD}retry/", {"job": "totals"}
    assert client.get(DASHBOARD).status_code == 302
    assert client_with("view_order").get(DASHBOARD).status_code == 403
    viewer, operator = client_with("view_dashboard"), client_with("view_dashboard", "retry_parked")
    assert "Retry all" not in Page.open(viewer, DASHBOARD).text
    assert viewer.post(url, form).status_code == 403
    assert operator.get(url, form).status_code == 405
    assert operator.post(url, {"job": "other"}).status_code == 404
    assert totals(order_id).state == "failed"
    assert "with no result yet: 1" in Page(operator, operator.post(url, form, follow=True)).text
    assert totals(order_id).state == "pending"


def test_one_retry_can_be_bounded(policy):
    for _ in range(3):
        park()
    policy(batch_size=1)
    assert retry(registered, limit=2) == 2
    assert totals_job.model.objects.failed().count() == 1


def test_chart_points_are_spaced_and_kept_in_a_ring(redis_server, monkeypatch):
    monkeypatch.setattr(rings, "POINTS_KEPT", 3)
    for _ in range(5):
        make_order()
        for spacing_ms in 0, 600_000:
            monkeypatch.setattr(rings, "POINT_EVERY_MS", spacing_ms)
            rings.sample("totals")
    assert [point.touches for point in rings.read_rings("totals", 1).points] == [3, 4, 5]
    assert samples()["recalc_diagnostics_dropped_total"] == 2


def test_charts_show_rates_and_break_at_gaps_and_resets():
    points = [
        Point(0, 0, 0, 0, 0, 0),
        Point(6000, 60, 30, 3, 30, 24_000_000),
        Point(48_000, 90, 30, 0, 30, 24_000_000),
        Point(54_000, 0, 0, 0, 0, 0),
        Point(60_000, 30, 0, 4, 0, 0),
    ]
    rates, backlog, delay = charts(points, 60_000)
    assert (rates.top, backlog.top, delay.top) == (10, 4, 800)
    assert rates.lines[0].path == "M10.00 0.00L10.00 0.00M100.00 50.00L100.00 50.00"
    assert delay.lines[0].path == "M10.00 0.00L10.00 0.00"


@pytest.mark.parametrize(("redis_up", "fault"), [(True, "No worker"), (False, "Redis is not")])
def test_the_demo_says_what_is_not_running(redis_server, redis_up, fault):
    if not redis_up:
        redis_server.stop()
    with pytest.raises(CommandError, match=f"{fault}.* Start the stack"):
        call_command("demo")
    assert not totals_job.model.objects.exists()


def test_the_demo_removes_its_orders_even_when_the_workers_are_stuck(monkeypatch):
    monkeypatch.setattr("orders.demo.bursts.PATIENCE_S", 0)
    leases.heartbeat("stuck", 1, 600_000)
    real = make_order()
    with pytest.raises(CommandError, match="did not catch up"):
        call_command("demo", stdout=StringIO())
    assert list(totals_job.model.objects.values_list("pk", flat=True)) == [real]

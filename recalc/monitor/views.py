"""The probes and the metrics. None checks credentials: the project wraps `metrics` in its own."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from recalc.monitor.health import database_state, workers_running
from recalc.monitor.metrics import render, render_database_down
from recalc.monitor.overview import look

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """The process is alive. It asks no other service, since a restart would not fix that one."""
    return JsonResponse({"alive": True})


@require_safe
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    """An edit needs only the database, so Redis and the workers are reported but do not decide."""
    database, workers = database_state(), workers_running()
    ready = database == "up"
    answer = {
        "ready": ready,
        "database": database,
        "redis": "down" if workers is None else "up",
        "workers": {True: "up", False: "down", None: "unknown"}[workers],
    }
    return JsonResponse(answer, status=200 if ready else 503)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(render(look()), METRICS_TYPE)


def database_down_metrics() -> HttpResponse:
    return HttpResponse(render_database_down(), METRICS_TYPE)

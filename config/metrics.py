"""`/metrics`, behind the API's tokens."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse

from orders.api.auth import token_required
from recalc.monitor import views

_guarded = token_required("orders.view_order")(views.metrics)


def metrics(request: HttpRequest) -> HttpResponse:
    response = _guarded(request)
    # Tokens are in the database. Prometheus discards the body of an error, hence a 200.
    if response.status_code == HTTPStatus.SERVICE_UNAVAILABLE:
        return views.database_down_metrics()
    return response

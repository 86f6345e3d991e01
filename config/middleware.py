from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin

from recalc.outages import describe_outage, is_outage, note_outage

Handler = Callable[[HttpRequest], HttpResponseBase]

# Load balancers and Prometheus ask for these by IP address, so ALLOWED_HOSTS does not apply.
PROBES = frozenset({"/healthz", "/readyz", "/metrics"})


def skip_browser_middleware(get_response: Handler) -> Handler:
    """Send requests from programs straight to their view, past all later middleware.

    They carry a token, so sessions, CSRF, messages and static files would only cost them time.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info.startswith("/api/"):
            request.get_host()  # enforces ALLOWED_HOSTS
        elif request.path_info not in PROBES:
            return get_response(request)
        match = request.resolver_match = resolve(request.path_info)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        if isinstance(response, HttpResponse) and response.content:
            response["Content-Length"] = len(response.content)
        return response

    return middleware


class DatabaseOutageMiddleware(MiddlewareMixin):
    """Gives the admin's pages the 503 that the API gives."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not is_outage(error):
            return None
        note_outage(error)
        return unavailable_page(describe_outage(error))


def unavailable_page(cause: str) -> HttpResponse:
    return HttpResponse(
        f"{cause} Reload this page shortly.",
        status=503,
        content_type="text/plain; charset=utf-8",
        headers={"Retry-After": "1"},
    )

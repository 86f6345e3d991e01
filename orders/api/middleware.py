"""What ninja has no hook for: a request before its body is read, and a wrong method."""

from collections.abc import Callable

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponseBase

from orders.api.problems import Problem

Handler = Callable[[HttpRequest], HttpResponseBase]


def api_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/api/"):
            return get_response(request)
        response = get_response(_with_chunked_body(request))
        if response.status_code != 405:
            return response
        allowed = response["Allow"]
        return Problem(405, f"This address takes only {allowed}.", {"Allow": allowed}).response()

    return middleware


def _with_chunked_body(request: HttpRequest) -> HttpRequest:
    """Django reads a body of no stated length as empty, and .NET and Node send such bodies."""
    if "HTTP_TRANSFER_ENCODING" not in request.META:
        return request
    # One byte over the limit is enough for Django to refuse the body.
    readable = settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1
    chunked = WSGIRequest(request.META | {"CONTENT_LENGTH": readable})
    del chunked.META["CONTENT_LENGTH"]
    return chunked

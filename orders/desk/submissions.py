"""A form takes effect once. Sending it again gives the first answer.

Django masks the CSRF token afresh for each page, so a token and the form's content together name
one submission. Its record is made before the view runs, which lets a view commit as it goes.
"""

from collections.abc import Callable
from datetime import timedelta
from time import sleep
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString

from orders.models import IdempotencyRecord

TOKEN = "csrfmiddlewaretoken"  # noqa: S105
# Longer than any of the admin's actions allows itself.
PATIENCE = timedelta(seconds=25)
_UNDER_WAY = 0
_REPEATED = "This form had been sent already, so nothing was done a second time."


def once(request: HttpRequest, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """A view that took effect redirects, or names a page in `Content-Location`."""
    if request.method != "POST" or TOKEN not in request.POST:
        return view()
    files = [(file.name, file.size) for _, some in request.FILES.lists() for file in some]
    sent = repr((request.get_full_path(), sorted(request.POST.lists()), files))
    key = "form " + salted_hmac(__name__, sent, algorithm="sha256").hexdigest()
    user: Any = request.user
    while True:
        record, is_first = IdempotencyRecord.objects.get_or_create(
            caller_id=user.pk, key=key, defaults={"status": _UNDER_WAY, "headers": {}}
        )
        if is_first:
            return _run(request, view, record)
        if record.status != _UNDER_WAY:
            return _repeat(request, record)
        if timezone.now() - record.created_at > PATIENCE:
            return _ask(request)
        sleep(0.05)


def _run(
    request: HttpRequest, view: Callable[[], HttpResponseBase], record: IdempotencyRecord
) -> HttpResponseBase:
    earlier = _messages(request)
    try:
        response = view()
    except Exception:
        record.delete()
        raise
    if location := response.get("Location") or response.get("Content-Location"):
        said = _messages(request)[len(earlier) :]
        record.status = response.status_code
        record.headers = {"location": location, "messages": said}
        record.save(update_fields=["status", "headers"])
    else:
        record.delete()
    return response


def _repeat(request: HttpRequest, record: IdempotencyRecord) -> HttpResponse:
    waiting = _messages(request)
    for level, html in record.headers["messages"]:
        if [level, html] not in waiting:
            messages.add_message(request, level, SafeString(html))
    # Sooner than this it is a second click, whose owner has not seen the first answer.
    if timezone.now() - record.created_at > PATIENCE or not record.headers["messages"]:
        messages.info(request, _REPEATED)
    return HttpResponseRedirect(record.headers["location"])


def _ask(request: HttpRequest) -> HttpResponse:
    """The first try was cut off, so only the sender can find out whether it took effect."""
    typed = [(name, values) for name, values in request.POST.lists() if name != TOKEN]
    context = {"title": "This may have been saved", "typed": typed}
    return TemplateResponse(request, "admin/send_again.html", context, status=409)


def _messages(request: HttpRequest) -> list[list[Any]]:
    """Those that wait to be shown. They go on waiting."""
    storage: Any = messages.get_messages(request)
    found = [[each.level, str(conditional_escape(each.message))] for each in storage]
    storage.used = False
    return found

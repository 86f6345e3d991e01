"""`Idempotency-Key`: a write and the record of its answer commit together, or not at all.

Of two requests that race under one key, one commits. The other replays the winner's answer.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from hashlib import sha256
from typing import Any

import orjson
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from orders import editing, limits
from orders.api.auth import View, caller, verify
from orders.editing import answers
from orders.errors import InvalidEditError
from recalc import BacklogFullError
from recalc.sql import Pipeline

HEADER = "Idempotency-Key"
# The header's specification has a quoted string (RFC 8941), but many clients send the key bare.
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_ESCAPE = re.compile(r"\\(.)")

Remember = Callable[[HttpResponse], HttpResponse]


def submit(
    request: HttpRequest,
    arguments: Any,
    changes: Sequence[editing.Create | editing.Update],
    respond: Callable[[list[editing.Result]], HttpResponse],
) -> HttpResponse:
    """Save changes through the write path, which looks after the key in the same round trips.

    `respond` makes no query, and raises if the request is refused.
    """
    key, sender = _identify(request, arguments), caller(request)
    response: HttpResponse | None = None

    def answer(results: list[editing.Result]) -> editing.Answer | None:
        nonlocal response
        response = None  # of an earlier try
        with suppress(*editing.REFUSALS):
            response = respond(results)
        return _answer(key, response) if key and response else None

    try:
        outcome = editing.submit(
            editing.Submission(changes, sender.actor, None, key, answer, sender.guard)
        )
    except BacklogFullError:
        verify(request)
        if key and (first := answers.find(key)):
            return _replay(key, first)
        raise
    if isinstance(outcome, editing.GuardFailed):
        verify(request)  # raises, unless the token has only been renamed or the like
        return submit(request, arguments, changes, respond)
    return (
        _replay(key, outcome)
        if isinstance(outcome, editing.Answer)
        else response or respond(outcome)
    )


def once(
    request: HttpRequest, arguments: Any, write: Callable[[Remember], HttpResponse]
) -> HttpResponse:
    """Run a write that passes its answer to `remember` inside its own transaction."""
    key = _identify(request, arguments)
    if key is None:
        return write(lambda response: response)

    def remember(response: HttpResponse) -> HttpResponse:
        answers.save(Pipeline(), {key: _answer(key, response)})
        return response

    if first := answers.find(key):
        return _replay(key, first)
    try:
        return write(remember)
    except Exception:
        # The loser of a race can fail in any way, such as on a reference that is now taken.
        if first := answers.find(key):
            return _replay(key, first)
        raise


def idempotent(view: View) -> View:
    """For a view that may run inside one transaction from start to end."""

    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if _key(request) is None:
            return view(request, **arguments)

        def write(remember: Remember) -> HttpResponse:
            with transaction.atomic():
                return remember(view(request, **arguments))

        return once(request, arguments, write)

    return wrapper


def _key(request: HttpRequest) -> str | None:
    key: str | None = request.META.get("HTTP_IDEMPOTENCY_KEY")
    if key is None:
        return None
    if quoted := _QUOTED.fullmatch(key):
        key = _ESCAPE.sub(r"\1", quoted[1])
    if not 0 < len(key) <= limits.IDEMPOTENCY_KEY_LENGTH:
        raise InvalidEditError(
            HEADER, f"Must have 1 to {limits.IDEMPOTENCY_KEY_LENGTH} characters."
        )
    return key


def _identify(request: HttpRequest, arguments: Any) -> editing.Key | None:
    key = _key(request)
    if key is None:
        return None
    # From the values as read, so that a retry may space or order its JSON differently.
    asked = [request.method, request.path, arguments]
    fingerprint = sha256(orjson.dumps(asked, default=str, option=orjson.OPT_SORT_KEYS)).hexdigest()
    return editing.Key(caller(request).user_id, key, fingerprint)


def _answer(key: editing.Key, response: HttpResponse) -> editing.Answer:
    headers = dict(response.items())
    return editing.Answer(key.fingerprint, response.status_code, headers, response.content.decode())


def _replay(key: editing.Key | None, first: editing.Answer) -> HttpResponse:
    if key is None or first.fingerprint != key.fingerprint:
        raise InvalidEditError(HEADER, "This key was used for a different request.")
    response = HttpResponse(first.body, status=first.status)
    del response["Content-Type"]
    for name, value in (first.headers | {"Idempotent-Replayed": "true"}).items():
        response[name] = value
    return response

"""`Idempotency-Key`: a write and the record of its answer commit together, or not at all.

Two requests that race under one key both start. The key's unique index lets one commit; the other
rolls back and replays the winner's answer.
"""

import re
from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from sqlalchemy.dialects.postgresql import insert

from orders import limits
from orders.api.auth import View, caller
from orders.api.problems import Problem
from orders.errors import InvalidEditError
from orders.models import IdempotencyRecord
from recalc.sql import PreparedStatement, table_of

HEADER = "Idempotency-Key"
# The header's specification has a quoted string (RFC 8941), but many clients send the key bare.
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_ESCAPE = re.compile(r"\\(.)")

Remember = Callable[[HttpResponse], HttpResponse]


class _Attempt(NamedTuple):
    caller_id: int
    key: str
    fingerprint: str

    def remember(self, response: HttpResponse) -> HttpResponse:
        headers = orjson.dumps(dict(response.headers)).decode()
        answer = {"status": response.status_code, "headers": headers, "body": response.text}
        if not _save(**self._asdict(), **answer):
            raise Problem(409, f"Another request has just used this {HEADER}.")
        return response

    def replay(self) -> HttpResponse | None:
        rows = _find(caller_id=self.caller_id, key=self.key)
        if not rows:
            return None
        fingerprint, status, headers, body = rows[0]
        if fingerprint != self.fingerprint:
            raise InvalidEditError(HEADER, "This key was used for a different request.")
        response = HttpResponse(body, status=status)
        del response["Content-Type"]
        for name, value in (headers | {"Idempotent-Replayed": "true"}).items():
            response[name] = value
        return response


def once(
    request: HttpRequest, arguments: Any, write: Callable[[Remember], HttpResponse]
) -> HttpResponse:
    """Run a write that passes its answer to `remember` inside its own transaction."""
    key = _key(request)
    if key is None:
        return write(lambda response: response)
    # From the values as read, so that a retry may space or order its JSON differently.
    asked = [request.method, request.path, arguments]
    fingerprint = sha256(orjson.dumps(asked, default=str, option=orjson.OPT_SORT_KEYS)).hexdigest()
    attempt = _Attempt(caller(request).user_id, key, fingerprint)
    if first := attempt.replay():
        return first
    try:
        return write(attempt.remember)
    except Exception:
        # The loser of a race can fail in any way, such as on a reference that is now taken.
        if first := attempt.replay():
            return first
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


@PreparedStatement
def _find() -> sa.ClauseElement:
    record = table_of(IdempotencyRecord).c
    return sa.select(record.fingerprint, record.status, record.headers, record.body).where(
        record.caller_id == sa.bindparam("caller_id"), record.key == sa.bindparam("key")
    )


@PreparedStatement
def _save() -> sa.ClauseElement:
    table = table_of(IdempotencyRecord)
    names = *_Attempt._fields, "status", "headers", "body"
    new = insert(table).values({name: sa.bindparam(name) for name in names})
    return new.on_conflict_do_nothing().returning(table.c.id)

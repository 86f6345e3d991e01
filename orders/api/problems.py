"""Turns each refusal and failure into an RFC 9457 problem."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from ninja.errors import HttpError, ValidationError

import recalc
from orders import limits
from orders.errors import (
    DuplicateReferenceError,
    InvalidEditError,
    NotConfirmableError,
    OrderBusyError,
    OrderChangedError,
    OrderNotFoundError,
    TooManyLinesError,
)
from recalc.outages import describe_outage, is_outage, note_outage

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}

_STATUSES: dict[type[Exception], int] = {
    SuspiciousOperation: 400,
    OrderNotFoundError: 404,
    recalc.FrozenError: 409,
    OrderChangedError: 412,
    TooManyLinesError: 413,
    OrderBusyError: 503,
    recalc.BacklogFullError: 503,
}
_MESSAGES = {
    "missing": "Is required.",
    "extra_forbidden": "Is not a known field.",
    "dict_type": "Must be a JSON object.",
    "string_unicode": "Must be valid Unicode, with no lone surrogate.",
}


class Problem(Exception):
    """Raise this in a view to refuse a request. `members` are added to the body."""

    def __init__(
        self, status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any
    ) -> None:
        super().__init__(detail)
        self.status, self.members = status, members
        self.headers = dict(headers or {}) | (RETRY_SOON if status == 503 else {})

    def body(self) -> dict[str, Any]:
        return {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": str(self),
            **self.members,
        }

    def response(self) -> HttpResponse:
        return HttpResponse(
            orjson.dumps(self.body()),
            status=self.status,
            content_type=MEDIA_TYPE,
            headers=self.headers,
        )


def respond(request: HttpRequest, error: Any) -> HttpResponse:
    """Answer a request that raised `error`."""
    if problem := _expected(error):
        return problem.response()
    logger.error("%s %s failed", request.method, request.path, exc_info=error)
    return Problem(500, "The server failed. Its log has the cause.").response()


def of(refusal: Exception) -> Problem:
    if problem := _expected(refusal):
        return problem
    raise refusal


def _expected(error: Exception) -> Problem | None:
    match error:
        case Problem():
            return error
        case ValidationError():
            return _from_validation(error.errors)
        case DuplicateReferenceError():
            return invalid([(error.field, str(error))], order_id=error.order_id)
        case InvalidEditError():
            return invalid([(error.field, str(error))])
        case HttpError():
            # Ninja wraps what the body's parser raises.
            cause = error.__cause__
            return cause if isinstance(cause, Problem) else Problem(error.status_code, str(error))
        case RequestDataTooBig():
            most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            return Problem(413, f"The body is larger than the limit of {most:,} bytes.")
        case NotConfirmableError():
            return Problem(503 if error.transient else 409, str(error))
        case _ if is_outage(error):
            note_outage(error)
            return Problem(503, f"{describe_outage(error)} Try again shortly.")
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return next((Problem(status, str(error)) for status in statuses), None)


def _from_validation(errors: Sequence[Mapping[str, Any]]) -> Problem:
    # A location starts with the source, and for a body with the name of the view's argument.
    problem = invalid_fields(
        [{**e, "loc": e["loc"][1 + (e["loc"][0] == "body") :]} for e in errors[: limits.MAX_ERRORS]]
    )
    if any(error["loc"][0] == "path" for error in errors):
        return Problem(404, f"There is nothing at this address. {problem}")
    return problem


def invalid_fields(errors: Sequence[Mapping[str, Any]], whole: str = "body") -> Problem:
    """From pydantic's errors. `whole` names the value that they are about."""
    return invalid(
        [
            (
                ".".join(str(part)[: limits.CODE_LENGTH] for part in error["loc"]) or whole,
                _MESSAGES.get(error["type"]) or error["msg"].removesuffix(".") + ".",
            )
            for error in errors[: limits.MAX_ERRORS]
        ]
    )


def invalid(faults: Sequence[tuple[str, str]], **members: Any) -> Problem:
    """A fault is a field and a message. The field may be a client's own text, of any kind."""
    faults = [
        (field[: limits.NAME_LENGTH].encode(errors="replace").decode(), text)
        for field, text in faults
    ]
    return Problem(
        422,
        " ".join(f"{field}: {message}" for field, message in faults),
        errors=[{"field": field, "message": message} for field, message in faults],
        **members,
    )

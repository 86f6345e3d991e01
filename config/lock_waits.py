"""Keeps writes that wait for a lock from taking every web thread."""

from collections.abc import Callable
from threading import BoundedSemaphore
from time import monotonic

from django.db import DEFAULT_DB_ALIAS, connections
from django.http import HttpRequest, HttpResponseBase

from config.timeouts import Timeouts, use_timeouts
from recalc.policy import Policy

# The wait starts again whenever a lock changes hands, so a busy order does not run into these.
FEW_WRITES = Timeouts(lock_timeout=5000)
MANY_WRITES = Timeouts(lock_timeout=500)
MANY_REFUSED = Timeouts(lock_timeout=100)
# How long a crowd or a refusal is remembered, since each change of timeouts costs a statement.
MEMORY_S = 2


class LockWaitMiddleware:
    """A few writes may wait long for a lock. In a crowd, each is soon answered with 503."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response
        self._places = BoundedSemaphore(max(1, Policy.configured().web_threads // 4))
        self._crowded_until = self._refusing_until = 0.0

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method in {"GET", "HEAD"}:
            return self._get_response(request)
        has_place = self._places.acquire(blocking=False)
        try:
            use_timeouts(connections[DEFAULT_DB_ALIAS], self._timeouts(has_place=has_place))
            response = self._get_response(request)
        finally:
            if has_place:
                self._places.release()
        if response.status_code == 503:
            self._refusing_until = monotonic() + MEMORY_S
        return response

    def _timeouts(self, *, has_place: bool) -> Timeouts:
        now = monotonic()
        if not has_place:
            self._crowded_until = now + MEMORY_S
        if now >= self._crowded_until:
            return FEW_WRITES
        return MANY_REFUSED if now < self._refusing_until else MANY_WRITES

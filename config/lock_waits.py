"""Keeps writes that wait for a lock from taking every web thread."""

from threading import BoundedSemaphore
from time import monotonic

from django.db import DEFAULT_DB_ALIAS, connections
from django.http import HttpRequest, HttpResponseBase

from config.middleware import Handler, unavailable_page
from config.timeouts import Timeouts, use_timeouts
from orders.api.problems import Problem
from recalc.policy import Policy

# The wait starts again whenever a lock changes hands, so a busy order does not run into these.
FEW_WRITES = Timeouts(lock_timeout=5000)
MANY_WRITES = Timeouts(lock_timeout=500)
MANY_REFUSED = Timeouts(lock_timeout=100)
# How long a crowd or a refusal is remembered, since each change of timeouts costs a statement.
MEMORY_S = 2
SPARE_THREADS = 2
STANDSTILL_S = 3


def limit_lock_waits(get_response: Handler) -> Handler:
    on_sqlite = connections[DEFAULT_DB_ALIAS].vendor == "sqlite"
    write = (_SqliteWrites if on_sqlite else _PostgresWrites)(get_response)

    def middleware(request: HttpRequest) -> HttpResponseBase:
        return get_response(request) if request.method in {"GET", "HEAD"} else write(request)

    return middleware


class _SqliteWrites:
    """All wait for the one lock. Once they stand still, the last threads are kept for readers."""

    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response
        self._places = BoundedSemaphore(max(1, Policy.configured().web_threads - SPARE_THREADS))
        self._moved_at = 0.0

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        while not self._places.acquire(timeout=max(0, self._moved_at + STANDSTILL_S - monotonic())):
            if monotonic() >= self._moved_at + STANDSTILL_S:
                return _refusal(request)
        self._moved_at = monotonic()
        try:
            return self._get_response(request)
        finally:
            self._places.release()


def _refusal(request: HttpRequest) -> HttpResponseBase:
    cause = "Another transaction holds a lock on the database."
    if request.path_info.startswith("/api/"):
        return Problem(503, f"{cause} Try again shortly.").response()
    return unavailable_page(cause)


class _PostgresWrites:
    """A few writes may wait long for a lock. In a crowd, each is soon answered with 503."""

    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response
        self._places = BoundedSemaphore(max(1, Policy.configured().web_threads // 4))
        self._crowded_until = self._refusing_until = 0.0

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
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

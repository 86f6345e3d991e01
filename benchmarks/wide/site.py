"""A running stack with seeded orders, and timed ways to use it. Each returns seconds."""

import http.client
import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cached_property
from importlib import import_module
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple
from urllib.parse import urlencode

import django
import orjson

from benchmarks import data
from benchmarks.arena import WrongResultError, configure
from tests.support.processes import Process
from tests.support.stack import Stack
from tests.support.waiting import wait_until

_CSRF_TOKEN = "x" * 32
_STALE = "generation > settled_generation AND generation > parked_generation AND NOT frozen"


class Size(NamedTuple):
    # In the database.
    orders: int
    # In the order that is read and edited.
    lines: int
    shape: data.Shape = data.REAL

    def __str__(self) -> str:
        return f"{self.orders:,} orders, {self.lines:,} lines"


class Reply(NamedTuple):
    seconds: float
    body: bytes

    def json(self) -> Any:
        return orjson.loads(self.body)


class Site(Stack):
    def __init__(self, database: str, size: Size) -> None:
        super().__init__(database, {"ORDERS_WEBHOOKS_ALLOW_PRIVATE": "1"}, durable=True)
        if self.postgres:
            configure(self.postgres)
        self.size = size
        self.ids = data.populate(self, size.orders, lines=size.shape, settled=True)
        self.serials = count(data.MAX_QUANTITY + 1)
        spawn = multiprocessing.get_context("spawn")
        self._library = self._cleanup.enter_context(
            ProcessPoolExecutor(1, spawn, _set_up_django, (self.env,))
        )
        self._worker: Process | None = None
        self._feed_is_full = False
        self.start_web()
        self._browser = self._cleanup.enter_context(
            closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))
        )
        self.order = self.api("POST", "/api/orders", self.new_order(), 202).json()
        self.call("settle")

    def new_order(self) -> dict[str, Any]:
        lines = [
            {"sku": f"SKU-{n}", "quantity": str(1 + n % 7), "unit_price": f"{1 + n % 89}.95"}
            for n in range(self.size.lines)
        ]
        return {"currency": "EUR", "country": "DE", "lines": lines}

    def api(
        self, method: str, path: str, body: Any = None, status: int = 200, **more: str
    ) -> Reply:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        headers |= {name.replace("_", "-"): value for name, value in more.items()}
        content = None if body is None else orjson.dumps(body)
        return self._request(method, path, content, headers, status)

    def admin(self, path: str, form: Mapping[str, Any] | None = None, status: int = 200) -> Reply:
        headers = {
            "Cookie": f"sessionid={self._session}; csrftoken={_CSRF_TOKEN}",
            "X-CSRFToken": _CSRF_TOKEN,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        body = None if form is None else urlencode(form, doseq=True).encode()
        return self._request("POST" if form else "GET", f"/admin/{path}", body, headers, status)

    def command(self, *arguments: str | Path) -> Reply:
        started = perf_counter()
        output = self.manage(*arguments).stdout
        return Reply(perf_counter() - started, output.encode())

    def call(self, function: str, *arguments: Any) -> Any:
        """Call a function of `benchmarks.wide.library` in a process that has Django set up."""
        return self._library.submit(_call, function, *arguments).result()

    def need_worker(self) -> None:
        """It starts only now, so that it disturbs none of the features before."""
        self._worker = self._worker or self.start_worker()

    def fill_feed(self) -> None:
        """Give the feed an event for each order, unless it has them."""
        if not self._feed_is_full:
            self.call("record_events", self.ids)
            self.api("GET", "/api/events?after=latest")
            self._feed_is_full = True

    def await_current(self) -> None:
        busy = (
            "SELECT EXISTS (SELECT 1 FROM recalc_change) "
            f"OR EXISTS (SELECT 1 FROM orders_totals WHERE {_STALE})"
        )
        wait_until(lambda: not self.sql(busy)[0][0], 300, what="current totals", every=0.1)

    @cached_property
    def _session(self) -> str:
        return str(self.call("log_in"))

    def _request(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], status: int
    ) -> Reply:
        started = perf_counter()
        try:
            self._browser.request(method, path, body, headers)
            response = self._browser.getresponse()
        except ConnectionError:  # the server has closed a connection that lay idle
            self._browser.close()
            started = perf_counter()
            self._browser.request(method, path, body, headers)
            response = self._browser.getresponse()
        content = response.read()
        if response.status != status:
            raise WrongResultError(f"{method} {path} gave {response.status}: {content[:200]!r}")
        return Reply(perf_counter() - started, content)


def timed(call: Callable[[], object]) -> float:
    started = perf_counter()
    call()
    return perf_counter() - started


def _set_up_django(env: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)
    django.setup()


def _call(function: str, *arguments: Any) -> Any:
    return getattr(import_module("benchmarks.wide.library"), function)(*arguments)

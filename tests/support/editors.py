"""Clients that keep editing while a test breaks something.

with Editors(stack) as editors:
    editors.wait_for_edits()
    stack.fail_over_postgres()
    editors.wait_for_edits()
editors.assert_nothing_lost()
"""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.support.api import LINE
from tests.support.waiting import wait_until


class Editors:
    """Each adds lines to an order of its own, and repeats a refused request under the same key."""

    def __init__(self, stack, count=4):
        self._http, self._stop, self._pool = stack.http, Event(), ThreadPoolExecutor(count)
        orders = [self._http.post("/api/orders", json={"currency": "EUR"}) for _ in range(count)]
        self.accepted = {order.raise_for_status().json()["id"]: 0 for order in orders}
        self.refused = []

    def __enter__(self):
        self._running = [self._pool.submit(self._edit, order) for order in self.accepted]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for editor in self._running:
            editor.result()

    def _edit(self, order):
        while not self._stop.wait(0.02):
            key = {"Idempotency-Key": f"{order}-{self.accepted[order]}"}
            path = f"/api/orders/{order}/lines"
            answer = self._http.patch(path, json={"add": [LINE]}, headers=key)
            if answer.status_code == 202:
                self.accepted[order] += 1
            else:
                self.refused.append(answer)

    def wait_for_edits(self, each=10):
        goals = {order: done + each for order, done in self.accepted.items()}
        wait_until(lambda: all(self.accepted[order] >= goal for order, goal in goals.items()))

    def assert_nothing_lost(self):
        for answer in self.refused:
            assert (answer.status_code, "Retry-After" in answer.headers) == (503, True), answer.text
        for order, lines in self.accepted.items():
            totals = self._http.get(f"/api/orders/{order}/totals?wait=30").json()
            assert (totals["state"], totals["total"]) == ("current", f"{lines * 10}.00")

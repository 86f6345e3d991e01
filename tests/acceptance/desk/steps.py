"""What the order desk's browser tests do again and again."""

import sqlite3
from contextlib import closing, contextmanager
from uuid import uuid4

from playwright.sync_api import expect

from tests.support.stack import Stack
from tests.support.waiting import wait_until

LINE = {"quantity": "1", "unit_price": "10", "tax_rate": "0"}
DASHBOARD, AUDITS = "/admin/recalc/dashboard/", "/admin/recalc/auditrun/"
TAX_RATES, TOKENS = "/admin/orders/taxrate/", "/admin/orders/token/"
ENDPOINTS, DELIVERIES = "/admin/orders/endpoint/", "/admin/orders/delivery/"
PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}

_SETTINGS = {
    "RECALC_QUIET_MS": "100",
    "ORDERS_WEBHOOKS_ALLOW_PRIVATE": "true",
    "ORDERS_WEBHOOKS_TIMEOUT_S": "2",
}


class Desk(Stack):
    def __init__(self, database):
        super().__init__(database, _SETTINGS)
        self.worker = None

    def __enter__(self):
        self.flower = self.start_flower()
        self.start_web("--workers=1", env={"RECALC_FLOWER_URL": f"{self.flower.url}/"})
        return self

    def ensure_worker(self):
        self.worker = self.worker or self.start_worker("--concurrency=2", "--without-mingle")

    def stop_worker(self):
        if self.worker:
            self.worker.terminate()
            self.worker = None
        wait_until(lambda: self.http.get("/readyz").json()["workers"] == "down")

    @contextmanager
    def worker_paused(self):
        """The worker hangs between two transactions, so that it keeps no lock."""
        while True:
            self.worker.freeze()
            if self._is_unlocked():
                break
            self.worker.thaw()
        try:
            yield
        finally:
            self.worker.thaw()

    def _is_unlocked(self):
        if self.postgres:
            busy = "SELECT 1 FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
            return not self.sql(busy)
        with closing(sqlite3.connect(self.data_dir / "db.sqlite3", timeout=0.2)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return False
        return True

    def settle(self, order_id):
        return self.http.get(f"/api/orders/{order_id}/totals?wait=25").json()

    def add_rate(self, rate="19", **fields):
        """A rate for a class of its own. Returns the rate, and a line of that class."""
        tax_class = unique()
        body = {"rate": rate, "tax_class": tax_class, **fields}
        added = self.http.post("/api/tax-rates", json=body).raise_for_status().json()
        return added, LINE | {"tax_rate": None, "tax_class": tax_class}

    def count(self, table, column, value):
        return self.sql(f"SELECT count(*) FROM {table} WHERE {column} = %s", value)[0][0]


def unique():
    return "x" + uuid4().hex[:10]


def unrated_line():
    return LINE | {"tax_rate": None, "tax_class": unique()}


def create(stack, *lines, **fields):
    order = {"currency": "EUR", "lines": lines or [LINE], **fields}
    return stack.http.post("/api/orders", json=order).raise_for_status().json()["id"]


def read(stack, order_id):
    return stack.http.get(f"/api/orders/{order_id}").json()


def edit_lines(stack, order_id, **changes):
    stack.http.patch(f"/api/orders/{order_id}/lines", json=changes).raise_for_status()


def fill_line(page, index, **values):
    for name, value in values.items():
        page.fill(f"[name=lines-{index}-{name}]", value)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def send(page, name):
    """Press a button, and wait for the page that answers."""
    with page.expect_navigation():
        press(page, name)


def expect_total(page, total):
    expect(page.locator(".figures.current #total")).to_have_text(total)


def expect_message(page, level, text):
    expect(page.locator(".messagelist li")).to_have_class([level])
    expect(page.locator(".messagelist")).to_contain_text(text)


def reload_until(page, selector, text):
    wait_until(lambda: page.reload() and text in page.inner_text(selector), what=text)

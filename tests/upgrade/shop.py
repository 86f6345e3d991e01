"""Fills a stack through its API, admin, commands and worker, and stops it in mid-work."""

import json
import re

import httpx
from celery import Celery

from tests.support.receiver import Reply
from tests.support.waiting import wait_until
from tests.upgrade.snapshots import summary

QUEUE = "recalc"
LOGIN = {"username": "clerk", "password": "a password for tests"}

TAX_RATES = [
    {"country": "AT", "rate": 20},
    {"country": "DE", "rate": 19},
    {"country": "DE", "tax_class": "reduced", "rate": 7},
    {"country": "FR", "rate": 20},
    {"country": "US", "region": "CA", "rate": "7.25"},
]
SHIPPING_RATE = {"method": "post", "currency": "EUR", "amount": 4, "per_kg": 2, "free_from": 200}


def _order(currency, country, *lines, **fields):
    return {"currency": currency, "country": country, "lines": list(lines), **fields}


def _line(quantity, unit_price, **fields):
    return {"quantity": quantity, "unit_price": unit_price, **fields}


# Each with its total, worked out by hand.
BASKETS = {
    "two rates": (
        "108.73",
        _order(
            *("EUR", "DE", _line(1, 60, sku="MUG"), _line(1, 40, tax_class="reduced")),
            discount_percent=10,
            shipping_amount=5,
            shipping_tax_rate=19,
        ),
    ),
    "by post": (
        "54.74",
        _order(
            *("EUR", "DE", _line(2, 25, discount=5, weight_grams=500)),
            discount_amount=5,
            shipping_method="post",
        ),
    ),
    "tax included": (
        "42.00",
        _order("EUR", "FR", _line(3, 12), prices_include_tax=True, shipping_amount=6),
    ),
    "yen": ("1099", _order("JPY", "JP", _line(3, 333, tax_rate=10, description="抹茶 🍵"))),
    "weighed": ("10.73", _order("USD", "US", _line("0.25", 40), region="CA", postal_code="02134")),
    "exempt": ("9.99", _order("EUR", "DE", _line(1, "9.99"), tax_exempt=True, customer="Zoë")),
    "refund": ("-59.50", _order("EUR", "DE", _line(-1, 50))),
}
AUSTRIAN = _order("EUR", "AT", _line(1, 100))
WITHOUT_A_RATE = _order("EUR", "IT", _line(1, 100))
# Only ever frozen, so its total must outlast any change in how shipping is taxed.
MIXED_SHIPPING = _order(
    "EUR", "DE", _line(1, 10, tax_class="reduced"), _line(1, 20), shipping_amount=6
)


class Shop:
    """What the shop's own programs and staff hold on to across an upgrade."""

    def __init__(self, stack, admin, receiver):
        self.stack, self.admin, self.receiver = stack, admin, receiver
        self.ids = {}  # by reference
        self.totals = {}  # by reference: what each order must come to in the end
        self.writes = {}  # by idempotency key: the request, and its answer
        self.tokens = {}

    def fill(self):
        """Leaves the web server running, and work waiting in the database, Redis and the broker."""
        self.stack.manage("migrate")
        worker = self.stack.start_worker("--concurrency=2", wait=False)
        self.stack.start_web()
        self._set_up()
        worker.wait_ready(lambda: " ready." in worker.log)
        self._trade()
        self._audit()
        self._freeze_while_webhooks_fail()
        self._leave_a_batch_in_the_broker(worker)
        self._edit_with_no_worker()

    def write(self, method, path, body=None):
        key = f"key-{len(self.writes)}"
        request = {"method": method, "url": f"/api{path}", "json": body}
        response = self.stack.http.request(**request, headers={"Idempotency-Key": key})
        assert response.is_success, response.text
        self.writes[key] = request, summary(response)
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.stack.http.get(f"/api{path}", params=query).raise_for_status().json()

    def settled(self, reference):
        return self.stack.http.get(f"/api/orders/{self.ids[reference]}/totals?wait=30").json()

    def feed(self, **query):
        return self.get("/events", limit=1000, **query)

    def queued(self):
        """{id: task} for the messages in the broker."""
        messages = map(json.loads, self.stack.redis.client.lrange(QUEUE, 0, -1))
        return {message["headers"]["id"]: message["headers"]["task"] for message in messages}

    def _set_up(self):
        self.stack.manage(
            *("createsuperuser", "--no-input", "--username", LOGIN["username"], "--email="),
            env={"DJANGO_SUPERUSER_PASSWORD": LOGIN["password"]},
        )
        self._submit("/admin/login/", **LOGIN, next="/admin/")
        for name, options in ("reader", ["--read-only"]), ("revoked", []):
            self.tokens[name] = self.stack.manage("create_token", name, *options).stdout.strip()
        [(revoked,)] = self.stack.sql("SELECT id FROM orders_token WHERE name = 'revoked'")
        self._submit("/admin/orders/token/", action="revoke", _selected_action=revoked)
        endpoint = {"url": self.receiver.url, "secret": self.receiver.secret, "enabled": "on"}
        self._submit("/admin/orders/endpoint/add/", name="warehouse", **endpoint)
        self.austrian_rate, *_ = [self.write("POST", "/tax-rates", rate) for rate in TAX_RATES]
        self.write("POST", "/shipping-rates", SHIPPING_RATE)

    def _trade(self):
        self.stack.manage("shell", "-c", "import orders.samples as s; s.add_samples()")  # as ./run
        for name, (total, order) in BASKETS.items():
            for fate in "open", "confirmed", "cancelled":
                self._create(f"{fate} {name}", order, total)
            for fate in "queued", "waiting":
                extra = {"lines": [*order["lines"], _line(1, 500, weight_grams=1, tax_rate=0)]}
                self._create(f"{fate} {name}", order | extra, total)
        self._create("repriced", AUSTRIAN, "121.00")
        self._create("confirmed at the old rate", AUSTRIAN, "120.00")
        self._create("confirmed mixed shipping", MIXED_SHIPPING, "41.64")
        self._create("failed", WITHOUT_A_RATE)
        self._create("deleted", AUSTRIAN)
        edited = f"/orders/{self.ids['open two rates']}"
        self.write("PATCH", edited, {"customer": "Müller & Söhne"})
        [added] = self.write("PATCH", f"{edited}/lines", {"add": [_line(1, 1)]})["added"]
        self.write("PATCH", f"{edited}/lines", {"update": [{"id": added, "quantity": 2}]})
        self.write("PATCH", f"{edited}/lines", {"remove": [added]})

        file = self.stack.directory / "orders.csv"
        file.write_text("reference,order_key,quantity,unit_price\nimported,,2,5\n,a-key,1,3\n")
        self.stack.manage("import_orders", file, "--currency=EUR", "--tax-rate=19")
        self.ids["imported"] = self.get("/orders", reference="imported")["items"][0]["id"]
        self.totals["imported"] = "11.90"
        wait_until(lambda: not self.get("/orders", state="pending")["items"])

    def _audit(self):
        self.stack.sql(
            "UPDATE orders_totals SET total = 1 WHERE order_id = %s", self.ids["imported"]
        )
        assert "1 drifted, 1 repaired" in self.stack.manage("recalc", "audit", "--repair").stdout

    def _freeze_while_webhooks_fail(self):
        wait_until(lambda: len(self.receiver.events()) == len(self.feed()["items"]))
        self.receiver.reply = Reply(500)
        for reference, order_id in self.ids.items():
            if reference.startswith("confirmed"):
                self.write("POST", f"/orders/{order_id}/confirm?total={self.totals[reference]}")
            elif reference.startswith("cancelled"):
                self.write("POST", f"/orders/{order_id}/cancel")
        wait_until(lambda: self.stack.sql("SELECT 1 FROM orders_retry"), what="a refused webhook")

    def _leave_a_batch_in_the_broker(self, worker):
        """A worker that takes no more messages goes on sending them."""
        with Celery(broker=self.stack.redis.url, set_as_current=False) as celery:
            assert celery.control.cancel_consumer(QUEUE, reply=True, limit=1, timeout=30)
        wait_until(self.queued, what="the worker to leave a message unread")
        self._remove_extra_lines("queued")
        wait_until(lambda: "recalc.batch" in self.queued().values(), what="a batch in the broker")
        worker.terminate()

    def _edit_with_no_worker(self):
        self._remove_extra_lines("waiting")
        for name, (total, order) in BASKETS.items():
            self._create(f"unpriced {name}", order, total)
        self.write("PATCH", f"/tax-rates/{self.austrian_rate['id']}", {"rate": 21})
        self.feed_page = self.feed()
        self.orders_cursor = self.get("/orders", limit=3)["next"]
        # After the feed was read, so this event has no sequence number yet.
        self.write("DELETE", f"/orders/{self.ids['deleted']}")

    def _create(self, reference, order, total=None):
        self.ids[reference] = self.write("POST", "/orders", order | {"reference": reference})["id"]
        if total:
            self.totals[reference] = total

    def _remove_extra_lines(self, fate):
        for name in BASKETS:
            path = f"/orders/{self.ids[f'{fate} {name}']}"
            self.write("PATCH", f"{path}/lines", {"remove": [self.get(path)["lines"][-1]["id"]]})

    def _submit(self, path, **fields):
        [csrf, *_] = re.findall(r'"csrfmiddlewaretoken" value="(\w+)"', self.admin.get(path).text)
        response = self.admin.post(path, data=fields | {"csrfmiddlewaretoken": csrf})
        assert response.status_code == httpx.codes.FOUND, response.text

"""Features that take one request or call. No worker runs meanwhile."""

from collections.abc import Callable
from functools import partial
from html.parser import HTMLParser
from typing import Any

from benchmarks.arena import WrongResultError, require_none
from benchmarks.wide.feature import Feature
from benchmarks.wide.site import Reply, Site

LINE = {"quantity": "1", "unit_price": "2.50"}
MANY, LISTED = 50, 200


def _path(site: Site, rest: str = "") -> str:
    return f"/api/orders/{site.order['id']}{rest}"


def _line_id(site: Site) -> int:
    return int(site.order["lines"][0]["id"])


def _spare_order(site: Site) -> int:
    return int(site.api("POST", "/api/orders", site.new_order(), 202).json()["id"])


def _get(path: str) -> Callable[[Site], Reply]:
    """`{order}` is the order that is edited, and `{middle}` one halfway through the table."""

    def get(site: Site) -> Reply:
        filled = path.format(order=site.order["id"], middle=site.ids[len(site.ids) // 2])
        if filled.startswith("/"):
            return site.api("GET", filled)
        return site.admin(filled)

    return get


def _read_totals(site: Site) -> Reply:
    return site.api("GET", _path(site, "/totals?generation=1"))


def _change_line(site: Site, field: str = "quantity", **headers: str) -> Reply:
    change = {"id": _line_id(site), field: str(next(site.serials))}
    return site.api("PATCH", _path(site, "/lines"), {"update": [change]}, 202, **headers)


def _change_line_once(site: Site) -> Reply:
    return _change_line(site, Idempotency_Key=f"key-{next(site.serials)}")


def _add_and_remove(site: Site, timed_step: int) -> Reply:
    added = site.api("PATCH", _path(site, "/lines"), {"add": [LINE]}, 202)
    removed = site.api("PATCH", _path(site, "/lines"), {"remove": added.json()["added"]}, 202)
    return (added, removed)[timed_step]


def _change_all_lines(site: Site) -> Reply:
    quantity = str(next(site.serials))
    changes = [{"id": line["id"], "quantity": quantity} for line in site.order["lines"]]
    return site.api("PATCH", _path(site, "/lines"), {"update": changes}, 202)


def _change_order(site: Site) -> Reply:
    return site.api("PATCH", _path(site), {"customer": f"Customer {next(site.serials)}"}, 202)


def _change_listed_orders(site: Site) -> Reply:
    customer = f"Customer {next(site.serials)}"
    edits = [{"order_id": pk, "fields": {"customer": customer}} for pk in site.ids[:LISTED]]
    reply = site.api("POST", "/api/edits", {"edits": edits}, 202)
    require_none([str(one) for one in reply.json()["results"] if one["status"] != 202], "edits")
    return reply


def _end_order(site: Site, step: str) -> Reply:
    return site.api("POST", f"/api/orders/{_spare_order(site)}/{step}")


def _read_feed(site: Site, query: str) -> Reply:
    site.fill_feed()
    return site.api("GET", f"/api/events?{query}")


class _Form(HTMLParser):
    """The values that a browser would send from a page's inputs and menus."""

    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.values: dict[str, Any] = {}
        self._menu = ""
        self.feed(page.decode())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "select":
            self._menu = given.get("name", "")
        elif tag == "option" and "selected" in given:
            self.values[self._menu] = given["value"]
        elif tag == "input" and "name" in given and given.get("type") != "submit":
            unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
            if not unticked:
                self.values[given["name"]] = given.get("value", "on" * ("checked" in given))


def _save_in_admin(site: Site) -> Reply:
    page = f"orders/order/{site.order['id']}/change/"
    form = _Form(site.admin(page).body).values
    field = next(name for name in form if name.endswith("-0-quantity"))
    quantity = next(site.serials)
    reply = site.admin(page, form | {field: quantity}, 302)
    if site.sql("SELECT quantity FROM orders_line WHERE id = %s", _line_id(site)) != [(quantity,)]:
        raise WrongResultError("The admin did not save the line.")
    return reply


def _recalculate_in_admin(site: Site) -> Reply:
    form = {"action": "recalculate", "_selected_action": site.ids[:MANY], "index": 0}
    return site.admin("orders/order/", form, 302)


_api, _admin = partial(Feature, "API"), partial(Feature, "admin")
_library, _feed = partial(Feature, "library"), partial(Feature, "feed")

ON_THE_TABLE = [
    _library("an idle sweep", lambda site: site.call("idle_sweep")),
    _library("a step of each idle chore", lambda site: site.call("idle_chores")),
    _api("a list page", _get("/api/orders")),
    _api("a list page of 500", _get("/api/orders?limit=500")),
    _api("list by reference", _get("/api/orders?reference=B-{middle}")),
    _api("list by customer", _get("/api/orders?customer=nobody")),
    _api("list by date", _get("/api/orders?created_before=2000-01-01")),
    _api("list the pending", _get("/api/orders?state=pending")),
    _api("list the failed", _get("/api/orders?state=failed")),
    _api("list the confirmed", _get("/api/orders?status=confirmed")),
    _api(f"edit {LISTED} orders through /api/edits", _change_listed_orders),
    _api("list tax rates", _get("/api/tax-rates")),
    _api("metrics", _get("/metrics")),
    _api("readiness", _get("/readyz")),
    _admin("the home page", _get("")),
    _admin("the order list", _get("orders/order/")),
    _admin("list the failed", _get("orders/order/?state=failed")),
    _admin("search by reference", _get("orders/order/?q=B-{middle}")),
    _admin("search in vain", _get("orders/order/?q=nobody")),
    _admin("tax rates", _get("orders/taxrate/")),
    _admin("the dashboard", _get("recalc/dashboard/")),
    _admin(f"recalculate {MANY} orders", _recalculate_in_admin),
    _library("touch 500 orders", lambda site: site.call("touch", site.ids[:500])),
]
ON_ONE_ORDER = [
    _api("read an order", _get("/api/orders/{order}"), "lines"),
    _api("read its totals", _read_totals),
    _admin("an order's page", _get("orders/order/{order}/change/"), "lines"),
    _admin("its totals panel", _get("orders/order/{order}/totals/")),
    _api("edit one line", _change_line),
    _api("edit one line, with an idempotency key", _change_line_once),
    _api("add to one line's quantity", partial(_change_line, field="quantity_change")),
    _api("add one line", partial(_add_and_remove, timed_step=0)),
    _api("remove one line", partial(_add_and_remove, timed_step=1)),
    _api("edit an order's field", _change_order),
    _api(
        "ask to recalculate", lambda site: site.api("POST", _path(site, "/recalculate"), None, 202)
    ),
    _api("a page of history", _get("/api/orders/{order}/history?limit=10")),
    _admin("a page of history", _get("orders/order/{order}/history/")),
    _admin("save one line", _save_in_admin, "lines"),
    _api("edit every line", _change_all_lines, "lines"),
    _api("create an order", lambda s: s.api("POST", "/api/orders", s.new_order(), 202), "lines"),
    _api("confirm", partial(_end_order, step="confirm"), "lines"),
    _api("cancel", partial(_end_order, step="cancel"), "lines"),
    _api("delete", lambda s: s.api("DELETE", f"/api/orders/{_spare_order(s)}", None, 204), "lines"),
    _library("touch an order", lambda site: site.call("touch", [site.order["id"]])),
    _library("recalculate an order", lambda s: s.call("recalculate", s.order["id"]), "lines"),
    _library("Line.save()", lambda site: site.call("save_line", _line_id(site))),
    _library("update() its lines", lambda s: s.call("update_lines", s.order["id"]), "lines"),
    _library("bulk_create() lines", lambda s: s.call("create_lines", s.size.lines), "lines"),
    _library("Order.delete()", lambda s: s.call("delete_order", _spare_order(s)), "lines"),
]
FEED = [
    _feed("a page", partial(_read_feed, query="")),
    _feed("a page of 1,000", partial(_read_feed, query="limit=1000")),
    _feed("find the end", partial(_read_feed, query="after=latest")),
]

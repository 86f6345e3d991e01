"""Commands, start-up, and work that covers every order. A command's time includes its start-up."""

import csv
from functools import partial
from pathlib import Path
from random import Random

import openpyxl

from benchmarks import importing, oracle
from benchmarks.arena import WrongResultError, require_none
from benchmarks.wide.feature import Feature
from benchmarks.wide.site import Reply, Site, timed
from tests.support.processes import free_port
from tests.support.receiver import Receiver
from tests.support.shopify_shop import export_of, make_sale
from tests.support.waiting import wait_until

# For each order of the site.
CSV_LINES, XLSX_LINES, WEBHOOKS, SALES = 10, 1, 0.25, 0.5


def _require(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise WrongResultError(f"Expected {wanted:,} {what}, and found {found:,}.")


def _count(site: Site, rows: str) -> int:
    return int(site.sql(f"SELECT count(*) FROM {rows}")[0][0])


def _start_web(site: Site) -> float:
    seconds = timed(lambda: site.start_web(port=free_port()))
    site.processes[-1].kill()
    return seconds


def _flush(site: Site) -> Reply:
    site.call("touch", site.ids)
    reply = site.command("recalc", "flush")
    _require("stale orders", _count(site, "orders_totals WHERE generation > settled_generation"), 0)
    return reply


def _export(site: Site) -> Reply:
    reply = site.command("export_orders")
    if reply.body.count(b"\n") <= len(site.ids):
        raise WrongResultError("The export left orders out.")
    return reply


def _export_in_admin(site: Site) -> Reply:
    form = {"action": "export", "select_across": 1, "_selected_action": site.ids[0], "index": 0}
    return site.admin("orders/order/", form)


def _audit(site: Site) -> Reply:
    site.need_worker()
    site.await_current()
    reply = site.command("recalc", "audit", "--json")
    _require("audited", reply.json()["checked"], _count(site, "orders_order WHERE status = 'open'"))
    return reply


def _recalculate_and_wait(site: Site) -> float:
    site.need_worker()
    order = f"/api/orders/{site.order['id']}"
    asked = site.api("POST", f"{order}/recalculate", None, 202)
    return asked.seconds + site.api("GET", f"{order}/totals?wait=30").seconds


def _change_rate(site: Site) -> float:
    site.need_worker()
    [(rate,)] = site.sql("SELECT min(id) FROM orders_taxrate WHERE tax_class = 'standard'")
    change = site.api("PATCH", f"/api/tax-rates/{rate}", {"rate": "17.5"})
    seconds = change.seconds + timed(site.await_current)
    require_none(oracle.wrong_totals(site, oracle.expected_totals(site, site.ids)), "repricing")
    return seconds


def _change_lines_by_sql(site: Site) -> float:
    site.need_worker()
    change = f"UPDATE orders_line SET quantity = quantity + 1 WHERE order_id <= {site.ids[-1]}"
    seconds = timed(lambda: site.sql(change, watched=True)) + timed(site.await_current)
    require_none(oracle.wrong_totals(site, oracle.expected_totals(site, site.ids)), "raw SQL")
    return seconds


def _deliver_webhooks(site: Site) -> float:
    site.need_worker()
    ids = site.ids[: round(len(site.ids) * WEBHOOKS)]
    with Receiver() as receiver:
        receiver.subscribe(site)
        site.call("record_events", ids)
        seconds = timed(lambda: wait_until(lambda: len(receiver.requests) >= len(ids), 300))
        site.sql("UPDATE orders_endpoint SET enabled = false")
        _require("events", len(receiver.events()), len(ids))
    return seconds


def _csv_file(site: Site, lines: int) -> Path:
    path = site.directory / "lines.csv"
    importing.generate(path, lines, shuffled=False)
    return path


def _workbook(site: Site, lines: int) -> Path:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    with _csv_file(site, lines).open(newline="") as file:
        for number, (reference, *rest) in enumerate(csv.reader(file)):
            sheet.append([f"X{reference}" if number else reference, *rest])
    book.save(path := site.directory / "lines.xlsx")
    return path


def _import(site: Site, *flags: str, workbook: bool = False) -> Reply:
    site.need_worker()
    lines = len(site.ids) * (XLSX_LINES if workbook else CSV_LINES)
    path, before = (_workbook if workbook else _csv_file)(site, lines), _count(site, "orders_line")
    reply = site.command("import_orders", path, "--currency=GBP", "--tax-rate=20", *flags)
    _require("new lines", _count(site, "orders_line") - before, 0 if flags else lines)
    site.await_current()
    return reply


def _import_from_shopify(site: Site) -> Reply:
    site.need_worker()
    random = Random(0)
    sales = [make_sale(f"#{number}", random) for number in range(round(len(site.ids) * SALES))]
    (path := site.directory / "shopify.csv").write_text(export_of(sales))
    reply = site.command("import_orders", path)
    _require("sales", _count(site, "orders_order WHERE substr(reference, 1, 1) = '#'"), len(sales))
    site.await_current()
    return reply


_command = partial(Feature, "command", once=True)
_bulk = partial(Feature, grows_with="orders", once=True)

# Those that start the worker come last.
FEATURES = [
    Feature("start-up", "the web server", _start_web, once=True),
    _command("migrate, with nothing to do", lambda site: site.command("migrate")),
    _command("create_token", lambda site: site.command("create_token", "another")),
    _command("recalc status", lambda site: site.command("recalc", "status")),
    _command("recalc retry", lambda site: site.command("recalc", "retry")),
    _bulk("command", "recalc flush, with every order stale", _flush),
    _bulk("command", "recalc backfill", lambda site: site.command("recalc", "backfill")),
    _bulk("export", "export_orders", _export),
    _bulk("export", "every order as a workbook, from the admin", _export_in_admin),
    Feature("start-up", "a worker", lambda site: timed(site.need_worker), once=True),
    Feature("API", "recalculate, and wait for the totals", _recalculate_and_wait, "lines"),
    _bulk("audit", "recalc audit", _audit),
    _bulk("API", "change a tax rate, until totals are current", _change_rate),
    _bulk("SQL", "change every line, until totals are current", _change_lines_by_sql),
    _bulk("webhooks", "deliver an event for every fourth order", _deliver_webhooks),
    _bulk("import", "check a CSV file of ten lines per order", lambda s: _import(s, "--dry-run")),
    _bulk("import", "import that file", _import),
    _bulk("import", "a workbook of one line per order", partial(_import, workbook=True)),
    _bulk("import", "a Shopify export of half as many orders", _import_from_shopify),
]

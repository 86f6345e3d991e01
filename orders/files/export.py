"""Writes orders as CSV, one row for each line, in a form that imports back unchanged."""

import csv
import io
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

import orjson
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone

from orders.files.keys import imported_keys, own_key
from orders.files.text import escape
from orders.models import Order
from orders.models.orders import LINE_DEFAULTS, LINE_FIELDS, ORDER_FIELDS
from orders.pricing.money import format_amount, plain
from orders.queries.lines import PLACES, shown_amount, text_columns
from orders.queries.present import FIGURES
from orders.queries.read import Lines, OrderRecord, read_whole_orders
from recalc import State

ORDERS_AT_ONCE = 500
PIECE_LENGTH = 64 * 1024

# A line has a discount too, and takes the plain name, as in the API.
FIGURE_COLUMNS = {name: "order_discount" if name == "discount" else name for name in FIGURES}
LINE_COLUMNS = {name: f"line_{name}" if name in ORDER_FIELDS else name for name in LINE_FIELDS}
HEADER = (
    *("reference", "status", "state", *(name for name in ORDER_FIELDS if name != "reference")),
    *(*LINE_COLUMNS.values(), "amount"),
    *(*FIGURE_COLUMNS.values(), "tax_by_rate", "error", "order_key"),
)

Rows = Iterator[tuple[Any, ...]]


def export_response(orders: QuerySet[Order]) -> StreamingHttpResponse:
    name = f"orders-{timezone.now():%Y-%m-%d-%H%M%S}.csv"
    return StreamingHttpResponse(
        # Without the byte-order mark, Excel does not take a file for UTF-8.
        chain(["\N{BYTE ORDER MARK}"], export_csv(orders)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def export_csv(orders: QuerySet[Order]) -> Iterator[str]:
    """Yield the file in pieces, oldest order first."""
    piece = io.StringIO()
    writer = csv.writer(piece)
    writer.writerow(HEADER)
    for rows in _each(orders):
        writer.writerows(rows)
        if piece.tell() >= PIECE_LENGTH:
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
    yield piece.getvalue()


def _each(orders: QuerySet[Order]) -> Iterator[Rows]:
    ids = orders.order_by("pk").values_list("pk", flat=True)
    page = list(ids[:ORDERS_AT_ONCE])
    while page:
        keys = imported_keys(page)
        for order, lines in read_whole_orders(set(page)):
            yield _rows(order, lines, keys.get(order.id) or own_key(order.id, order.created_at))
        page = list(ids.filter(pk__gt=page[-1])[:ORDERS_AT_ONCE])


def _rows(order: OrderRecord, lines: Lines, key: str) -> Rows:
    fields = {name: _cell(value) for name, value in order.fields.items()}
    reference = fields.pop("reference")
    before = (reference, order.status, order.state, *fields.values())
    error = order.totals.error if order.state == State.FAILED else ""
    after = (*_figures(order), escape(error), "" if reference else escape(key))
    if not lines:
        yield *before, *[""] * len(LINE_FIELDS), "", *after
        return
    cells = text_columns(list(lines.values()))
    for name in cells.keys() - PLACES.keys():
        cells[name] = map(escape if isinstance(LINE_DEFAULTS[name], str) else _cell, cells[name])
    amounts = map(shown_amount, lines.values(), repeat(order.fields["currency"]))
    for line in zip(*cells.values(), amounts, strict=True):
        yield before + line + after


def _figures(order: OrderRecord) -> list[str]:
    """Empty unless current: in a spreadsheet, a stale figure would be summed like any other."""
    if order.state != State.CURRENT:
        return [""] * (len(FIGURES) + 1)
    currency = order.totals.currency
    by_rate = [
        row | {name: format_amount(row[name], currency) for name in ("taxable", "tax")}
        for row in order.totals.tax_by_rate
    ]
    amounts = [format_amount(getattr(order.totals, name), currency) for name in FIGURES]
    return [*amounts, orjson.dumps(by_rate, option=orjson.OPT_SORT_KEYS).decode()]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        return orjson.dumps(value).decode()
    if isinstance(value, Decimal):
        return plain(value)
    return "" if value is None else escape(str(value))

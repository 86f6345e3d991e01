"""Writes orders as CSV, one row for each line, in a form that imports back unchanged."""

import csv
import io
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

import orjson
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone

from orders.files.lines import columns_of, written_out
from orders.files.stored import FIGURES, Stored, read_orders
from orders.files.text import escape
from orders.models import Order
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.pricing.basket import line_amount
from orders.pricing.errors import PricingError
from orders.pricing.money import format_amount
from recalc import State

ORDERS_AT_ONCE = 500
PIECE_LENGTH = 64 * 1024

# A line has a discount too, and takes the plain name, as in the API.
FIGURE_COLUMNS = {name: "order_discount" if name == "discount" else name for name in FIGURES}
HEADER = (
    *("reference", "status", "state", *ORDER_FIELDS[1:]),
    *(*LINE_FIELDS, "amount"),
    *(*FIGURE_COLUMNS.values(), "tax_by_rate", "error", "order_key"),
)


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
    for order in _each(orders):
        writer.writerows(_rows(order))
        if piece.tell() >= PIECE_LENGTH:
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
    yield piece.getvalue()


def _each(orders: QuerySet[Order]) -> Iterator[Stored]:
    ids = orders.order_by("pk").values_list("pk", flat=True)
    page = list(ids[:ORDERS_AT_ONCE])
    while page:
        yield from read_orders(set(page))
        page = list(ids.filter(pk__gt=page[-1])[:ORDERS_AT_ONCE])


def _rows(order: Stored) -> Iterator[tuple[Any, ...]]:
    reference, *fields = map(_cell, order.fields.values())
    before = (reference, order.status, order.state, *fields)
    error = order.totals["error"] if order.state == State.FAILED else ""
    after = (*_figures(order), escape(error), "" if reference else escape(order.key))
    if not order.lines:
        yield *before, *[""] * len(LINE_FIELDS), "", *after
        return
    columns = columns_of(list(order.lines.values()))
    priced = zip(columns["quantity"], columns["unit_price"], columns["discount"], strict=True)
    amounts = (_amount(*line, order.fields["currency"]) for line in priced)
    cells = written_out(columns)
    for name in "sku", "description", "tax_class":
        cells[name] = map(escape, cells[name])
    for line in zip(*cells.values(), amounts, strict=True):
        yield before + line + after


def _figures(order: Stored) -> list[str]:
    """Empty unless current: in a spreadsheet, a stale figure would be summed like any other."""
    if order.state != State.CURRENT:
        return [""] * (len(FIGURES) + 1)
    currency = order.fields["currency"]
    by_rate = [
        row | {name: format_amount(row[name], currency) for name in ("taxable", "tax")}
        for row in order.totals["tax_by_rate"]
    ]
    amounts = [format_amount(order.totals[name], currency) for name in FIGURES]
    return [*amounts, orjson.dumps(by_rate, option=orjson.OPT_SORT_KEYS).decode()]


def _amount(quantity: int, unit_price: int, discount: int, currency: str) -> str:
    try:
        return format_amount(line_amount(quantity, unit_price, discount, currency), currency)
    except (PricingError, KeyError):
        # A write through the ORM can leave a line, or a currency, that cannot be priced.
        return ""


def _cell(value: str | bool | Decimal | None) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return escape(value or "")

"""Turns orders into rows of text under `HEADER`, one for each line, that import back unchanged."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from typing import Any

import orjson
from django.db.models import QuerySet
from django.utils import timezone

from orders.files.columns import FIGURE_COLUMNS, HEADER, LINE_COLUMNS
from orders.files.keys import imported_keys, own_key
from orders.models import Order
from orders.models.orders import LINE_DEFAULTS
from orders.pricing.money import format_amount, plain
from orders.queries.lines import PLACES, shown_amount, text_columns
from orders.queries.read import Lines, OrderRecord, read_whole_orders
from recalc import State

ORDERS_AT_ONCE = 500

Rows = list[tuple[Any, ...]]
# Protects users' text in the way that the format needs.
Escape = Callable[[str], str]


def rows_by_order(orders: QuerySet[Order], escape: Escape) -> Iterator[Rows]:
    """Oldest order first. An empty cell is `None` or empty text."""
    escape = lru_cache(maxsize=10_000)(escape)  # lines repeat their SKUs and descriptions
    ids = orders.order_by("pk").values_list("pk", flat=True)
    page = list(ids[:ORDERS_AT_ONCE])
    while page:
        keys = imported_keys(page)
        for order, lines in read_whole_orders(set(page)):
            key = keys.get(order.id) or own_key(order.id, order.created_at)
            own = _order_cells(order, key, escape)
            of_lines = _line_cells(lines, order.fields["currency"], escape) if lines else {}
            count = len(lines) or 1
            columns = [of_lines.get(name) or repeat(own.get(name), count) for name in HEADER]
            yield list(zip(*columns, strict=True))
        page = list(ids.filter(pk__gt=page[-1])[:ORDERS_AT_ONCE])


def _order_cells(order: OrderRecord, key: str, escape: Escape) -> dict[str, Any]:
    cells = {name: _cell(value, escape) for name, value in order.fields.items()}
    return cells | {
        "id": str(order.id),
        "created_at": f"{timezone.localtime(order.created_at):%Y-%m-%d %H:%M:%S}",
        "status": order.status,
        "state": order.state,
        "error": escape(order.totals.error) if order.state == State.FAILED else "",
        "order_key": "" if order.fields["reference"] else escape(key),
        # In a spreadsheet, an outdated figure would be summed like any other.
        **(_figures(order) if order.state == State.CURRENT else {}),
    }


def _line_cells(lines: Lines, currency: str, escape: Escape) -> dict[str, Any]:
    cells = text_columns(list(lines.values()))
    for name in cells.keys() - PLACES.keys():
        if isinstance(LINE_DEFAULTS[name], str):
            cells[name] = map(escape, cells[name])
        else:
            cells[name] = map(_cell, cells[name], repeat(escape))
    amounts = map(shown_amount, lines.values(), repeat(currency))
    return {LINE_COLUMNS[name]: column for name, column in cells.items()} | {"amount": amounts}


def _figures(order: OrderRecord) -> dict[str, str]:
    currency = order.totals.currency
    by_rate = [
        row | {name: format_amount(row[name], currency) for name in ("taxable", "tax")}
        for row in order.totals.tax_by_rate
    ]
    return {
        column: format_amount(getattr(order.totals, name) or 0, currency)
        for name, column in FIGURE_COLUMNS.items()
    } | {"tax_by_rate": _json(by_rate)}


def _cell(value: Any, escape: Escape) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return escape(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, list | dict):
        return _json(value) if value else ""
    return str(value)


def _json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()

"""Reads an order, its totals and one page of its lines, all at one moment."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet
from django.http import QueryDict

from orders import limits
from orders.models import Line, Order, Totals
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.totals.state import with_state
from recalc.sql import snapshot

LINES_PER_PAGE = 50


@dataclass(frozen=True)
class Stored:
    order: Any  # from `with_totals`
    line_count: int
    # The ids of the lines that were asked for.
    page: Page[int]
    # By id, each with its `number` in the whole order.
    lines: dict[int, dict[str, Any]]

    @property
    def generation(self) -> int:
        return totals_of(self.order).generation

    @property
    def fields(self) -> dict[str, Any]:
        return {name: getattr(self.order, name) for name in ORDER_FIELDS}


def with_totals(ids: Collection[int]) -> QuerySet[Any]:
    orders = Order.objects.filter(pk__in=ids).select_related("totals").defer("totals__memo")
    return with_state(orders).order_by("-pk")


def totals_of(order: Order) -> Totals:
    """An order that was inserted with plain SQL has no totals until its first edit."""
    return getattr(order, "totals", None) or Totals(generation=0)


def parse_id(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,19}", text) and int(text) <= limits.MAX_ID else None


def parse_ids(text: str) -> list[int]:
    return [number for number in map(parse_id, text.split(",")) if number is not None]


def containing(text: str, *names: str) -> Q:
    """Match any of the fields in any case. A database may know the case of ASCII alone."""
    pattern = "".join(f"[{re.escape(c + c.lower()[0] + c.upper()[0])}]" for c in text)
    lookup, value = ("icontains", text) if text.isascii() else ("regex", pattern)
    return Q(*((f"{name}__{lookup}", value) for name in names), _connector=Q.OR)


def read_order(order_id: int, query: QueryDict, also: Collection[int] = ()) -> Stored | None:
    """`query` picks the page of lines. The lines in `also` are read too, if they still exist."""
    with snapshot():
        order = with_totals([order_id]).first()
        if order is None:
            return None
        lines = Line.objects.filter(order_id=order_id)
        # Sorted here: given ORDER BY and LIMIT, PostgreSQL may walk every order's lines.
        ids = sorted(lines.values_list("pk", flat=True))
        page = Paginator(_found(lines, ids, query), LINES_PER_PAGE).get_page(query.get("page"))
        numbers = {line_id: number for number, line_id in enumerate(ids, start=1)}
        wanted = Line.objects.filter(pk__in=numbers.keys() & {*page, *also})
        rows = {
            row["id"]: {**row, "number": numbers[row["id"]]}
            for row in wanted.values("id", *LINE_FIELDS)
        }
    return Stored(order, len(ids), page, rows)


def _found(lines: QuerySet[Line], ids: list[int], query: QueryDict) -> list[int]:
    text = query.get("find", "").replace("\0", "").strip()
    if text.startswith("#") and (number := parse_id(text[1:])):
        return ids[number - 1 : number]
    if text:
        lines = lines.filter(containing(text, "sku", "description"))
    elif "unweighed" in query:
        lines = lines.filter(weight_grams=None, quantity__gt=0)
    else:
        return ids
    return sorted(lines.values_list("pk", flat=True))

"""Finds what a page asks for: orders with their totals, and one page of an order's lines."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import QueryDict

from orders.admin.search import containing, parse_id
from orders.models import Line, Order, Totals
from orders.models.orders import ORDER_FIELDS
from orders.queries.lines import as_values
from orders.queries.read import OrderRecord, read_lines, read_orders
from recalc.sql import snapshot

LINES_PER_PAGE = 50


@dataclass(frozen=True)
class OrderView:
    """An order and one page of its lines, all at one moment."""

    order: Any  # from `with_totals`
    line_count: int
    # The ids of the lines that were asked for.
    page: Page[int]
    # By id, each with its `number` in the whole order.
    lines: dict[int, dict[str, Any]]

    @property
    def generation(self) -> int:
        return int(self.order.totals.generation)

    @property
    def fields(self) -> dict[str, Any]:
        return {name: getattr(self.order, name) for name in ORDER_FIELDS}


def with_totals(ids: Collection[int]) -> list[Any]:
    """Newest first, as the model instances that Django's pages take, each with `totals_state`."""
    return [_instance(each) for each in reversed(read_orders(ids))]


def _instance(record: OrderRecord) -> Any:
    order: Any = Order(
        id=record.id, status=record.status, created_at=record.created_at, **record.fields
    )
    order.totals = Totals(**record.totals._asdict() | {"generation": record.generation})
    order.totals_state = record.state
    return order


def view_order(order_id: int, query: QueryDict, also: Collection[int] = ()) -> OrderView | None:
    """`query` picks the page of lines. The lines in `also` are read too, if they still exist."""
    with snapshot():
        found = with_totals([order_id])
        if not found:
            return None
        lines = Line.objects.filter(order_id=order_id)
        # Sorted here: given ORDER BY and LIMIT, PostgreSQL may walk every order's lines.
        ids = sorted(lines.values_list("pk", flat=True))
        page = Paginator(_found(lines, ids, query), LINES_PER_PAGE).get_page(query.get("page"))
        numbers = {line_id: number for number, line_id in enumerate(ids, start=1)}
        rows = {
            line_id: {"id": line_id, **as_values(line), "number": numbers[line_id]}
            for line_id, line in read_lines(numbers.keys() & {*page, *also}).items()
        }
    return OrderView(found[0], len(ids), page, rows)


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

"""What a review showed of an order. The step applies to that, or to nothing."""

from decimal import Decimal
from typing import Any, NamedTuple, Self

from orders.admin import history
from orders.admin.search import parse_id
from orders.errors import OrderChangedError
from orders.pricing.money import format_amount
from orders.queries.read import read_order


class Seen(NamedTuple):
    order_id: int
    generation: int
    # Such as "12.50 EUR". Empty if there was none yet.
    total: str

    @classmethod
    def of(cls, order: Any) -> Self:
        return cls(order.pk, order.totals.generation, _total(order.totals))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        order_id, generation, total, *_ = *text.split(","), "", ""
        key, number = parse_id(order_id), parse_id(generation)
        return None if key is None or number is None else cls(key, number, total)

    def __str__(self) -> str:
        return ",".join(map(str, self))

    def terms(self, *, with_total: bool) -> dict[str, Any]:
        """What a step must still find under its lock. A recalculation alone changes nothing."""
        now = read_order(self.order_id)
        edited = history.edits_since(self.order_id, self.generation).exists()
        if not now.totals.frozen and (edited or self.total not in ("", _total(now.totals))):
            raise OrderChangedError("The order has changed.")
        terms: dict[str, Any] = {"seen_generation": now.generation}
        if with_total and self.total and now.totals.total is not None:
            terms["seen_total"] = Decimal(format_amount(now.totals.total, now.totals.currency))
        return terms


def _total(totals: Any) -> str:
    if totals.total is None:
        return ""
    return f"{format_amount(totals.total, totals.currency)} {totals.currency}"

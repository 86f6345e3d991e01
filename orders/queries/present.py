"""Orders and totals as the API and events show them."""

from decimal import Decimal
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic cannot use typing's before Python 3.12

from orders.pricing.money import currency_of, format_amount, plain
from orders.queries.lines import shown_amount, text_columns
from orders.queries.read import Lines, OrderRecord
from recalc import State

FIGURES = ("subtotal", "discount", "shipping", "tax", "total")


class TaxAtRate(TypedDict):
    name: str
    rate: str
    taxable: str
    tax: str
    reason: NotRequired[str]


class OrderTotals(TypedDict):
    """`generation` and `currency` are those of the figures, which are null until first computed."""

    state: State
    generation: int
    currency: str | None
    subtotal: str | None
    discount: str | None
    shipping: str | None
    tax: str | None
    rounding: str | None
    total: str | None
    tax_by_rate: list[TaxAtRate] | None
    error: str | None


def present_order(order: OrderRecord, lines: Lines | None = None) -> dict[str, Any]:
    currency = order.fields["currency"]
    shown = {"id": order.id, "status": order.status, "created_at": order.created_at}
    for name, value in order.fields.items():
        is_number = isinstance(value, Decimal)
        shown[name] = plain(value, currency_of(name, currency)) if is_number else value
    del shown["stated_tax"]  # the totals show it
    shown |= {"generation": order.generation, "totals": present_totals(order.totals, order.state)}
    return shown if lines is None else shown | {"lines": _present_lines(lines, currency)}


def _present_lines(lines: Lines, currency: str) -> list[dict[str, Any]]:
    rows = list(lines.values())
    amounts = [shown_amount(line, currency) for line in rows]
    columns = {"id": lines, **text_columns(rows, currency), "amount": amounts}
    return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]


def present_totals(stored: Any, state: State | str) -> OrderTotals:
    """`stored` is a `Totals`, an `Event`, or a row with their attributes.

    The state of an order's totals must allow for rate changes: see `OrderRecord.state`.
    """
    currency = stored.currency

    def amount(minor_units: int | None) -> str | None:
        return None if minor_units is None else format_amount(minor_units, currency)

    # What a failure found out stands in for figures that there have never been.
    known = (state == State.FAILED and stored.total is None and stored.error_details) or {}
    by_rate = stored.tax_by_rate and [
        {"name": ""} | part | {"taxable": amount(part["taxable"]), "tax": amount(part["tax"])}
        for part in stored.tax_by_rate
    ]
    return {
        "state": State(state),
        "generation": stored.settled_generation,
        "currency": currency or known.get("currency"),
        "subtotal": amount(stored.subtotal) or known.get("subtotal"),
        "discount": amount(stored.discount) or known.get("discount"),
        "shipping": amount(stored.shipping),
        "tax": amount(stored.tax),
        "rounding": None if stored.total is None else amount(stored.rounding),
        "total": amount(stored.total),
        "tax_by_rate": by_rate,
        "error": stored.error if state == State.FAILED or _is_retrying(stored) else None,
    }


def _is_retrying(stored: Any) -> bool:
    """Pending totals show a transient failure, but not one that an edit may have fixed."""
    return bool(getattr(stored, "attempts", 0)) and stored.parked_generation != stored.generation

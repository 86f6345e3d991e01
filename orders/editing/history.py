"""Records who changed what, in the change's own transaction."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from orders import limits
from orders.models import Change
from orders.models.orders import LINE_DEFAULTS
from orders.pricing.money import format_fixed, plain
from orders.queries.lines import PLACES, LineRow, as_row
from recalc.sql import Pipeline, Row, as_json, inserting

_COLUMNS = "order_id", "generation", "actor", "action", "details"
_DEFAULT_LINE = as_row(LINE_DEFAULTS)
NAMING_A_LINE = {"sku", "description", "quantity", "unit_price"}


def entry(
    order_id: int, generation: int, actor: str, action: str, details: Mapping[str, Any]
) -> Row:
    """`Change.details` lists the details. Empty ones are left out."""
    text = orjson.dumps({name: value for name, value in details.items() if value}, default=plain)
    return order_id, generation, actor[: limits.NAME_LENGTH], action, orjson.Fragment(text)


def save(db: Pipeline, entries: list[Row]) -> None:
    if entries:
        db.send(inserting(Change, _COLUMNS), rows=as_json(entries))


def record(generations: Mapping[int, int], actor: str, action: str) -> None:
    """Save an entry with no details for each order, at its generation."""
    save(Pipeline(), [entry(*order, actor, action, {}) for order in generations.items()])


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {
        name: (old[name], value)
        for name, value in new.items()
        # In metadata, Python would take `true` for 1.
        if value != old[name] or (type(value) is dict and canonical(value) != canonical(old[name]))
    }


def canonical(value: Any) -> bytes:
    """Equal for equal JSON, or for equal `LineRow`s."""
    return orjson.dumps(value, default=tuple, option=orjson.OPT_SORT_KEYS)


def describe_lines(lines: Iterable[tuple[int, LineRow]]) -> list[dict[str, Any]]:
    """Leaves out what is at its default, other than the fields that name a line."""
    return [
        {"id": line_id}
        | {
            name: format_fixed(value, PLACES[name]) if name in PLACES else value
            for name, value, default in zip(line._fields, line, _DEFAULT_LINE, strict=True)
            if value != default or name in NAMING_A_LINE
        }
        for line_id, line in lines
    ]

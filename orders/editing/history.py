"""Records who changed what, in the change's own transaction."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson
import sqlalchemy as sa

from orders import limits
from orders.models import Change
from orders.pricing.money import plain
from recalc.sql import PreparedStatement, insert_many, table_of

_COLUMNS = "order_id", "generation", "actor", "action", "details"


def record(
    order_id: int,
    generation: int,
    actor: str,
    action: str,
    *,
    lines_after: int | None = None,
    **details: Any,
) -> None:
    """`Change.details` lists the details. Empty ones are left out."""
    _insert(
        order_id=order_id,
        generation=generation,
        actor=actor[: limits.NAME_LENGTH],
        action=action,
        lines_after=lines_after,
        details=_encode(details).decode(),
    )


def record_many(
    entries: Iterable[tuple[int, int, Mapping[str, Any]]], actor: str, action: str
) -> None:
    """Like `record`, in one statement. An entry is an order's id, its generation and details."""
    actor = actor[: limits.NAME_LENGTH]
    rows = [
        (order_id, generation, actor, action, orjson.Fragment(_encode(details)))
        for order_id, generation, details in entries
    ]
    insert_many(Change, _COLUMNS, rows)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {name: (old[name], value) for name, value in new.items() if value != old[name]}


def describe_lines(lines: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    shown = ("id", "sku", "description", "quantity", "unit_price")
    return [{name: line[name] for name in shown} for line in lines]


def _encode(details: Mapping[str, Any]) -> bytes:
    return orjson.dumps({name: value for name, value in details.items() if value}, default=plain)


@PreparedStatement
def _insert() -> sa.ClauseElement:
    names = *_COLUMNS, "lines_after"
    return table_of(Change).insert().values({name: sa.bindparam(name) for name in names})

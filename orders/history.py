"""Records who changed what, in the change's own transaction."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import orjson
import sqlalchemy as sa

from orders import limits
from orders.models import Change
from recalc.sql import Statement, table_of


def record(order_id: int, generation: int, actor: str, action: str, **details: Any) -> None:
    """`Change.details` lists the details. Empty ones are left out."""
    _insert(
        order_id=order_id,
        generation=generation,
        actor=actor[: limits.NAME_LENGTH],
        action=action,
        details=orjson.dumps({k: v for k, v in details.items() if v}, default=_plain).decode(),
    )


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {name: (old[name], value) for name, value in new.items() if value != old[name]}


def describe_lines(lines: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    shown = ("id", "sku", "description", "quantity", "unit_price")
    return [{name: line[name] for name in shown} for line in lines]


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"


@Statement
def _insert() -> sa.ClauseElement:
    names = "order_id", "generation", "actor", "action", "details"
    return table_of(Change).insert().values({name: sa.bindparam(name) for name in names})

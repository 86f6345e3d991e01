"""What the write path is asked to do, and what it answers. Values have the models' own types."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

from orders.editing import rules
from orders.editing.rules import Values
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.queries.lines import LineRow, as_row
from recalc import Lane
from recalc.sql import Row, Statement


class Create(NamedTuple):
    """A whole order that keeps the rules already."""

    fields: dict[str, Any]
    lines: Sequence[LineRow]
    # If an order has this reference, make it match instead of refusing.
    upsert: bool = False

    @classmethod
    def checked(cls, fields: Values, lines: Sequence[Values], *, upsert: bool = False) -> Self:
        order = rules.merge_order(ORDER_DEFAULTS, fields)
        rules.check_line_count(len(lines), "lines")
        return cls(order, complete_lines(lines, order["currency"], "lines"), upsert)


class Update(NamedTuple):
    order_id: int
    fields: Values | None = None
    add: Sequence[Values] = ()
    # Each has the line's `id` and its changes.
    update: Sequence[Values] = ()
    remove: Sequence[int] = ()
    # Refuse unless the order is at one of these.
    if_generation: Collection[int] | None = None
    # Price the order again without waiting for quiet.
    recalculate: bool = False

    @property
    def line_ids(self) -> list[int]:
        return [*(change["id"] for change in self.update), *self.remove]


class Edit(NamedTuple):
    """A change that was saved."""

    id: int
    generation: int
    added: list[int]


# An exception is a refusal, of which nothing was saved.
Result = Edit | Exception


class Key(NamedTuple):
    """An `Idempotency-Key`, and a digest of the request that came with it."""

    caller_id: int
    key: str
    fingerprint: str


class Answer(NamedTuple):
    """The first response under a key."""

    fingerprint: str
    status: int
    headers: dict[str, str]
    body: str


class Guard(NamedTuple):
    """A query that must still give this one row. It travels with the write path's own reads."""

    statement: Statement
    parameters: tuple[tuple[str, Any], ...]
    row: Row


class GuardFailed:
    """The submission was not tried."""


class Submission(NamedTuple):
    """One caller's changes. They apply in order, and each is all or nothing by itself."""

    changes: Sequence[Create | Update]
    actor: str
    # By default, the bulk lane if a commit changes more orders than fill a batch.
    lane: Lane | None = None
    key: Key | None = None
    # Makes the answer to save under the key, with the changes. `None` leaves the key unused.
    answer: Callable[[list[Result]], Answer | None] = lambda _: None
    guard: Guard | None = None


# A result for each change, or else the answer that the submission's key has had before.
Outcome = list[Result] | Answer | GuardFailed


def complete_lines(lines: Sequence[Values], currency: str, path: str) -> list[LineRow]:
    return [
        as_row(rules.merge_line(LINE_DEFAULTS, line, currency, f"{path}.{index}"))
        for index, line in enumerate(lines)
    ]

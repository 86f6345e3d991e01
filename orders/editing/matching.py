"""Works out the edit that makes a stored order match a whole one, for upserts and imports."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from orders.editing import history
from orders.editing.changes import Create, Update
from orders.editing.load import LockedOrder
from orders.queries.lines import LineRow, as_values
from orders.queries.read import Lines


class Pairs(NamedTuple):
    """The wanted lines by the id of their stored partner, those with none, and the stored rest."""

    same: Lines
    changed: Lines
    new: Sequence[LineRow]
    left: Lines


def pair_lines(wanted: Sequence[LineRow], stored: Lines, *keys: Callable[[LineRow], Any]) -> Pairs:
    """Lines are the same if a key says so. Of the rest, a SKU or else a description pairs them."""
    same: Lines = {}
    new, left = wanted, dict(stored)
    for key in keys:
        found, new = _pair(new, left, key)
        same |= found
    changed, new = _pair(new, left, lambda line: line.sku or line.description)
    return Pairs(same, changed, new, left)


def edit_to_match(order: LockedOrder, wanted: Create) -> Update | None:
    """The order of the lines is no difference, and a line that stays keeps its id."""
    differs = history.differences(order.fields, wanted.fields)
    # As text, since a line's taxes are a list and cannot be hashed.
    _, changed, new, left = pair_lines(wanted.lines, order.lines, history.canonical)
    if not (differs or changed or new or left):
        return None
    return Update(
        order.id,
        wanted.fields if differs else None,
        add=list(map(as_values, new)),
        update=[{"id": line_id, **as_values(line)} for line_id, line in changed.items()],
        remove=list(left),
    )


def _pair(
    lines: Sequence[LineRow], stored: Lines, key: Callable[[LineRow], Any]
) -> tuple[Lines, list[LineRow]]:
    """Take each line's partner out of `stored`. Returns lines by partner's id, and the rest."""
    if not lines:
        return {}, []
    waiting: defaultdict[Any, deque[int]] = defaultdict(deque)
    for line_id, line in stored.items():
        waiting[key(line)].append(line_id)
    paired, alone = {}, []
    for line in lines:
        if partners := waiting.get(key(line)):
            line_id = partners.popleft()
            paired[line_id] = line
            del stored[line_id]
        else:
            alone.append(line)
    return paired, alone

"""Works out the edit that would make a stored order what the file says."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any, NamedTuple

from orders.editing import history, rules
from orders.files.drafts import Draft
from orders.files.export import LINE_COLUMNS
from orders.queries.lines import LineRow, as_values
from orders.queries.read import Lines, OrderRecord


class Difference(NamedTuple):
    """The arguments of `editing.edit_order`."""

    fields: dict[str, Any]
    add: list[dict[str, Any]]
    update: list[dict[str, Any]]
    remove: list[int]

    def describe(self) -> str:
        counts = (self.add, "new"), (self.update, "changed"), (self.remove, "missing")
        lines = [
            f"{len(items):,} {how} line{'s' * (len(items) > 1)}" for items, how in counts if items
        ]
        return ", ".join([*self.fields, *lines])


def reconcile(
    draft: Draft, stored: OrderRecord, lines: Lines, stated: Collection[str]
) -> Difference | None:
    """Compare the `stated` fields alone, and give the draft the stored order's other values.

    The order of the lines is no difference, and a line that stays keeps its id.
    """
    given = {name: value for name, value in draft.fields.items() if name in stated}
    draft.fields = rules.merge_order(stored.fields, given)
    fields = {name: draft.fields[name] for name in history.differences(stored.fields, draft.fields)}

    compared = [name for name, column in LINE_COLUMNS.items() if column in stated]
    left = dict(lines)
    values = attrgetter(*compared)
    same, new = _pair(
        draft.lines,
        left,
        lambda line: values(line._replace(taxes=str(line.taxes)) if line.taxes else line),
    )
    changed, new = _pair(new, left, lambda line: line.sku or line.description)
    updated = {
        line_id: lines[line_id]._replace(**{name: getattr(line, name) for name in compared})
        for line_id, line in changed.items()
    }
    draft.lines = [*(lines[line_id] for line_id in same), *updated.values(), *new]
    if not (fields or new or updated or left):
        return None
    for line in draft.lines:
        rules.check_line(as_values(line), draft.fields["currency"], "lines")
    return Difference(
        fields,
        [as_values(line) for line in new],
        [{"id": line_id, **as_values(line)} for line_id, line in updated.items()],
        list(left),
    )


def _pair(
    lines: list[LineRow], stored: dict[int, LineRow], key: Callable[[LineRow], Any]
) -> tuple[dict[int, LineRow], list[LineRow]]:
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

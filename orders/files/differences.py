"""Works out the edit that would make a stored order what the file says."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from orders.editing import history, rules
from orders.editing.matching import pair_lines
from orders.files.columns import LINE_COLUMNS
from orders.files.drafts import Draft
from orders.files.problems import quoted
from orders.pricing.money import plain
from orders.queries.lines import as_row, as_values
from orders.queries.read import Lines, OrderRecord

CHANGES_SPELT_OUT = 6


class Difference(NamedTuple):
    """The fields of an `editing.Update` that follow its order's id."""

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

    def spell_out(self, fields: dict[str, Any], lines: Lines) -> list[str]:
        """The first few changes to the order that has these fields and lines. Losses lead."""
        changes = chain(
            (f"Removes {_line(as_values(lines[line_id]))}" for line_id in self.remove),
            _replaced(fields, self.fields),
            (
                f"{_name(line)}: {', '.join(_replaced(as_values(lines[line['id']]), line))}"
                for line in self.update
            ),
            (f"Adds {_line(line)}" for line in self.add),
        )
        more = sum(map(len, self)) - CHANGES_SPELT_OUT
        return [*islice(changes, CHANGES_SPELT_OUT), *[f"and {more:,} more"] * (more > 0)]


def _replaced(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name, value in new.items():
        if name == "stated_tax":
            yield "Takes the tax that the file states"
        elif old.get(name, value) != value:
            yield f"{name.replace('_', ' ')} {_shown(old[name])} → {_shown(value)}"


def _line(line: dict[str, Any]) -> str:
    return f"{_shown(line['quantity'])} × {_name(line)} at {_shown(line['unit_price'])}"


def _name(line: dict[str, Any]) -> str:
    return quoted(name) if (name := line["sku"] or line["description"]) else "a line"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return " + ".join(f"{tax['name']} {tax['rate']}%" for tax in value)
    if isinstance(value, Decimal):
        return plain(value)
    return "none" if value in (None, "") else quoted(value)


def reconcile(
    draft: Draft, stored: OrderRecord, lines: Lines, stated: Collection[str]
) -> Difference | None:
    """Compare the `stated` fields alone, and give the draft the stored order's other values.

    The order of the lines is no difference, and a line that stays keeps its id.
    """
    given = {
        name: value
        for name, value in draft.fields.items()
        if name in stated and _comparable(value) != _comparable(stored.fields[name])
    }
    draft.fields = rules.merge_order(stored.fields, given)
    fields = {name: draft.fields[name] for name in history.differences(stored.fields, draft.fields)}

    compared = [name for name, column in LINE_COLUMNS.items() if column in stated]
    values = attrgetter(*compared)
    # A list of taxes cannot be a key as it stands.
    has_lists = "taxes" in compared and any(line.taxes for line in (*draft.lines, *lines.values()))
    keys = [values] * (not has_lists) + [lambda line: tuple(map(_comparable, values(line)))]
    same, changed, new, left = pair_lines(draft.lines, lines, *keys)
    currency, updated = draft.fields["currency"], {}
    for line_id, line in changed.items():
        given = {name: value for name, value in as_values(line).items() if name in compared}
        updated[line_id] = as_row(rules.merge_line(as_values(lines[line_id]), given, currency, ""))
    draft.lines = [*(lines[line_id] for line_id in same), *updated.values(), *new]
    if not (fields or new or updated or left):
        return None
    for line in draft.lines:
        rules.check_line(as_values(line), currency, "lines")
    return Difference(
        fields,
        [as_values(line) for line in new],
        [{"id": line_id, **as_values(line)} for line_id, line in updated.items()],
        list(left),
    )


def _comparable(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(sorted((tax["name"], tax["rate"]) for tax in value))
    # A spreadsheet saves every line break in its own way.
    return value.replace("\r\n", "\n").replace("\r", "\n") if isinstance(value, str) else value

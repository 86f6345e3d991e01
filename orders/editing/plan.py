"""Applies changes to locked orders in memory, one after another, and notes what to write.

Each change is checked in full before any of it is applied, so a refusal leaves nothing behind.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from orders.editing import history, rules
from orders.editing.changes import Create, Edit, Result, Update, complete_lines
from orders.editing.load import Loaded, LockedOrder
from orders.editing.matching import edit_to_match
from orders.errors import (
    DuplicateReferenceError,
    InvalidEditError,
    OrderBusyError,
    OrderChangedError,
    OrderNotFoundError,
    frozen_message,
)
from orders.models import Status
from orders.models.orders import ORDER_DEFAULTS
from orders.queries.lines import LineRow, as_row, as_values
from orders.queries.read import Lines
from recalc import FrozenError
from recalc.sql import Row

REFUSALS = (InvalidEditError, OrderBusyError, OrderChangedError, OrderNotFoundError, FrozenError)


class Plan:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.orders = loaded.orders
        # By id. The lines give their orders.
        self.created: set[int] = set()
        self.changed: set[int] = set()
        self.renamed: set[int] = set()
        self.added_lines: dict[int, LockedOrder] = {}
        self.updated_lines: dict[int, LockedOrder] = {}
        self.updated_line_fields: set[str] = set()
        self.removed_lines: list[int] = []
        self.history: list[Row] = []
        # How many generations each order gains, and which are in a hurry or really differ.
        self.touches: Counter[int] = Counter()
        self.hurried: set[int] = set()
        self.edited: set[int] = set()

    def apply(self, change: Create | Update, actor: str) -> Result:
        try:
            if isinstance(change, Update):
                return self._update(self._open_order(change.order_id), change, actor)
            owner = self._loaded.owners.get(change.fields["reference"])
            if owner is None:
                return self._create(change, actor)
            if not change.upsert:
                raise DuplicateReferenceError(change.fields["reference"], owner)
            return self._match(self._open_order(owner), change, actor)
        except REFUSALS as refusal:
            return refusal.with_traceback(None)

    def _open_order(self, order_id: int) -> LockedOrder:
        order = self.orders.get(order_id)
        if order is None:
            raise (OrderBusyError if order_id in self._loaded.busy else OrderNotFoundError)(
                order_id
            )
        if order.status != Status.OPEN:
            raise FrozenError(frozen_message(order_id, order.status))
        return order

    def _create(self, change: Create, actor: str) -> Edit:
        order = LockedOrder(next(self._loaded.order_ids), Status.OPEN, change.fields)
        self.orders[order.id] = order
        self.created.add(order.id)
        self._claim_reference(order)
        added = self._add_lines(order, change.lines)
        given = history.differences(ORDER_DEFAULTS, change.fields)
        self._record(order, actor, "created", {"fields": given, "line_count": len(added)})
        return Edit(order.id, order.generation, added)

    def _match(self, order: LockedOrder, change: Create, actor: str) -> Edit:
        update = edit_to_match(order, change)
        return (
            self._update(order, update, actor) if update else Edit(order.id, order.generation, [])
        )

    def _update(self, order: LockedOrder, change: Update, actor: str) -> Edit:
        if change.if_generation is not None and order.generation not in change.if_generation:
            raise OrderChangedError
        fields = rules.merge_order(order.fields, change.fields) if change.fields else order.fields
        changed = history.differences(order.fields, fields) if change.fields else {}
        if "reference" in changed and (owner := self._loaded.owners.get(fields["reference"])):
            raise DuplicateReferenceError(fields["reference"], owner)
        currency = fields["currency"]
        _check_named_lines(order, change)
        updated, told = _updated_lines(order, change.update, currency)
        new_lines = complete_lines(change.add, currency, "add")
        if new_lines:
            rules.check_line_count(order.line_count + len(new_lines) - len(change.remove), "add")
        if "currency" in changed:
            _check_discounts(order.lines | updated, set(change.remove), currency)

        if changed:
            self._set_fields(order, fields)
        details: dict[str, Any] = {"fields": changed, "updated": told}
        self._update_lines(order, updated, told)
        if change.remove:
            details["removed"] = history.describe_lines(
                self._remove_lines(order, change.remove).items()
            )
        if added := self._add_lines(order, new_lines) if new_lines else []:
            details["added"] = history.describe_lines(zip(added, new_lines, strict=True))
        self._record(order, actor, "recalculated" if change.recalculate else "edited", details)
        if change.recalculate:
            self.hurried.add(order.id)
        return Edit(order.id, order.generation, added)

    def _set_fields(self, order: LockedOrder, fields: dict[str, Any]) -> None:
        if fields["reference"] != order.fields["reference"]:
            self._loaded.owners.pop(order.fields["reference"], None)
            self.renamed.add(order.id)
        order.fields = fields
        self.changed.add(order.id)
        self._claim_reference(order)

    def _claim_reference(self, order: LockedOrder) -> None:
        if order.fields["reference"]:
            self._loaded.owners[order.fields["reference"]] = order.id

    def _add_lines(self, order: LockedOrder, lines: Sequence[LineRow]) -> list[int]:
        added = {line_id: line for line, line_id in zip(lines, self._loaded.line_ids, strict=False)}
        order.lines |= added
        order.line_count += len(added)
        self.added_lines |= dict.fromkeys(added, order)
        return list(added)

    def _update_lines(self, order: LockedOrder, lines: Lines, told: list[dict[str, Any]]) -> None:
        order.lines |= lines
        for each in told:
            self.updated_lines[each["id"]] = order
            self.updated_line_fields.update(each["fields"])

    def _remove_lines(self, order: LockedOrder, line_ids: Sequence[int]) -> Lines:
        for line_id in line_ids:
            self.updated_lines.pop(line_id, None)
            if not self.added_lines.pop(line_id, None):
                self.removed_lines.append(line_id)
        order.line_count -= len(line_ids)
        return {line_id: order.lines.pop(line_id) for line_id in line_ids}

    def _record(self, order: LockedOrder, actor: str, action: str, details: dict[str, Any]) -> None:
        order.generation += 1
        self.touches[order.id] += 1
        if any(details.values()):
            self.edited.add(order.id)
        self.history.append(history.entry(order.id, order.generation, actor, action, details))


def _check_named_lines(order: LockedOrder, change: Update) -> None:
    seen = set()
    for index, line_id in enumerate(change.line_ids):
        if line_id in seen or line_id not in order.lines:
            updates = len(change.update)
            path = f"update.{index}.id" if index < updates else f"remove.{index - updates}"
            if line_id in seen:
                raise InvalidEditError(path, f"Line {line_id} is named more than once.")
            raise InvalidEditError(path, f"Order {order.id} has no line {line_id}.")
        seen.add(line_id)


def _updated_lines(
    order: LockedOrder, updates: Iterable[rules.Values], currency: str
) -> tuple[Lines, list[dict[str, Any]]]:
    """The lines that differ afterwards, and the history's account of them."""
    lines, told = {}, []
    for index, update in enumerate(updates):
        changes = dict(update)
        line_id, path = changes.pop("id"), f"update.{index}"
        old = as_values(order.lines[line_id])
        line = rules.merge_line(old, rules.with_quantity(old, changes, path), currency, path)
        if changed := history.differences(old, line):
            lines[line_id] = as_row(line)
            names = {"id": line_id, "sku": line["sku"], "description": line["description"]}
            told.append(names | {"fields": changed})
    return lines, told


def _check_discounts(lines: Lines, removed: set[int], currency: str) -> None:
    """A line's discount may have more decimals than the order's new currency."""
    for line_id, line in lines.items():
        try:
            if line.discount and line_id not in removed:
                rules.check_line(as_values(line), currency, "")
        except InvalidEditError as error:
            raise InvalidEditError("currency", f"Line {line_id}: {error}") from None

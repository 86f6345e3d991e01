"""What someone has typed on the order page, held against what the page showed them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import orjson
from django.core import signing

from orders import editing
from orders.admin import fields
from orders.admin.lookups import OrderView
from orders.admin.order_forms import (
    MAX_LINE_FORMS,
    REMOVE,
    LineForm,
    LineFormSet,
    OrderForm,
    ValuesForm,
)
from orders.errors import InvalidEditError
from orders.models import Line, Order
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS


@dataclass(frozen=True)
class Shown:
    """The stored values behind a page. They travel in its form, to tell whose change is whose."""

    order: dict[str, Any]
    generation: int = 0
    line_count: int = 0
    lines: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, stored: OrderView, line_ids: list[int]) -> Self:
        lines = [stored.lines[line_id] for line_id in line_ids]
        return cls(stored.fields, stored.generation, stored.line_count, lines)

    def sealed(self, order_id: int) -> str:
        plain = orjson.loads(orjson.dumps(asdict(self), default=str))
        return signing.dumps(plain, salt=f"order-{order_id}", compress=True)

    @classmethod
    def unseal(cls, text: str, order_id: int) -> Self:
        """Raises `signing.BadSignature`."""
        shown = cls(**signing.loads(text, salt=f"order-{order_id}"))
        for name in ORDER_DEFAULTS:
            shown.order[name] = _typed(Order, name, shown.order[name])
        for line in shown.lines:
            line.update({name: _typed(Line, name, line[name]) for name in LINE_DEFAULTS})
        return shown

    def matches(self, stored: OrderView) -> bool:
        return (self.order, self.line_count) == (stored.fields, stored.line_count) and all(
            line == stored.lines.get(line["id"]) for line in self.lines
        )


def _typed(model: type[Order | Line], name: str, value: Any) -> Any:
    return model._meta.get_field(name).to_python(value)  # type: ignore[union-attr]


class Draft:
    def __init__(self, shown: Shown, data: Mapping[str, Any] | None = None) -> None:
        self.shown = shown
        # The numbers of lines that were edited here, and removed by someone else.
        self.removed_lines: list[int] = []
        currency = shown.order["currency"]
        self.form = OrderForm(data, initial=shown.order, currency=currency)
        self.lines = LineFormSet(
            data, prefix="lines", initial=shown.lines, form_kwargs={"currency": currency}
        )
        if data is None and not shown.line_count:
            self.lines.extra = 1

    def is_valid(self) -> bool:
        return all([self.form.is_valid(), self.lines.is_valid()])

    def has_changed(self) -> bool:
        return bool(self.form.has_changed() or self._added or self._updated or self._removed)

    def save(self, order_id: int | None, generation: int, actor: str) -> editing.Edit | None:
        """Make one edit of a valid draft. If it is invalid after all, mark the field."""
        added = [form.values() for form in self._added]
        try:
            if order_id is None:
                return editing.create_order(self.form.values(), added, actor=actor)
            return editing.edit_order(
                order_id,
                # Whole, so that filling in both of two alternatives is refused and drops neither.
                self.shown.order | self.form.changes() if self.form.has_changed() else None,
                add=added,
                update=[{"id": form.line["id"], **form.changes()} for form in self._updated],
                remove=[form.line["id"] for form in self._removed],
                actor=actor,
                seen_generation=generation,
            )
        except InvalidEditError as error:
            self._blame(error)
            return None

    def rebased(self, stored: OrderView) -> "Draft":
        """Lay what was typed over the order as it is now, and mark where the two clash."""
        touched = {form.line["id"]: form for form in (*self._updated, *self._removed)}
        kept = touched.keys() & stored.lines.keys()
        orphans = [form for form in self._updated if form.line["id"] not in kept]
        new = [*orphans, *self._added]
        room = max(0, MAX_LINE_FORMS - len(kept) - len(new))
        ids = sorted([*kept, *[i for i in stored.page if i not in kept][:room]])
        fresh = Draft(Shown.of(stored, ids))

        data = {"lines-TOTAL_FORMS": len(ids) + len(new), "lines-INITIAL_FORMS": len(ids)}
        data |= _overlay(fresh.form, self.form)
        for form in fresh.lines.initial_forms:
            data |= _overlay(form, touched.get(form.line["id"]))
        for index, form in enumerate(new, start=len(ids)):
            typed = {bound.name: bound.data for bound in form}
            data |= {f"lines-{index}-{name}": value for name, value in typed.items()}

        draft = Draft(fresh.shown, data)
        _mark_clashes(draft.form, self.form)
        for form in draft.lines.initial_forms:
            if old := touched.get(form.line["id"]):
                _mark_clashes(form, old)
        for form in draft.lines.extra_forms[: len(orphans)]:
            form.add_error(None, "Someone else removed this line. Saving adds it again, as typed.")
        draft.removed_lines = [form.line["number"] for form in orphans]
        return draft

    @property
    def _added(self) -> list[LineForm]:
        return [form for form in self.lines.extra_forms if form.has_changed() and not form.removed]

    @property
    def _updated(self) -> list[LineForm]:
        return [f for f in self.lines.initial_forms if f.has_changed() and not f.removed]

    @property
    def _removed(self) -> list[LineForm]:
        return [form for form in self.lines.initial_forms if form.removed]

    def _blame(self, error: InvalidEditError) -> None:
        form: ValuesForm = self.form
        group, *path = error.field.split(".")
        if len(path) == 2:
            form = (self._updated if group == "update" else self._added)[int(path[0])]
        name = path[-1] if path else group
        form.add_error(name if name in form.fields else None, fields.in_words(str(error)))


def _overlay(form: ValuesForm, typed: ValuesForm | None) -> dict[str, Any]:
    changed = typed.changed_data if typed else ()
    return {
        bound.html_name: typed[bound.name].data
        if typed and bound.name in changed
        else bound.initial
        for bound in form
    }


def _mark_clashes(form: ValuesForm, old: ValuesForm) -> None:
    theirs = [name for name in form.defaults if form[name].initial != old[name].initial]
    if theirs and REMOVE in form.changed_data:
        form.add_error(None, "Someone else changed this line, which you are removing.")
    for name in theirs:
        if name in form.changed_data:
            form.add_error(name, f"Someone else set this to {form.stored(name)}")

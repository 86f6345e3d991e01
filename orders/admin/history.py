"""The history of an order or a rate, put into words."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.paginator import Page
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from orders.admin import fields, formats
from orders.editing.history import NAMING_A_LINE
from orders.models import Change, Line, RateRevision
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.pricing.money import currency_of

PER_PAGE = 50
_DAMAGED = ArithmeticError, AttributeError, LookupError, TypeError, ValueError


class Entry(NamedTuple):
    at: datetime
    actor: str
    action: str
    sentences: list[str]


def render(
    request: HttpRequest, model: Any, pk: int, subject: Any, page: Page[Any], entries: list[Entry]
) -> HttpResponse:
    title = f"History of {subject or f'deleted {model._meta.verbose_name} {pk}'}"
    context = {
        "title": title,
        "opts": model._meta,
        "subject": subject,
        "page": page,
        "entries": entries,
    }
    return TemplateResponse(
        request, "admin/orders/history.html", admin.site.each_context(request) | context
    )


def edits_since(order_id: int, generation: int) -> QuerySet[Change]:
    """What makes a page out of date. A recalculation does not, though it raises the generation."""
    changes = Change.objects.filter(order_id=order_id, generation__gt=generation)
    return changes.exclude(action="recalculated").order_by("-generation")


def of_changes(order_id: int, order: Any, ids: Sequence[int]) -> list[Entry]:
    """Newest first. `order` is from `with_totals`, or `None` if it has been deleted."""
    if not ids:
        return []
    past = _Past(order_id, order)
    entries = []
    for change in (
        Change.objects.filter(order_id=order_id, pk__gte=min(ids)).order_by("-pk").iterator()
    ):
        sentences = ["The details of this entry cannot be read."]
        with suppress(*_DAMAGED):
            sentences = list(past.tell(change)) if change.pk in ids else []
            past.undo(change)
        if change.pk in ids:
            entries.append(Entry(change.at, change.actor, change.action, sentences))
    return entries


class _Past:
    """Goes back through an order's changes, to know the lines' numbers and the currency then."""

    def __init__(self, order_id: int, order: Any) -> None:
        self.order = order
        self.line_ids = set(Line.objects.filter(order_id=order_id).values_list("pk", flat=True))
        self.currency: str = order.currency if order else _last_currency(order_id)

    def undo(self, change: Change) -> None:
        self.line_ids = self._line_ids_before(change)
        self.currency = self._currency_before(change)

    def tell(self, change: Change) -> Iterator[str]:
        details, currencies = change.details, (self._currency_before(change), self.currency)
        for name, pair in _in_order(details.get("fields", {}), ORDER_FIELDS):
            if name == "stated_tax":
                yield (
                    "Tax: as the file states it"
                    if pair[1]
                    else "Tax: no longer as a file stated it"
                )
            elif change.action == "created":
                yield f"{_label(name)}: {_value(name, pair[1], self.currency)}"
            else:
                yield _difference(name, pair, currencies)
        if change.action == "created" and (count := details.get("line_count")):
            yield f"Lines: {count:,}"
        if self.order and change.action == self.order.status:
            totals = self.order.totals
            is_priced = totals.settled_generation == totals.generation
            yield f"Total: {formats.money(totals.total if is_priced else None, totals.currency)}"

        after, before = self._numbers(self.line_ids), self._numbers(self._line_ids_before(change))
        for line in details.get("added", ()):
            yield f"Added {_name(line, after)}. {_whole(line, self.currency)}"
        for line in details.get("updated", ()):
            told = (
                _difference(name, pair, currencies)
                for name, pair in _in_order(line["fields"], LINE_FIELDS)
            )
            yield f"Changed {_name(line, after)}. {'; '.join(told)}"
        for line in details.get("removed", ()):
            yield f"Removed {_name(line, before)}. {_whole(line, currencies[0])}"

    def _numbers(self, line_ids: set[int]) -> dict[int, int]:
        return {pk: n for n, pk in enumerate(sorted(line_ids), start=1)} if self.order else {}

    def _line_ids_before(self, change: Change) -> set[int]:
        added, removed = (
            {line["id"] for line in change.details.get(k, ())} for k in ("added", "removed")
        )
        return (self.line_ids - added) | removed if added or removed else self.line_ids

    def _currency_before(self, change: Change) -> str:
        return str(change.details.get("fields", {}).get("currency", [self.currency])[0])


def _last_currency(order_id: int) -> str:
    changes = Change.objects.filter(order_id=order_id, details__fields__has_key="currency")
    return str(changes.values_list("details__fields__currency__1", flat=True).last() or "")


def _in_order(values: Mapping[str, Any], names: Sequence[str]) -> list[tuple[str, Any]]:
    """As the models list their fields, since PostgreSQL keeps no order in JSON."""
    return sorted(values.items(), key=lambda item: (*names, item[0]).index(item[0]))


def _name(line: Mapping[str, Any], numbers: Mapping[int, int]) -> str:
    number = f"line {numbers[line['id']]}" if line["id"] in numbers else "a line"
    return ", ".join(filter(None, (number, line["sku"], line.get("description"))))


def _whole(line: Mapping[str, Any], currency: str) -> str:
    amount = f"{line['quantity']} × {_value('unit_price', line['unit_price'], currency)}"
    others = (
        f"{_label(k)}: {_value(k, v, currency)}"
        for k, v in _in_order(line, LINE_FIELDS)
        if k not in {"id", *NAMING_A_LINE}
    )
    return "; ".join([amount, *others])


def _difference(name: str, pair: Sequence[Any], currencies: Sequence[str]) -> str:
    old, new = (_value(name, *each) for each in zip(pair, currencies, strict=True))
    return f"{_label(name)}: {old} → {new}"


def _value(name: str, stored: Any, currency: str) -> str:
    is_money = stored is not None and currency_of(name, currency)
    return formats.describe(name, Decimal(stored) if is_money else stored, currency)


def _label(name: str) -> str:
    return fields.label_of(name).removesuffix(" %")


def of_revision(revision: RateRevision) -> Entry:
    old, new = revision.versions
    rate = new or old
    sentences = []
    for name in (field.name for field in rate._meta.fields if not field.primary_key):
        values = [formats.of_rate(version, name) for version in (old, new) if version]
        if len(set(values)) == len(values) and values != [formats.NOTHING]:
            sentences.append(f"{_label(name)}: {' → '.join(values)}")
    action = "changed" if old and new else "added" if new else "deleted"
    return Entry(revision.at, revision.actor or "SQL or a script", action, sentences)

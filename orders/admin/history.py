"""An order's history, put into words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import QuerySet

from orders.admin import fields, formats
from orders.models import Change

LINES_LISTED = 20


def edits_since(order_id: int, generation: int) -> QuerySet[Change]:
    """What makes a page out of date. A recalculation does not, though it raises the generation."""
    changes = Change.objects.filter(order_id=order_id, generation__gt=generation)
    return changes.exclude(action="recalculated").order_by("-generation")


def told(changes: Iterable[Change]) -> list[tuple[Change, list[str]]]:
    return [(change, _readable(change)) for change in changes]


def _readable(change: Change) -> list[str]:
    try:
        return list(_sentences(change))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return ["The details of this entry cannot be read."]


def _sentences(change: Change) -> Iterator[str]:
    details = change.details
    for name, (old, new) in details.get("fields", {}).items():
        if name == "stated_tax":
            yield "Tax: as the file states it" if new else "Tax: no longer as a file stated it"
        elif change.action == "created":
            yield f"{fields.label_of(name).removesuffix(' %')}: {formats.describe(name, new)}"
        else:
            yield _difference(name, old, new)
    if change.action == "created" and (count := details.get("line_count")):
        yield f"Lines: {count:,}"
    for key, verb in ("added", "Added"), ("updated", "Changed"), ("removed", "Removed"):
        lines = details.get(key, [])
        for line in lines[:LINES_LISTED]:
            yield f"{verb} {_line(line)}"
        if len(lines) > LINES_LISTED:
            yield f"{verb} {len(lines) - LINES_LISTED:,} more"


def _line(line: Mapping[str, Any]) -> str:
    name = " ".join(filter(None, (line["sku"], line.get("description")))) or "a line"
    if "fields" not in line:
        return f"{name}: {line['quantity']} × {line['unit_price']}"
    return f"{name}. " + "; ".join(_difference(k, *pair) for k, pair in line["fields"].items())


def _difference(name: str, old: Any, new: Any) -> str:
    label = fields.label_of(name).removesuffix(" %")
    return f"{label}: {formats.describe(name, old)} → {formats.describe(name, new)}"

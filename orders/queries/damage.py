"""One damaged record never takes down a list: it reads as failed, with no figures.

Only a write from outside does such damage. Recalculating the order repairs its totals.
"""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from django.db import models

from orders.models.orders import ORDER_DEFAULTS
from orders.models.totals import StoredFigures
from orders.pricing.money import CURRENCY_PLACES
from recalc.sql import UNREADABLE

DRIFTED = "drifted"

_FIGURES = StoredFigures._meta.fields
_NO_FIGURES = {field.name: field.get_default() for field in _FIGURES}
_amounts_of = attrgetter(*(f.name for f in _FIGURES if isinstance(f, models.IntegerField)))
_BLANKS = ORDER_DEFAULTS | {"created_at": datetime.fromtimestamp(0, UTC)}


def blank_unreadable(fields: dict[str, Any]) -> list[str]:
    """Blank those of an order's fields that cannot be read, and return their names."""
    damaged = [
        name for name, value in fields.items() if value is UNREADABLE or type(value) is bytes
    ]
    fields.update({name: _BLANKS[name] for name in damaged})
    return damaged


def readable_totals(row: Any, damaged_fields: list[str] | None = None) -> Any:
    """`row` is a named tuple of an order's totals, or of an event."""
    if damaged_fields:
        names = ", ".join(damaged_fields)
        return _failed(row, f"The order's stored {names} cannot be read. Correct the database.")
    if _is_sound(row):
        return row
    return _failed(row, "The stored totals cannot be read. Recalculate the order.")


def drifted_totals(row: Any) -> Any:
    """These can be read, so they keep their figures, for people to compare."""
    message = "An audit found that these totals are wrong."
    return row._replace(error=message, error_code=DRIFTED, error_details=None)


def _is_sound(row: Any) -> bool:
    details = getattr(row, "error_details", None)
    counters = row.generation, row.settled_generation, row.parked_generation
    if not (_are_integers(*counters) and isinstance(details, dict | None)):
        return False
    if not row.settled_generation:
        return row.tax_by_rate is None and set(_amounts_of(row)) <= {None, 0}
    return (
        row.currency in CURRENCY_PLACES
        and _are_integers(*_amounts_of(row))
        and type(row.tax_by_rate) is list
        and all(map(_is_tax_row, row.tax_by_rate))
    )


def _is_tax_row(tax: Any) -> bool:
    return (
        type(tax) is dict
        and _are_integers(tax.get("taxable"), tax.get("tax"))
        and type(tax.get("rate")) is type(tax.get("reason", "")) is str
    )


def _are_integers(*values: Any) -> bool:
    return set(map(type, values)) == {int}


def _failed(row: Any, message: str) -> Any:
    generation = row.generation if _are_integers(row.generation) else 1
    values = _NO_FIGURES | {"error": message, "error_code": "unreadable", "error_details": None}
    values |= {"generation": generation, "settled_generation": 0, "parked_generation": generation}
    return row._replace(**{name: values[name] for name in values.keys() & row._fields})

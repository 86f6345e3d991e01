"""Brings a computed value into the form in which its column stores it.

Only then can SQL tell a changed result from one that was merely spelled differently, such as
`Decimal("1.004")` for a column of two decimals.
"""

from collections.abc import Callable
from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from math import isfinite
from typing import Any

import orjson
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connection, models

Encoder = Callable[[Any], Any]

_JSON_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME


def encoder_of(field: "models.Field[Any, Any]") -> Encoder:
    """Return a function for any value but `None`. It raises if the value cannot be stored."""
    if isinstance(field, models.JSONField):
        return partial(_json_text, (field.encoder or DjangoJSONEncoder)().default)
    if isinstance(field, models.DecimalField):
        return _rounder(field)
    if isinstance(field, models.FloatField):
        return _finite
    if isinstance(field, models.DurationField):
        return _duration
    if isinstance(field, models.ForeignKey):
        return encoder_of(field.target_field)
    if isinstance(field, models.CharField | models.TextField):
        return partial(_text, field)
    if isinstance(field, models.IntegerField):
        return partial(_integer, field)
    return field.get_prep_value


def _json_text(default: Encoder, value: Any) -> str:
    return orjson.dumps(value, default=default, option=_JSON_OPTIONS).decode()


def _rounder(field: "models.DecimalField[Any, Any]") -> Encoder:
    """Round as PostgreSQL would."""
    limit = Decimal(1).scaleb(field.max_digits - field.decimal_places)
    step = Decimal(1).scaleb(-field.decimal_places)

    def rounded(value: Any) -> Decimal:
        number = value if type(value) is Decimal else Decimal(str(value))
        if not number.is_finite() or abs(number) >= limit:
            raise ValueError(f"{value} does not fit {field.name}.")
        return number.quantize(step, ROUND_HALF_UP, field.context)

    return rounded


def _integer(field: "models.Field[Any, Any]", value: Any) -> Any:
    number = value if type(value) is int else field.get_prep_value(value)
    # SQLite would store a float.
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{value} does not fit {field.name}.")
    return number


def _finite(value: Any) -> float:
    # JSON would turn it into null.
    if not isfinite(number := float(value)):
        raise ValueError(f"{value} is not a finite number.")
    return number


def _duration(value: timedelta) -> int | str:
    if connection.vendor == "sqlite":
        return value // timedelta(microseconds=1)
    return f"{value.days} days {value.seconds}.{value.microseconds:06} seconds"


def _text(field: "models.Field[Any, Any]", value: Any) -> Any:
    text = field.get_prep_value(value)
    # SQLite would cut the text there, and PostgreSQL refuses it.
    if isinstance(text, str) and "\0" in text:
        raise ValueError(f"{field.name} cannot hold a NUL character.")
    return text

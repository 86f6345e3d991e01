"""Turns the cells of one column into values of its field, within that field's limits."""

import re
import shlex
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from pydantic import TypeAdapter

from orders import limits, places
from orders.editing.inputs import Taxes
from orders.files.export import FIGURE_COLUMNS, LINE_COLUMNS
from orders.files.layouts import Layout
from orders.files.numbers import NumberReader, without_noise
from orders.files.options import Options
from orders.files.problems import quoted
from orders.files.text import how_spoiled, unescape
from orders.models import ImportKey, Line, Order, Status
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.pricing.money import AMOUNT_PLACES, to_fixed
from orders.queries.lines import PLACES

REMEMBERED_CELLS = 30_000


class Range(NamedTuple):
    places: int
    least: Decimal | int
    most: Decimal | int

    @classmethod
    def of(cls, field: "models.DecimalField[Any, Any]") -> "Range":
        most = Decimal(10**field.max_digits - 1).scaleb(-field.decimal_places)
        bounds: Any = {
            type(check): getattr(check, "limit_value", None) for check in field.validators
        }
        least = bounds.get(MinValueValidator, -most)
        return cls(field.decimal_places, least, bounds.get(MaxValueValidator, most))


_PERCENT = Range(limits.PERCENT.places, 0, 100)
NUMBERS = {
    **{
        field.name: Range.of(field)
        for field in (*Order._meta.concrete_fields, *Line._meta.concrete_fields)
        if isinstance(field, models.DecimalField)
    },
    "line_discount_percent": _PERCENT,
    "weight_grams": Range(0, 0, limits.MAX_WEIGHT_GRAMS),
    **dict.fromkeys(FIGURE_COLUMNS.values(), Range(AMOUNT_PLACES, -(10**15), 10**15)),
}
_LENGTHS = {
    field.name: field.max_length
    for model in (Order, Line, ImportKey)
    for field in model._meta.concrete_fields
    if isinstance(field, models.CharField)
}
_FIXED_POINT = {*map(LINE_COLUMNS.get, PLACES), "weight_grams"}
_TAXES: TypeAdapter[Any] = TypeAdapter(Taxes)
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_STATUSES = {status.value: status.value for status in Status} | {"canceled": "cancelled"}
_IDENTIFIERS = {"reference", "sku", "customer", "postal_code"}
# The Online Retail files have been through a data frame, which writes customer 17850 as 17850.0.
_EMPTY_FRACTION = re.compile(r"(?<=\d)[.,]0$")


class Invalid(NamedTuple):
    message: str


class Column(dict[Any, Any]):
    """Maps a cell to its value: `None` if empty, or an `Invalid`. Most cells have been seen."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read
        self.saw_invalid = False

    def __missing__(self, cell: Any) -> Any:
        if len(self) >= REMEMBERED_CELLS:
            self.clear()
        try:
            value = self._read(cell) if str(cell).strip() else None
        except ValueError as error:
            value, self.saw_invalid = Invalid(str(error)), True
        self[cell] = value
        return value


def column_for(field: str, layout: Layout, options: Options, numbers: NumberReader) -> Column:
    if field in NUMBERS:
        return Column(partial(_number, field, numbers))
    if field == "taxes":
        return Column(lambda cell: _TAXES.validate_json(str(cell)))
    converters: dict[str, Callable[[str], Any]] = {
        "currency": places.currency_code,
        "country": places.country_code,
        "region": str,  # checked later, with its country
        "status": partial(_one_of, _STATUSES, "open, confirmed or cancelled"),
        "tax_date": date.fromisoformat,
        "tax_class": partial(_fitting, field),
        "shipping_method": partial(_fitting, field),
    }
    convert = converters.get(field)
    if field == "taxable" or isinstance((ORDER_DEFAULTS | LINE_DEFAULTS).get(field), bool):
        convert = partial(_one_of, _TRUTHS, "true or false")
    if convert:
        return Column(partial(_code, convert, options.aliases_for(field)))
    if field == "postal_code" and layout.shopify:
        return Column(lambda cell: _identifier(field, cell).removeprefix("'"))
    if field == "customer" and layout.is_titled(field, "CustomerID"):
        return Column(lambda cell: _EMPTY_FRACTION.sub("", _identifier(field, cell)))
    if field in _IDENTIFIERS:
        return Column(partial(_identifier, field))
    return Column(lambda cell: _fitting(field, _text(cell)))


def alias_hint(value: str) -> str:
    return f"Or map it with --alias {shlex.quote(f'{value}=VALUE')}."


def _text(cell: str | float) -> str:
    text = unescape(str(cell))
    if "\0" in text:
        raise ValueError(f"{quoted(text)} holds a NUL character, which cannot be stored.")
    return text


def _identifier(field: str, cell: str | float) -> str:
    if cause := how_spoiled(str(cell)):
        raise ValueError(f"{quoted(cell)} {cause}")
    return _fitting(field, _text(cell))


def _fitting(field: str, text: str) -> str:
    most = _LENGTHS.get("key" if field == "order_key" else field)
    if most and len(text) > most:
        raise ValueError(f"{quoted(text)} is longer than {most:,} characters.")
    return text


def _code(convert: Callable[[str], Any], aliases: dict[str, str], cell: str | float) -> Any:
    given = _text(cell)
    text = aliases.get(given.casefold(), given)
    if len(text) > limits.NAME_LENGTH:
        raise ValueError(f"{quoted(text)} is too long.")
    try:
        return convert(text) if text else None
    except ValueError as error:
        raise ValueError(f"{error} {alias_hint(given)}") from None


def _one_of(choices: dict[str, Any], wanted: str, text: str) -> Any:
    if text.casefold() not in choices:
        raise ValueError(f"{quoted(text)} is not known. Use {wanted}.")
    return choices[text.casefold()]


def _number(field: str, numbers: NumberReader, cell: str | float) -> Decimal | int:
    allowed = NUMBERS[field]
    if allowed == _PERCENT and isinstance(cell, str):
        cell = cell.strip().removesuffix("%")
    number = numbers.read(cell)
    if not allowed.least <= number <= allowed.most:
        raise ValueError(f"{quoted(cell)} must be between {allowed.least} and {allowed.most}.")
    if number != (rounded := round(number, allowed.places)):
        if without_noise(number) != rounded:
            raise ValueError(f"{quoted(cell)} has more than {allowed.places} decimals.")
        number = rounded
    # Lines hold fixed-point integers.
    return to_fixed(number, allowed.places) if field in _FIXED_POINT else number

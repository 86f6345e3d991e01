"""Turns the cells of one column into values of its field, within that field's limits."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from orders import limits, places
from orders.files import json_cells
from orders.files.columns import FIGURE_COLUMNS, LINE_COLUMNS, MODEL_FIELDS
from orders.files.layouts import PERCENT_TWINS, SHOPIFY_TAXES, Layout
from orders.files.numbers import MAX_LENGTH, NotANumberError, NumberReader, without_noise
from orders.files.options import Options
from orders.files.problems import quoted
from orders.files.scales import SETTLED_BY, Scale
from orders.files.signs import split_sign
from orders.files.text import how_spoiled, unescape
from orders.models import ImportKey, Line, Order, Status
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.pricing.money import to_fixed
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
# A spreadsheet's totals are seldom rounded, so these may have any number of decimals.
_FIGURE = Range(MAX_LENGTH, -(10**15), 10**15)
NUMBERS = {
    **{
        column: Range.of(field)
        for column, field in MODEL_FIELDS.items()
        if isinstance(field, models.DecimalField)
    },
    "weight_grams": Range(0, 0, limits.MAX_WEIGHT_GRAMS),
    **dict.fromkeys(FIGURE_COLUMNS.values(), _FIGURE),
    **{value: _FIGURE for _, value in SHOPIFY_TAXES},
}
NUMBERS["duties"] = NUMBERS["unit_price"]
_NO_MONEY = {"quantity", "weight_grams"}
# Lines hold fixed-point integers.
_FIXED = {"weight_grams", *(LINE_COLUMNS[name] for name in PLACES)}
_LENGTHS = {
    field.name: field.max_length
    for model in (Order, Line, ImportKey)
    for field in model._meta.concrete_fields
    if isinstance(field, models.CharField)
}
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_STATUSES = {status.value: status.value for status in Status} | {"canceled": "cancelled"}
_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T]00:00:00)?")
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
        self.saw_sign = False
        self.scale: Scale | None = None

    def __missing__(self, cell: Any) -> Any:
        if len(self) >= REMEMBERED_CELLS:
            self.clear()
        try:
            value = self._read(cell) if str(cell).strip() else None
        except ValueError as error:
            value, self.saw_invalid = Invalid(str(error)), True
        self[cell] = value
        return value


class Numbers(Column):
    """An amount may have a currency sign. Only its order can tell if that is the right one."""

    def __init__(self, field: str, layout: Layout, options: Options, reader: NumberReader) -> None:
        super().__init__(self._number)
        self._field, self._layout, self._options, self._reader = field, layout, options, reader
        self._allowed = NUMBERS[field]
        self._is_percent = self._allowed == _PERCENT
        settled = getattr(options, SETTLED_BY[field]) if field in SETTLED_BY else "always"
        self._from_fraction = self._is_percent and settled == "fractions"
        if not (settled or layout.shopify or layout.exported):
            self.scale = Scale(field)

    def _number(self, cell: str | float) -> Decimal | int:
        try:
            number, signed = self._reader.read(cell), False
        except NotANumberError:
            number, signed = self._reader.read(self._without_sign(str(cell))), True
        if self.scale:
            self.scale.see(cell, number, signed=signed)
        if self._from_fraction and not signed:
            number = number.scaleb(2)
        allowed = self._allowed
        if not allowed.least <= number <= allowed.most:
            raise ValueError(f"{quoted(cell)} must be between {allowed.least} and {allowed.most}.")
        if allowed is _FIGURE:
            return number if number == (shown := without_noise(number)) else shown
        if number != (rounded := round(number, allowed.places)):
            if without_noise(number) != rounded:
                raise ValueError(f"{quoted(cell)} has more than {allowed.places} decimals.")
            number = rounded
        return to_fixed(number, allowed.places) if self._field in _FIXED else number

    def _without_sign(self, cell: str) -> str:
        if self._is_percent:
            return cell.strip().removesuffix("%")
        if "%" in cell and self._field in PERCENT_TWINS and not self._layout.shopify:
            title = self._layout.title(self._field)
            hint = self._options.name("column", f"{PERCENT_TWINS[self._field]}={title}")
            raise ValueError(f"This column is for money. To read percentages, use {hint}.")
        if self._field in _NO_MONEY:
            return cell
        number, sign = split_sign(cell)
        self.saw_sign |= bool(sign)
        return number


def column_for(field: str, layout: Layout, options: Options, numbers: NumberReader) -> Column:
    if field in NUMBERS:
        return Numbers(field, layout, options, numbers)
    if field in json_cells.READERS:
        return Column(partial(json_cells.read, field))
    if field == "tax_date":
        return Column(_date)
    converters: dict[str, Callable[[str], Any]] = {
        "currency": places.currency_code,
        "country": places.country_code,
        "region": str,  # checked later, with its country
        "status": partial(_one_of, _STATUSES, "open, confirmed or cancelled"),
        "tax_class": partial(_fitting, field),
        "shipping_tax_class": partial(_fitting, field),
        "shipping_method": partial(_fitting, field),
    }
    convert = converters.get(field)
    if field == "taxable" or isinstance((ORDER_DEFAULTS | LINE_DEFAULTS).get(field), bool):
        convert = partial(_one_of, _TRUTHS, "true or false")
    if convert:
        return Column(partial(_code, convert, options, options.aliases_for(field)))
    if field == "postal_code" and layout.shopify:
        return Column(lambda cell: _identifier(field, cell).removeprefix("'"))
    if field == "customer" and layout.is_titled(field, "CustomerID"):
        return Column(lambda cell: _EMPTY_FRACTION.sub("", _identifier(field, cell)))
    if field in _IDENTIFIERS:
        return Column(partial(_identifier, field))
    return Column(lambda cell: _fitting(field, _text(cell)))


def alias_hint(options: Options, value: str) -> str:
    return f"Or map it with {options.name('alias', f'{value}=VALUE')}."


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


def _code(
    convert: Callable[[str], Any], options: Options, aliases: dict[str, str], cell: str | float
) -> Any:
    given = _text(cell)
    text = aliases.get(given.casefold(), given)
    if len(text) > limits.NAME_LENGTH:
        raise ValueError(f"{quoted(text)} is too long.")
    try:
        return convert(text) if text else None
    except ValueError as error:
        raise ValueError(f"{error} {alias_hint(options, given)}") from None


def _one_of(choices: dict[str, Any], wanted: str, text: str) -> Any:
    if text.casefold() not in choices:
        raise ValueError(f"{quoted(text)} is not known. Use {wanted}.")
    return choices[text.casefold()]


def _date(cell: str | float) -> date:
    """Only the year first, as 01/02/2024 is two different days."""
    with suppress(ValueError):
        if match := _DATE.fullmatch(str(cell).strip()):
            return date(*map(int, match.groups()))
    raise ValueError(f"{quoted(cell)} is not a date with the year first, such as 2024-12-31.")

"""Each field's type and range, as pydantic types, for values that come from outside.

What they return is ready for `orders.editing`, which applies the rules that span fields:

    TypeAdapter(NewLine).validate_python({"quantity": "2", "unit_price": "9.99"})
"""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Required

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
    with_config,
)
from pydantic_core import PydanticCustomError
from typing_extensions import TypedDict  # pydantic cannot use typing's before Python 3.12

from orders import limits
from orders.editing.metadata import Metadata
from orders.pricing.money import plain

NUMBER_PATTERN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_NUMBER = re.compile(NUMBER_PATTERN)

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")

exact_fields = with_config(ConfigDict(extra="forbid", strict=True))


def _refusal(message: str) -> PydanticCustomError:
    return PydanticCustomError("invalid", message)


def _read_decimal(value: object) -> Decimal:
    if isinstance(value, str) and len(value) > limits.CODE_LENGTH:
        raise _refusal(f"A number must have at most {limits.CODE_LENGTH} characters.")
    # Not a float, which has lost digits already, nor a bool, which is an int.
    if type(value) in (int, Decimal) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        try:
            number = Decimal(value)  # type: ignore[arg-type]
        except InvalidOperation:
            raise _refusal("The exponent is out of range.") from None
        if number.is_finite():
            return number
    raise _refusal("Must be a finite decimal number, such as 12.50.")


def _decimal(
    digits: limits.Digits, *, signed: bool = False, most: int | None = None
) -> tuple[PlainValidator, WithJsonSchema]:
    step = Decimal(1).scaleb(-digits.places)
    high = Decimal(most or 10 ** (digits.total - digits.places) - step)
    low = -high if signed else Decimal(0)

    def validate(value: object) -> Decimal:
        number = _read_decimal(value)
        if not low <= number <= high:
            raise _refusal(f"Must be between {low} and {high}.")
        stored = number.quantize(step)
        if stored != number:
            raise _refusal(f"Must have at most {digits.places} decimals.")
        return stored + 0  # turns -0 into 0

    description = f"From {low} to {high}, with at most {digits.places} decimals."
    return PlainValidator(validate), _number_schema(low, high, description)


def _read_grams(value: object) -> int:
    number = _read_decimal(value)
    if not 0 <= number <= limits.MAX_WEIGHT_GRAMS or number != int(number):
        raise _refusal(f"Must be a whole number between 0 and {limits.MAX_WEIGHT_GRAMS}.")
    return int(number)


def _read_day(value: object) -> date:
    if isinstance(value, str) and _DAY.fullmatch(value):
        with suppress(ValueError):
            return date.fromisoformat(value)
    raise _refusal("Must be a date, such as 2027-01-31.")


def _number_schema(low: Decimal, high: Decimal, description: str) -> WithJsonSchema:
    as_text = {"type": "string", "pattern": NUMBER_PATTERN}
    as_number = {"type": "number", "minimum": float(low), "maximum": float(high)}
    return WithJsonSchema({"anyOf": [as_text, as_number], "description": description})


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise _refusal("Must not contain a NUL character.")
    return text


def _text(most: int, **constraints: Any) -> tuple[Any, ...]:
    """Measuring the length also refuses a lone surrogate, which no database can store."""
    return StringConstraints(max_length=most, **constraints), AfterValidator(_refuse_nul)


def _optional_text(most: int, **constraints: Any) -> tuple[Any, ...]:
    return (
        *_text(most, **constraints),
        BeforeValidator(lambda value: "" if value is None else value),
        WithJsonSchema({"type": ["string", "null"], "maxLength": most}),
    )


Quantity = Annotated[Decimal, *_decimal(limits.QUANTITY, signed=True)]
UnitPrice = Annotated[Decimal, *_decimal(limits.UNIT_PRICE, signed=True)]
Amount = Annotated[Decimal, *_decimal(limits.AMOUNT)]
SignedAmount = Annotated[Decimal, *_decimal(limits.AMOUNT, signed=True)]
Total = Annotated[Decimal, *_decimal(limits.TOTAL, signed=True)]
Percent = Annotated[Decimal, *_decimal(limits.PERCENT, most=100)]
Grams = Annotated[
    int,
    PlainValidator(_read_grams),
    _number_schema(Decimal(0), Decimal(limits.MAX_WEIGHT_GRAMS), "Whole grams, for one unit."),
]
Day = Annotated[
    date, PlainValidator(_read_day), WithJsonSchema({"type": "string", "format": "date"})
]
Id = Annotated[int, Field(ge=1, lt=limits.MAX_ID + 1)]

Code = Annotated[str, *_text(limits.CODE_LENGTH, min_length=1, strip_whitespace=True)]
OptionalCode = Annotated[str, *_optional_text(limits.CODE_LENGTH, strip_whitespace=True)]
Sku = Annotated[str, *_optional_text(limits.CODE_LENGTH)]
Name = Annotated[str, *_optional_text(limits.NAME_LENGTH)]
Description = Annotated[str, *_optional_text(limits.DESCRIPTION_LENGTH)]
PostalCode = Annotated[str, *_optional_text(limits.POSTAL_CODE_LENGTH)]
Currency = Annotated[Code, Field(description="An ISO 4217 code.", examples=["EUR"])]
Place = Annotated[Name, Field(description="An ISO 3166 code, or a name.")]


@exact_fields
class NewTax(TypedDict, total=False):
    name: OptionalCode
    rate: Required[Percent]


def _as_stored(taxes: list[NewTax]) -> list[dict[str, str]]:
    if not taxes:
        raise _refusal("Name at least one tax. For a line with no tax, give a tax rate of 0.")
    if len({tax.get("name", "").lower() for tax in taxes}) < len(taxes):
        raise _refusal("Give each tax a name of its own.")
    return [{"name": tax.get("name", ""), "rate": plain(tax["rate"])} for tax in taxes]


Taxes = Annotated[list[NewTax], Field(max_length=limits.MAX_TAXES), AfterValidator(_as_stored)]


class _OptionalOrderFields(TypedDict, total=False):
    reference: OptionalCode
    customer: Name
    country: Place
    region: Place
    postal_code: PostalCode
    street: Name
    city: Name
    prices_include_tax: bool
    tax_exempt: bool
    discount_percent: Percent | None
    discount_amount: Amount | None
    shipping_method: OptionalCode
    shipping_amount: SignedAmount | None
    shipping_tax_rate: Percent | None
    shipping_tax_class: OptionalCode
    tax_date: Day | None
    cash_rounding: Amount | None
    metadata: Metadata


class _OptionalLineFields(TypedDict, total=False):
    sku: Sku
    description: Description
    discount: Amount
    weight_grams: Grams | None
    tax_class: Code
    tax_rate: Percent | None
    taxes: Taxes | None
    discount_percent: Percent | None
    discountable: bool


@exact_fields
class NewLine(_OptionalLineFields):
    quantity: Quantity
    unit_price: UnitPrice


@exact_fields
class LineUpdate(_OptionalLineFields, total=False):
    id: Required[Id]
    quantity: Quantity
    quantity_change: Quantity
    unit_price: UnitPrice


# Stopping at the first bad line keeps a refusal quick, however many lines are bad.
_PER_LINE = Field(max_length=limits.MAX_LINES, fail_fast=True)


@exact_fields
class NewOrder(_OptionalOrderFields, total=False):
    currency: Required[Currency]
    lines: Annotated[list[NewLine], _PER_LINE]


@exact_fields
class OrderUpdate(_OptionalOrderFields, total=False):
    currency: Currency


@exact_fields
class LinesEdit(TypedDict, total=False):
    add: Annotated[list[NewLine], _PER_LINE]
    update: Annotated[list[LineUpdate], _PER_LINE]
    remove: Annotated[list[Id], _PER_LINE]

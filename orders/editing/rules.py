"""The rules that span several fields of an order or a line.

Each field's own type and range is the business of the schema or form that read it.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from orders import limits, places
from orders.errors import InvalidEditError
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.models.rates import Rate
from orders.pricing.basket import line_amount, minor_units
from orders.pricing.errors import PricingError
from orders.pricing.money import (
    AMOUNT_PLACES,
    CURRENCY_PLACES,
    PERCENT_PLACES,
    PRICE_PLACES,
    QUANTITY_PLACES,
    to_fixed,
)

Values = Mapping[str, Any]


# Giving one of a pair replaces the other.
_ALTERNATIVES = (
    ("discount_percent", "discount_amount"),
    ("shipping_method", "shipping_amount"),
    ("shipping_tax_rate", "shipping_tax_class"),
)
LINE_ALTERNATIVES = (("discount", "discount_percent"), ("tax_rate", "taxes"))


def merge_order(old: Values, changes: Values) -> dict[str, Any]:
    """Return the order's fields after `changes`, with ISO codes for its places."""
    new = _merge(old, changes, _ALTERNATIVES, ORDER_DEFAULTS, "")
    new["reference"] = new["reference"] or None
    new |= clean_places(new)
    check_amounts(new, "discount_amount", "shipping_amount", "cash_rounding")
    return new


def merge_line(old: Values, changes: Values, currency: str, path: str) -> dict[str, Any]:
    """Return the line's fields after `changes`, checked."""
    line = _merge(old, changes, LINE_ALTERNATIVES, LINE_DEFAULTS, f"{path}.")
    check_line(line, currency, path)
    return line


def with_quantity(old: Values, changes: Values, path: str) -> Values:
    """Turn a `quantity_change` into the quantity that it gives."""
    if "quantity_change" not in changes:
        return changes
    field, changes = f"{path}.quantity_change", dict(changes)
    if "quantity" in changes:
        raise InvalidEditError(field, "Give quantity or quantity_change, not both.")
    changes["quantity"] = old["quantity"] + changes.pop("quantity_change")
    digits = limits.QUANTITY.total - limits.QUANTITY.places
    if abs(changes["quantity"]) >= 10**digits:
        raise InvalidEditError(field, f"The quantity would have more than {digits} digits.")
    return changes


def _merge(
    old: Values, changes: Values, pairs: Iterable[tuple[str, str]], defaults: Values, prefix: str
) -> dict[str, Any]:
    new = {**old, **changes}
    for pair in pairs:
        if pair[0] not in changes and pair[1] not in changes:
            continue
        given = [name for name in pair if changes.get(name) not in (None, defaults[name])]
        if len(given) > 1:
            raise InvalidEditError(prefix + pair[1], f"Give {pair[0]} or {pair[1]}, not both.")
        if given:
            new |= {name: defaults[name] for name in pair if name not in given}
    return new


def check_rate_is_new(rate: Rate, values: Values) -> None:
    """Refuse to give `rate` the identity of another, in whatever case it is spelled."""

    def identity(fields: Values) -> list[Any]:
        return [str(fields[name]).lower() for name in rate.identity]

    wanted = identity(values)
    # Stored rates may differ only in case, and can still be edited.
    if rate.pk and identity(vars(rate)) == wanted:
        return
    place = {name: values[name] for name in ("country", "region") if name in rate.identity}
    for other in type(rate)._default_manager.filter(**place).exclude(pk=rate.pk):
        if identity(vars(other)) == wanted:
            raise duplicate_rate(other)


def duplicate_rate(rate: Rate) -> InvalidEditError:
    *first, last = rate.identity
    message = f"There is already a rate for this {', '.join(first)} and {last}: {rate}."
    return InvalidEditError(first[0], message)


def clean_places(values: Values) -> dict[str, str]:
    """Convert whichever of currency, country and region are there. For rates too."""
    codes: dict[str, str] = {}
    for name, convert in (
        ("currency", places.currency_code),
        ("country", places.country_code),
        ("region", lambda text: places.region_code(codes["country"], text)),
    ):
        try:
            if name in values:
                codes[name] = convert(values[name])
        except ValueError as error:
            raise InvalidEditError(name, str(error)) from None
    return codes


def check_amounts(values: Values, *names: str) -> None:
    """Refuse an amount that has more decimals than `values["currency"]` does."""
    for name in names:
        try:
            minor_units(
                to_fixed(values[name] or Decimal(0), AMOUNT_PLACES),
                values["currency"],
                name,
                signed=name == "shipping_amount",
            )
        except PricingError as error:
            raise InvalidEditError(name, str(error)) from None


def amount_of(line: Values, currency: str) -> int:
    """A line's amount in minor units. Raises `PricingError` if it has none."""
    return line_amount(
        to_fixed(line["quantity"], QUANTITY_PLACES),
        to_fixed(line["unit_price"], PRICE_PLACES),
        to_fixed(line["discount"], AMOUNT_PLACES),
        currency,
        line["discount_percent"] and to_fixed(line["discount_percent"], PERCENT_PLACES),
    )


def check_line(line: Values, currency: str, path: str) -> None:
    if currency not in CURRENCY_PLACES:  # the ORM stores any text
        raise InvalidEditError(
            "currency", f'Change the order\'s currency: "{currency}" is unknown.'
        )
    try:
        amount_of(line, currency)
    except PricingError as error:
        raise InvalidEditError(f"{path}.{error.details['field']}", str(error)) from None


def check_line_count(count: int, field: str) -> None:
    if count > limits.MAX_LINES:
        raise InvalidEditError(field, f"An order can have at most {limits.MAX_LINES:,} lines.")

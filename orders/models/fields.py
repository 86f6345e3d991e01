"""The kinds of column that several models share."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from orders import limits


def decimal_field(digits: limits.Digits, **options: Any) -> Any:
    return models.DecimalField(max_digits=digits.total, decimal_places=digits.places, **options)


def amount_field(**options: Any) -> Any:
    return decimal_field(limits.AMOUNT, validators=[MinValueValidator(0)], **options)


def optional_text(most: int) -> Any:
    return models.CharField(max_length=most, blank=True, default="", db_default="")


def percent_field(**options: Any) -> Any:
    bounds = [MinValueValidator(0), MaxValueValidator(100)]
    return decimal_field(limits.PERCENT, validators=bounds, **options)


def percent_constraint(field: str, name: str) -> models.CheckConstraint:
    return models.CheckConstraint(
        condition=models.Q(**{f"{field}__range": (0, 100)}),
        name=name,
        violation_error_message="A percentage must be between 0 and 100.",
    )


def numbers_constraint(name: str, *fields: str) -> models.CheckConstraint:
    """SQLite would store text such as 1,50 in a number's column, and calculate with it as 1."""
    return models.CheckConstraint(
        condition=models.Q(**{field: models.F(field) + 0 for field in fields}), name=name
    )


def places_of(model: type[models.Model]) -> dict[str, int]:
    """The number of decimals in each of a model's decimal fields."""
    fields = model._meta.concrete_fields
    return {f.name: f.decimal_places for f in fields if isinstance(f, models.DecimalField)}

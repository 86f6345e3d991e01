"""The choices that an import takes, checked alike for the command and the admin."""

import io
import shlex
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.utils import pretty_name

from orders import limits, places


@dataclass(frozen=True)
class Options:
    currency: str = ""
    tax_rate: Decimal | None = None
    # Header by field, and replacement by case-folded value.
    column: dict[str, str] = field(default_factory=dict)
    alias: dict[str, str] = field(default_factory=dict)
    decimal_mark: str = ""
    discounts_are: str = ""
    rates_are: str = ""
    encoding: str = ""
    sheet: str = ""
    update: bool = False
    confirm: bool = False
    # Whether they were given on the admin's page, whose words messages then use.
    on_page: bool = False

    def name(self, option: str, value: str = "") -> str:
        """How a message refers to an option, or to giving it a value."""
        if not self.on_page:
            return f"{flag(option)} {shlex.quote(value)}" if value else flag(option)
        label = pretty_name(option)
        if isinstance(OptionsForm.base_fields[option], forms.BooleanField):
            return f"the box {label}"
        return f'"{value}" in the field {label}' if value else f"the field {label}"

    def aliases_for(self, name: str) -> dict[str, str]:
        """An alias written `FIELD:FROM=TO` is for that field alone, and wins there."""
        prefix = f"{name}:"
        own = {
            key.removeprefix(prefix): to for key, to in self.alias.items() if key.startswith(prefix)
        }
        return self.alias | own


def _choices(*names: str) -> list[tuple[str, str]]:
    return [("", "as the file shows"), *zip(names, names, strict=True)]


class OptionsForm(forms.Form):
    """Each field is also the command's option of the same name."""

    currency = forms.CharField(required=False, help_text="For orders that state none, such as GBP.")
    tax_rate = forms.DecimalField(
        required=False,
        min_value=0,
        max_value=100,
        decimal_places=limits.PERCENT.places,
        help_text="A percentage, for lines and shipping that state none. "
        "Without it, the tax tables apply.",
    )
    column = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="FIELD=HEADER reads a field from a column with another name, such as "
        "quantity=Menge. FIELD= leaves the field out.",
    )
    alias = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="FROM=TO replaces a country, region, currency, status, tax class, shipping "
        "method or yes/no value, such as EIRE=IE. FIELD:FROM=TO does so in one field only.",
    )
    decimal_mark = forms.ChoiceField(
        required=False,
        choices=_choices("point", "comma"),
        help_text="Settles numbers such as 1,234.",
    )
    discounts_are = forms.ChoiceField(
        required=False,
        choices=_choices("amounts", "percentages", "fractions"),
        help_text="Settles a discount such as 0.25.",
    )
    rates_are = forms.ChoiceField(
        required=False,
        choices=_choices("percentages", "fractions"),
        help_text="Settles a tax rate such as 0.19.",
    )
    encoding = forms.CharField(
        required=False, help_text="For a CSV file that is not in UTF-8, such as cp1252 or utf-16."
    )
    sheet = forms.CharField(required=False, help_text="For a workbook with orders on many sheets.")
    update = forms.BooleanField(
        required=False, help_text="Change open orders that differ from the file."
    )
    confirm = forms.BooleanField(
        required=False, help_text="Confirm the orders whose totals match those in the file."
    )

    def options(self, *, on_page: bool = False) -> Options:
        chosen = {name: self.cleaned_data[name] for name in OptionsForm.base_fields}
        return Options(**chosen, on_page=on_page)

    def clean_currency(self) -> str:
        text = self.cleaned_data["currency"]
        try:
            return places.currency_code(text) if text else ""
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def clean_column(self) -> dict[str, str]:
        return _pairs(self.cleaned_data["column"], "FIELD=HEADER")

    def clean_alias(self) -> dict[str, str]:
        return _pairs(self.cleaned_data["alias"], "FROM=TO")

    def clean_encoding(self) -> Any:
        name = self.cleaned_data["encoding"]
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")
        except LookupError:
            raise ValidationError(f'"{name}" is not an encoding. Try cp1252 or utf-16.') from None
        return name


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _pairs(text: str, shape: str) -> dict[str, str]:
    pairs = {}
    for line in filter(str.strip, text.splitlines()):
        left, equals, right = line.partition("=")
        if not equals or not left.strip():
            raise ValidationError(f'Write "{line}" as {shape}.')
        pairs[left.strip().casefold()] = right.strip()
    return pairs

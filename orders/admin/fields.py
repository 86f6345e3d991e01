"""The form fields that orders, lines and rates share."""

import re
from decimal import Decimal
from typing import Any

import pydantic
from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.forms.utils import flatatt
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from orders import limits
from orders.admin import formats
from orders.editing import inputs
from orders.pricing.money import currency_of, plain

LABELS = {
    "sku": "SKU",
    "weight_grams": "Unit weight (g)",
    "tax_rate": "Tax rate %",
    "discount_percent": "Discount %",
    "shipping_tax_rate": "Shipping tax %",
    "rate": "Rate %",
    "taxes": "Several taxes",
}
_BOUNDS = (MinValueValidator, MaxValueValidator)
_TAX = re.compile(r"(?:(?P<name>\S.*?) +)??(?P<rate>[0-9.]+) ?%?(?:, +|; *|$)")
_TAXES: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(inputs.Taxes)
_TAXES_LENGTH = limits.MAX_TAXES * (limits.CODE_LENGTH + 15)
_PLACES = ("currency", "country", "region")


class Text(forms.CharField):
    def has_changed(self, initial: Any, data: Any) -> bool:
        """Padding and line breaks do not survive an input, and losing them is no edit."""
        before, after = (re.sub(r"[\r\n]", "", text or "").strip() for text in (initial, data))
        return before != after


class TextInput(forms.TextInput):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        """An order page has 400 of these, and a template for each would take most of its time."""
        given = {"name": name, "value": self.format_value(value), **self.attrs, **(attrs or {})}
        return format_html('<input type="text"{}>', flatatt(given))


class NumberInput(TextInput):
    """A browser's own number input drops what it cannot read, so `1,5` would be sent as `15`."""

    currency = ""

    def format_value(self, value: Any) -> str | None:
        if isinstance(value, Decimal):
            return plain(value, self.currency)
        text: str | None = super().format_value(value)
        return text


class Taxes(forms.Field):
    """A line's own taxes, typed as `GST 5%, PST 7%`."""

    widget = TextInput

    def prepare_value(self, value: Any) -> Any:
        return formats.taxes(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        text, taxes = (self.prepare_value(value) or "").strip(), []
        while text:
            tax = _TAX.match(text) if len(text) <= _TAXES_LENGTH else None
            if not tax:
                raise forms.ValidationError("Enter names and rates, as in GST 5%, PST 7.5%.")
            taxes.append(tax.groupdict())
            text = text[tax.end() :]
        try:
            return _TAXES.validate_python(taxes) if taxes else None
        except pydantic.ValidationError as error:
            raise forms.ValidationError(error.errors()[0]["msg"]) from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return Text().has_changed(self.prepare_value(initial), self.prepare_value(data))


class OptOut(forms.CheckboxInput):
    """Ticked for false, so that a form that leaves it out gets the default."""

    def __init__(self) -> None:
        super().__init__({"value": "false"}, check_test=lambda value: value is False)

    def value_from_datadict(self, data: Any, files: Any, name: str) -> bool:
        return data.get(name) not in (False, "false")


def label_of(name: str) -> str:
    return LABELS.get(name) or name.replace("_", " ").capitalize()


def form_field(field: "models.Field[Any, Any]", **options: Any) -> Any:
    """Make the form's field for a model's, with the same range and length."""
    options["label"] = label_of(field.name)
    if field.name in _PLACES:
        # `orders.editing.rules` judges the value, exactly as it does for the API.
        return forms.CharField(required=not field.blank, widget=forms.Select, **options)
    if field.name == "taxes":
        return Taxes(required=False, **options)
    if field.name == "discountable":
        return forms.BooleanField(required=False, widget=OptOut, label="No order discount")
    if isinstance(field, models.DateField):
        options["widget"] = forms.DateInput({"type": "date"}, "%Y-%m-%d")
        options["input_formats"] = ["%Y-%m-%d"]
    if isinstance(field, models.CharField):
        return field.formfield(form_class=Text, widget=TextInput, **options)
    if isinstance(field, models.DecimalField):
        options["error_messages"] = {"invalid": "Enter a number such as 1234.5, with no comma."}
    if isinstance(field, models.DecimalField | models.IntegerField):
        pad = "numeric" if isinstance(field, models.IntegerField) else "decimal"
        options["widget"] = NumberInput({"class": "number", "inputmode": pad})
        options["validators"] = [v for v in field.validators if isinstance(v, _BOUNDS)]
    return field.formfield(**options)


def write_amounts_in(form: forms.BaseForm, currency: str) -> None:
    for name, field in form.fields.items():
        if isinstance(field.widget, NumberInput):
            field.widget.currency = currency_of(name, currency)


def offer_places(form: forms.BaseForm, *, no_country: str, no_region: str) -> None:
    """List currencies, countries and the chosen country's regions by name."""
    offers = {
        "currency": ("Choose…", formats.currencies()),
        "country": (no_country, formats.countries()),
        "region": (no_region, formats.regions(form["country"].value() or "")),
    }
    for name in offers.keys() & form.fields.keys():
        blank, names = offers[name]
        value = form[name].value() or ""
        # A value that is not on offer stays, or saving would replace it unasked.
        choices = {"": blank, **names}
        choices.setdefault(value, value)
        form.fields[name].widget.choices = list(choices.items())
    if "region" in form.fields:
        form.fields["region"].widget.attrs["data-regions-url"] = reverse("admin:orders_regions")


def in_words(message: str) -> str:
    """Rewrite the API's field names in a message, leaving anything in quotes alone."""
    names = r'"[^"]*"|\b(?:discount|shipping|weight|tax)_[a-z_]+\b'
    return re.sub(names, lambda m: m[0] if m[0][0] == '"' else m[0].replace("_", " "), message)

"""The form fields that orders, lines and rates share."""

import re
from decimal import Decimal
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.forms.utils import flatatt
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from orders.admin import formats
from orders.pricing.money import currency_of, plain

LABELS = {
    "sku": "SKU",
    "weight_grams": "Unit weight (g)",
    "tax_rate": "Tax rate %",
    "discount_percent": "Discount %",
    "shipping_tax_rate": "Shipping tax %",
    "rate": "Rate %",
}
_BOUNDS = (MinValueValidator, MaxValueValidator)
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


def label_of(name: str) -> str:
    return LABELS.get(name) or name.replace("_", " ").capitalize()


def form_field(field: "models.Field[Any, Any]", **options: Any) -> Any:
    """Make the form's field for a model's, with the same range and length."""
    options["label"] = label_of(field.name)
    if field.name in _PLACES:
        # `orders.editing.rules` judges the value, exactly as it does for the API.
        return forms.CharField(required=not field.blank, widget=forms.Select, **options)
    if isinstance(field, models.CharField):
        return field.formfield(form_class=Text, widget=TextInput, **options)
    if isinstance(field, models.DecimalField):
        options["error_messages"] = {"invalid": "Enter a number such as 1234.5, with no comma."}
    if isinstance(field, models.DecimalField | models.IntegerField):
        options["widget"] = NumberInput({"class": "number"})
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
    names = r'"[^"]*"|\b(?:discount|shipping|weight)_[a-z]+\b'
    return re.sub(names, lambda m: m[0] if m[0][0] == '"' else m[0].replace("_", " "), message)

"""The forms of the order page. They read what was typed; `orders.editing` saves it."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, ClassVar

from django import forms

from orders.admin import fields, formats
from orders.editing.rules import LINE_ALTERNATIVES, Values, amount_of
from orders.models import Line, Order
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.pricing.errors import PricingError

# A line is twelve inputs, and a request may have DATA_UPLOAD_MAX_NUMBER_FIELDS.
MAX_LINE_FORMS = 100
REMOVE = "DELETE"

_ORDER_GROUPS = {
    "Order": ("reference", "customer", "currency"),
    "Destination": ("country", "region", "postal_code"),
    "Address": ("street", "city"),
    "Shipping": ("shipping_method", "shipping_amount", "shipping_tax_rate"),
    "Tax and rounding": ("tax_date", "cash_rounding", "shipping_tax_class"),
    "Discount and tax": ("discount_percent", "discount_amount", "prices_include_tax", "tax_exempt"),
}
_LINE_COLUMNS = (
    *("sku", "description", "quantity", "unit_price", "discount", "discount_percent"),
    *("discountable", "weight_grams", "tax_class", "tax_rate", "taxes"),
)


class ValuesForm(forms.Form):
    """`initial` holds the values that were stored when the page was opened."""

    defaults: ClassVar[Values]
    # Not a ModelForm, whose checks would cost queries for each line.
    blueprint: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, currency: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields = deepcopy(self.blueprint)
        self.currency = currency
        fields.write_amounts_in(self, currency)

    def values(self) -> dict[str, Any]:
        """Every field's valid value. An empty input means the default."""
        typed = {name: self.cleaned_data[name] for name in self.defaults}
        return {k: self.defaults[k] if v in (None, "") else v for k, v in typed.items()}

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in self.values().items() if name in self.changed_data}

    def stored(self, name: str) -> str:
        country = self.initial.get("country", "")
        return formats.describe(name, self.initial.get(name), self.currency, country)

    def cells(self, names: Iterable[str] = ()) -> Iterator[tuple[forms.BoundField, str]]:
        """Each input, with the text that stands in its place on a read-only page."""
        return ((self[name], self.stored(name)) for name in names or self.defaults)


class OrderForm(ValuesForm):
    defaults = {
        name: value
        for name, value in ORDER_DEFAULTS.items()
        if name not in {"stated_tax", "metadata"}
    }
    blueprint = forms.fields_for_model(Order, list(defaults), formfield_callback=fields.form_field)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        fields.offer_places(self, no_country=formats.NOTHING, no_region=formats.NOTHING)
        self.fields["shipping_method"].widget.attrs["list"] = "shipping-methods"
        self.fields["shipping_amount"].widget.attrs["placeholder"] = "instead of a method"
        self.fields["discount_amount"].widget.attrs["placeholder"] = "instead of %"
        self.fields["shipping_tax_rate"].widget.attrs["placeholder"] = "as the goods"
        self.fields["shipping_tax_class"].widget.attrs["placeholder"] = "instead of %"
        self.fields["shipping_tax_class"].widget.attrs["list"] = "tax-classes"
        self.fields["cash_rounding"].widget.attrs["placeholder"] = "such as 0.05"

    def metadata(self) -> str:
        """Shown only, as it belongs to the program that wrote it."""
        return self.stored("metadata") if self.initial.get("metadata") else ""

    def groups(self) -> list[tuple[str, Iterator[tuple[forms.BoundField, str]]]]:
        return [(title, self.cells(names)) for title, names in _ORDER_GROUPS.items()]


class LineForm(ValuesForm):
    defaults = LINE_DEFAULTS
    blueprint = forms.fields_for_model(Line, list(defaults), formfield_callback=fields.form_field)

    def __init__(self, *args: Any, **options: Any) -> None:
        # A line that nobody has touched is not validated.
        options["empty_permitted"] = True
        super().__init__(*args, **options)
        self.line = dict(self.initial)
        self.initial = {
            "quantity": 1,
            "discountable": True,
            **self.line,
            "discount": self.line.get("discount") or None,
        }
        self.fields["tax_class"].required = False
        self.fields["tax_class"].widget.attrs["list"] = "tax-classes"
        self.fields["tax_rate"].widget.attrs["placeholder"] = "by class"
        # The column is narrower than many descriptions.
        self.fields["description"].widget.attrs["title"] = self.line.get("description") or False
        for field in self.fields.values():
            field.widget.attrs["aria-label"] = field.label

    def cells(self, names: Iterable[str] = ()) -> Iterator[tuple[forms.BoundField, str]]:
        return super().cells(names or _LINE_COLUMNS)

    def stored(self, name: str) -> str:
        if name == "discountable":  # its column asks the opposite
            return formats.describe(name, not self.initial[name])
        return super().stored(name)

    def clean(self) -> None:
        """Filling in both of two alternatives is refused, and drops neither."""
        for one, other in LINE_ALTERNATIVES:
            if all(self.cleaned_data.get(n) not in (None, self.defaults[n]) for n in (one, other)):
                self.add_error(other, f"Fill in this or {fields.label_of(one)}, not both.")

    @property
    def removed(self) -> bool:
        return bool(self[REMOVE].data)

    def amount(self) -> str:
        try:
            return formats.money(amount_of(self.line, self.currency), self.currency)
        except (KeyError, PricingError):  # a new line, or one that the totals report on
            return ""


class _Lines(forms.BaseFormSet[LineForm]):
    def initial_form_count(self) -> int:
        return len(self.initial or ())

    def total_form_count(self) -> int:
        return max(super().total_form_count(), self.initial_form_count())

    def get_deletion_widget(self) -> forms.Widget:  # type: ignore[override]
        return forms.CheckboxInput({"aria-label": "Remove"})


LineFormSet = forms.formset_factory(
    LineForm, _Lines, extra=0, can_delete=True, max_num=MAX_LINE_FORMS, validate_max=True
)

"""Tax and shipping rates, under the same rules as in the API."""

import re
from functools import cache
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import IntegrityError, models, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import pluralize

from orders.admin import fields, formats, history, pages
from orders.admin.conflicts import ConflictAdmin, ConflictForm
from orders.admin.formats import EVERYWHERE, WHOLE_COUNTRY
from orders.admin.search import parse_id, patterns
from orders.admin.summary import order_url
from orders.editing import rules
from orders.errors import InvalidEditError
from orders.models import ShippingRate, TaxRate
from orders.totals.rate_history import revisions_of, written_by
from orders.totals.rate_removal import Forecast, forecast
from recalc.sql import one_of

_HELP = {
    "country": "A rate for everywhere applies only where the country has none.",
    "region": "A rate for a region wins over one of the same name for the whole country.",
    "tax_class": "Such as standard or reduced.",
    "name": "Such as GST. Rates with different names apply together.",
    "valid_from": "From this day it replaces an earlier rate of the same name and place.",
    "method": "The name that orders give as their shipping method, such as express.",
    "amount": "Charged once for each order.",
    "per_kg": "Added by weight. If this is not zero, every line needs a weight.",
    "free_from": "Shipping is free from this subtotal, after discount. Leave empty for never.",
}


class RateForm(ConflictForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "country" in self.fields:  # a view-only form has no fields
            fields.offer_places(self, no_country=EVERYWHERE, no_region=WHOLE_COUNTRY)
            fields.write_amounts_in(self, self.initial.get("currency", ""))

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if not self.errors:
            try:
                values |= rules.clean_places(values)
                rules.check_amounts(values, *values.keys() & {"amount", "free_from"})
                rules.check_rate_is_new(self.instance, values)
            except InvalidEditError as error:
                self.add_error(error.field, fields.in_words(str(error)))
        return values

    def describe_stored(self, name: str) -> str:
        return formats.of_rate(self.instance, name)


@cache
def _column(name: str) -> Any:
    @admin.display(description=fields.label_of(name).removesuffix(" %"), ordering=name)
    def column(rate: TaxRate | ShippingRate) -> str:
        return formats.of_rate(rate, name)

    column.__name__ = name
    return column


class CountryFilter(admin.AllValuesFieldListFilter):
    def choices(self, changelist: Any) -> Any:
        for choice in super().choices(changelist):
            code = str(choice["display"])
            yield choice | {"display": formats.countries().get(code, code or EVERYWHERE)}


class RateAdmin(ConflictAdmin):
    form = RateForm
    columns: tuple[str, ...]
    change_form_template = "admin/orders/rate_form.html"
    show_facets = admin.ShowFacets.NEVER

    def changeform_view(self, *args: Any, **options: Any) -> HttpResponse:
        try:
            return super().changeform_view(*args, **options)
        except IntegrityError:  # Someone has just added the same rate, as validation will now say.
            return super().changeform_view(*args, **options)

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [_column(name) for name in self.columns]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return self.get_readonly_fields(request, obj) or list(self.columns)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        editable = obj is None or self.has_change_permission(request, obj)
        return [] if editable else self.get_list_display(request)

    def formfield_for_dbfield(
        self, db_field: "models.Field[Any, Any]", request: HttpRequest | None, **_: Any
    ) -> Any:
        field = fields.form_field(db_field, help_text=_HELP.get(db_field.name, ""))
        if db_field.name == "tax_class" and db_field.blank:
            field.help_text = "Leave empty to tax shipping as the goods are."
        if db_field.name in {"rate", "amount"}:
            field.initial = None  # or a form that is saved unread would make shipping free
            field.widget.attrs["autofocus"] = request is not None and "order" in request.GET
        return field

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        words = [re.compile(pattern) for pattern in patterns(search_term)]
        if not words:
            return queryset, False

        def matches(rate: TaxRate | ShippingRate) -> bool:
            shown = " ".join(
                [rate.country, *(formats.of_rate(rate, name) for name in self.columns)]
            )
            return all(word.search(shown) for word in words)

        # In Python, since the names of places are in no table.
        return queryset.filter(one_of("pk", [r.pk for r in queryset if matches(r)])), False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        with written_by(pages.actor(request), obj):
            obj.save()

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        with written_by(pages.actor(request), obj):
            obj.delete()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        with transaction.atomic():
            for rate in queryset:
                self.delete_model(request, rate)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        if objs and "post" not in request.POST:
            _warn_of_removal(request, forecast(list(objs)))
        return super().get_deleted_objects(objs, request)

    def history_view(
        self, request: HttpRequest, object_id: str, *_: Any, **__: Any
    ) -> HttpResponse:
        """A deleted rate's history stays, for the orders whose own history links to it."""
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        rate_id = parse_id(object_id) or 0
        rate = self.model.objects.filter(pk=rate_id).first()
        revisions = revisions_of(self.model, rate_id).order_by("-pk")
        page = Paginator(revisions, history.PER_PAGE).get_page(request.GET.get("page"))
        entries = [history.of_revision(revision) for revision in page]
        return history.render(request, self.model, rate_id, rate, page, entries)

    def response_post_save_add(self, request: HttpRequest, obj: Any) -> HttpResponseRedirect:
        """Lead back to the order that was missing this rate."""
        if order_id := parse_id(request.GET.get("order", "")):
            return HttpResponseRedirect(order_url(order_id))
        return super().response_post_save_add(request, obj)


def _warn_of_removal(request: HttpRequest, found: Forecast) -> None:
    if found.failing:
        count = (
            f"{'at least ' * found.has_more}{found.failing:,} open order{pluralize(found.failing)}"
        )
        messages.warning(request, f"Deleting this will fail {count}, for lack of another rate.")
    elif found.has_more:
        messages.warning(
            request, f"None of the first {found.tried:,} orders will fail. Others may."
        )
    else:
        messages.info(request, "No order will fail. Those that another rate covers are repriced.")


@admin.register(TaxRate)
class TaxRateAdmin(RateAdmin):
    columns = ("country", "region", "tax_class", "rate", "name", "valid_from")
    ordering = search_fields = ("country", "region", "tax_class", "name", "valid_from")
    list_filter = ("tax_class", ("country", CountryFilter))


@admin.register(ShippingRate)
class ShippingRateAdmin(RateAdmin):
    columns = ("method", "currency", "country", "amount", "per_kg", "free_from", "tax_class")
    ordering = search_fields = ("method", "currency", "country")
    list_filter = ("method", "currency", ("country", CountryFilter))

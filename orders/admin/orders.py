"""Registers the orders' pages, and the list's columns and actions."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path, reverse
from django.utils.html import conditional_escape, escape, format_html

from orders.admin import actions, formats, imports, order_list, order_page, pages
from orders.admin.lookups import with_totals
from orders.admin.search import parse_id, parse_ids
from orders.admin.summary import Summary
from orders.demo.samples import removable_samples
from orders.desk import notices
from orders.files.export import export_response
from orders.models import Order, Status
from orders.totals.state import in_state
from recalc import State

View = Callable[..., Any]


@admin.register(Order)
class OrderAdmin(admin.ModelAdmin[Order]):
    list_display = ("name", "buyer", "destination", "created", "stage", "total", "state")
    list_filter = (order_list.StatusFilter, order_list.StateFilter, order_list.CauseFilter)
    list_per_page = 50
    empty_value_display = formats.NOTHING
    search_fields = ("reference", "customer")
    search_help_text = "By reference, customer or order number"
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()
    actions = (
        "recalculate",
        "retry",
        "confirm",
        "cancel",
        "export",
        "export_csv",
        "delete_selected",
    )

    def get_urls(self) -> list[URLPattern]:
        def page(route: str, view: View, name: str, **arguments: Any) -> URLPattern:
            return path(route, self.admin_site.admin_view(view), arguments, name=f"orders_{name}")

        def on_order(view: View) -> View:
            return partial(_on_order, view)

        review = actions.review
        return [
            page("regions/", _regions, "regions"),
            page("totals/", self.cells, "order_cells"),
            page("import/", imports.import_page, "order_import"),
            page("export/", imports.download, "order_export", orders=self, file_format="xlsx"),
            page(
                "export.csv", imports.download, "order_export_csv", orders=self, file_format="csv"
            ),
            page("confirm/", review, "order_confirm_many", step=actions.CONFIRM),
            page("cancel/", review, "order_cancel_many", step=actions.CANCEL),
            page("delete/", review, "order_delete_many", step=actions.DELETE),
            page("<object_id>/confirm/", on_order(review), "order_confirm", step=actions.CONFIRM),
            page("<object_id>/cancel/", on_order(review), "order_cancel", step=actions.CANCEL),
            page("<object_id>/recalculate/", on_order(actions.recalculate), "order_recalculate"),
            page("<object_id>/totals/", on_order(order_page.totals), "order_totals"),
            *super().get_urls(),
        ]

    def add_view(self, request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
        return order_page.add(request)

    def change_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        return _on_order(order_page.change, request, object_id)

    def history_view(
        self, request: HttpRequest, object_id: str, *_: Any, **__: Any
    ) -> HttpResponse:
        return _on_order(order_page.past, request, object_id)

    def delete_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        return _on_order(actions.review, request, object_id, step=actions.DELETE)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        samples = removable_samples() if pages.may(request, "delete") else Order.objects.none()
        sample_ids = ",".join(map(str, samples.values_list("pk", flat=True)))
        context = {"title": "Orders", "sample_ids": sample_ids, "outage": notices.outage()}
        return super().changelist_view(request, context)

    def cells(self, request: HttpRequest) -> HttpResponse:
        """What an open list keeps asking for: its rows as they are now, and any outage."""
        pages.require(request, "view")
        ids = parse_ids(request.GET.get("ids", ""))[: self.list_per_page]
        columns = "buyer", "destination", "stage", "total", "state"
        rows = {
            order.pk: {name: conditional_escape(getattr(self, name)(order)) for name in columns}
            | {"name a": escape(order)}
            for order in with_totals(ids)
        }
        outage = render_to_string("admin/outage.html", {"outage": notices.outage()})
        return JsonResponse({"rows": rows, "outage": outage})

    def recalc_filter(self, state: str, error: str) -> dict[str, str]:
        if state == "retrying":
            return {"state": State.PENDING, "cause": order_list.RETRYING}
        return {"status": Status.OPEN, "state": state} | ({"cause": error} if error else {})

    def recalc_rows(self, keys: list[str]) -> list[Order]:
        return with_totals(list(map(int, keys)))

    def recalc_describe(self, order: Order, name: str, value: Any) -> str:
        return formats.result(value, order.currency)

    def get_changelist(self, request: HttpRequest, **_: Any) -> type[order_list.OrderList]:
        return order_list.OrderList

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Order], search_term: str
    ) -> tuple[QuerySet[Order], bool]:
        return queryset, False  # `OrderList` searches

    @admin.display(description="Order")
    def name(self, order: Order) -> str:
        return str(order)

    @admin.display(description="Customer")
    def buyer(self, order: Order) -> str:
        return order.customer or formats.NOTHING

    @admin.display(description="Country")
    def destination(self, order: Order) -> str:
        return formats.describe("country", order.country)

    @admin.display(description="Created (UTC)")
    def created(self, order: Order) -> str:
        return f"{order.created_at:%Y-%m-%d %H:%M}"

    @admin.display(description="Status")
    def stage(self, order: Order) -> str:
        return format_html('<span class="status {}">{}</span>', order.status, order.status.title())

    @admin.display(description="Total")
    def total(self, order: Order) -> str:
        return Summary(order).figure()

    @admin.display(description="State")
    def state(self, order: Order) -> str:
        return format_html('<span data-order="{}">{}</span>', order.pk, Summary(order).badge())

    @admin.action(description="Recalculate now", permissions=["change"])
    def recalculate(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        if ids := _selection(request, orders.filter(status=Status.OPEN), "is open"):
            actions.apply(request, actions.RECALCULATE, dict.fromkeys(ids))

    @admin.action(description="Retry those that failed", permissions=["change"])
    def retry(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        failed = in_state(orders.filter(status=Status.OPEN), State.FAILED)
        if ids := _selection(request, failed, "is open and has failed"):
            actions.retry(request, ids)

    @admin.action(description="Confirm…", permissions=["change"])
    def confirm(self, request: HttpRequest, orders: QuerySet[Order]) -> HttpResponse | None:
        return _review(request, orders, actions.CONFIRM)

    @admin.action(description="Cancel…", permissions=["change"])
    def cancel(self, request: HttpRequest, orders: QuerySet[Order]) -> HttpResponse | None:
        return _review(request, orders, actions.CANCEL)

    @admin.action(description="Download as XLSX", permissions=["view"])
    def export(self, request: HttpRequest, orders: QuerySet[Order]) -> HttpResponseBase:
        return export_response(orders, "xlsx")

    @admin.action(description="Download as CSV", permissions=["view"])
    def export_csv(self, request: HttpRequest, orders: QuerySet[Order]) -> HttpResponseBase:
        return export_response(orders, "csv")

    @admin.action(description="Delete…", permissions=["delete"])
    def delete_selected(self, request: HttpRequest, orders: QuerySet[Order]) -> HttpResponse | None:
        return _review(request, orders, actions.DELETE)


def _on_order(
    view: Callable[..., HttpResponse], request: HttpRequest, object_id: str, **arguments: Any
) -> HttpResponse:
    order_id = parse_id(object_id)
    return view(request, order_id=order_id, **arguments) if order_id else pages.not_found(request)


def _regions(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"regions": list(formats.regions(request.GET.get("country", "")).items())})


def _selection(request: HttpRequest, orders: QuerySet[Order], condition: str) -> list[int]:
    """The selected ids, or none and a message that says why."""
    most = actions.MAX_SELECTION
    ids = list(orders.values_list("pk", flat=True)[: most + 1])
    if len(ids) > most:
        messages.error(request, f"Nothing was done: this action takes up to {most} orders at once.")
        return []
    if not ids:
        messages.warning(request, f"None of the selected orders {condition}.")
    return ids


def _review(
    request: HttpRequest, orders: QuerySet[Order], step: actions.Step
) -> HttpResponse | None:
    ids = _selection(request, orders, "is in this list any more")
    query = {"ids": ",".join(map(str, ids)), "_changelist_filters": request.GET.urlencode()}
    url = reverse(f"admin:orders_order_{step.name}_many")
    return redirect(f"{url}?{urlencode(query, safe=',')}") if ids else None

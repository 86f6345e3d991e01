"""The order page. Only `orders.editing` opens a transaction, and for the write alone."""

from operator import attrgetter, itemgetter
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import redirect
from django.template.loader import render_to_string

import recalc
from orders.admin import history, pages, repricings
from orders.admin.draft import Draft, Shown
from orders.admin.lookups import LINES_PER_PAGE, OrderView, view_order, with_totals
from orders.admin.order_forms import MAX_LINE_FORMS
from orders.admin.search import parse_id
from orders.admin.summary import Summary, order_url
from orders.desk import notices
from orders.errors import OrderChangedError, OrderNotFoundError
from orders.models import Change, Order, ShippingRate, Status, TaxRate
from orders.models.orders import ORDER_DEFAULTS

SAVE_TRIES = 3
EDITS_LISTED = 5
SUGGESTIONS = 100

_BUSY = "Too many orders are waiting to be recalculated. Save again in a moment."


def add(request: HttpRequest) -> HttpResponse:
    pages.require(request, "add")
    if request.method != "POST":
        real = Order.objects.filter(sample=None)
        latest = real.order_by("-pk").values_list("currency", flat=True).first()
        return _page(request, Draft(Shown({**ORDER_DEFAULTS, "currency": latest or ""})), None)
    draft = Draft(Shown(dict(ORDER_DEFAULTS)), request.POST)
    try:
        if draft.is_valid() and (edit := draft.save(None, 0, pages.actor(request))):
            return _saved(request, edit.id, request.GET.copy())
    except recalc.BacklogFullError:
        return _page(request, draft, None, refusal=_BUSY)
    return _page(request, draft, None)


def change(request: HttpRequest, order_id: int) -> HttpResponse:
    pages.require(request, "change" if request.method == "POST" else "view")
    if request.method == "POST":
        return _submit(request, order_id)
    stored = view_order(order_id, request.GET)
    if stored is None:
        return pages.not_found(request)
    return _page(request, Draft(Shown.of(stored, list(stored.page))), stored)


def totals(request: HttpRequest, order_id: int) -> HttpResponse:
    """The totals panel alone, which an open page keeps asking for."""
    pages.require(request, "view")
    found = with_totals([order_id])
    since = parse_id(request.GET.get("since", "")) or 0
    context = _panel(request, found[0], since) if found else {}
    return HttpResponse(render_to_string("admin/orders/order/totals.html", context, request))


def past(request: HttpRequest, order_id: int) -> HttpResponse:
    pages.require(request, "view")
    order = next(iter(with_totals([order_id])), None)
    changes = Change.objects.filter(order_id=order_id).values_list("at", "pk")
    repriced = ((each.after.created_at, each) for each in repricings.find(order_id))
    moments: list[Any] = sorted([*changes, *repriced], key=itemgetter(0))[::-1]
    if not order and not moments:
        return pages.not_found(request)
    page = Paginator(moments, history.PER_PAGE).get_page(request.GET.get("page"))
    entries = history.of_changes(order_id, order, [it for _, it in page if isinstance(it, int)])
    entries += [repricings.tell(order_id, order, it) for _, it in page if not isinstance(it, int)]
    entries.sort(key=attrgetter("at"), reverse=True)
    return history.render(request, Order, order_id, order, page, entries)


def _submit(request: HttpRequest, order_id: int) -> HttpResponse:
    try:
        shown = Shown.unseal(request.POST.get("shown", ""), order_id)
    except BadSignature:
        messages.error(request, "Nothing was saved, as the form was not this order's current one.")
        return redirect(order_url(order_id))
    draft = Draft(shown, request.POST)
    for _ in range(SAVE_TRIES):
        stored = view_order(order_id, request.GET, [line["id"] for line in shown.lines])
        try:
            return _try_saving(request, draft, stored)
        except recalc.BacklogFullError:
            return _page(request, draft, stored, refusal=_BUSY)
        except (OrderChangedError, OrderNotFoundError, recalc.FrozenError):
            continue  # The order changed since it was read. The next read shows how.
    return _page(request, draft, stored, refusal="The order is being changed. Save again.")


def _try_saving(request: HttpRequest, draft: Draft, stored: OrderView | None) -> HttpResponse:
    if stored is None or stored.order.status != Status.OPEN:
        fate = stored.order.status if stored else "deleted"
        refusal = f"This order was {fate} after you opened it, and can no longer be changed."
        return _page(request, draft, stored, refusal=refusal, too_late=True)
    order_id = stored.order.pk
    if stored.generation != draft.shown.generation:
        edits = history.edits_since(order_id, draft.shown.generation)
        listed = history.of_changes(
            order_id, stored.order, [each.pk for each in edits[:EDITS_LISTED]]
        )
        if listed or not draft.shown.matches(stored):
            conflict = {"entries": listed, "more": edits[EDITS_LISTED:].exists()}
            return _page(request, draft.rebased(stored), stored, conflict=conflict)
    if not draft.is_valid():
        return _page(request, draft, stored)
    if not draft.has_changed():
        messages.info(request, "There was nothing to save.")
        return HttpResponseRedirect(request.get_full_path())
    edit = draft.save(order_id, stored.generation, pages.actor(request))
    if edit is None:
        return _page(request, draft, stored)
    query = request.GET.copy()
    if edit.added:
        _show_last_lines(query, stored.line_count + len(edit.added))
    return _saved(request, order_id, query)


def _show_last_lines(query: QueryDict, line_count: int) -> None:
    for name in ("find", "unweighed", "page"):
        query.pop(name, None)
    if line_count > LINES_PER_PAGE:
        query["page"] = str(-(-line_count // LINES_PER_PAGE))


def _saved(request: HttpRequest, order_id: int, query: QueryDict) -> HttpResponse:
    messages.success(request, "The order is saved.")
    if not pages.may(request, "view"):
        return redirect("admin:index")
    return HttpResponseRedirect(f"{order_url(order_id)}?{query.urlencode()}".rstrip("?"))


def _panel(request: HttpRequest, order: Any, since: int) -> dict[str, Any]:
    summary = Summary(order)
    return {
        "order": order,
        "summary": summary,
        "remedy": summary.remedy(request),
        "outage": notices.outage() if summary.is_open else None,
        "task_url": repricings.last_task_url(order.pk),
        "outdated": history.edits_since(order.pk, since).exists(),
        "may_change": pages.may(request, "change"),
    }


def _page(
    request: HttpRequest, draft: Draft, stored: OrderView | None, **notes: Any
) -> HttpResponse:
    context: dict[str, Any] = {
        "title": "Unsaved changes" if notes.get("too_late") else "Add order",
        "draft": draft,
        # Whatever was typed stays in its input, even where it can no longer be saved.
        "editable": draft.form.is_bound or stored is None,
        "invalid": draft.form.is_bound and not notes,
        "max_line_forms": MAX_LINE_FORMS,
        "preserved_filters": admin.site.get_model_admin(Order).get_preserved_filters(request),
    }
    if stored:
        order, page = stored.order, stored.page
        context |= _panel(request, order, draft.shown.generation)
        context["editable"] |= order.status == Status.OPEN and context["may_change"]
        context |= {
            "title": str(order),
            "stored": stored,
            "sealed": draft.shown.sealed(order.pk),
            "page_numbers": list(page.paginator.get_elided_page_range(page.number, on_ends=1)),
            "may_delete": pages.may(request, "delete") and order.status != Status.CONFIRMED,
        }
    if context["editable"]:
        context["tax_classes"] = _in_use(TaxRate, "tax_class")
        context["shipping_methods"] = _in_use(ShippingRate, "method")
    return pages.render(request, "page", **context, **notes)


def _in_use(model: type[TaxRate | ShippingRate], name: str) -> list[str]:
    return list(model.objects.order_by(name).values_list(name, flat=True).distinct()[:SUGGESTIONS])

"""Recalculates, confirms, cancels and deletes orders, one or many, each on its own."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

import recalc
from orders import editing
from orders.admin import fields, history, pages
from orders.admin.lookups import with_totals
from orders.admin.search import parse_id, parse_ids
from orders.admin.seen import Seen
from orders.admin.summary import Summary, order_url
from orders.desk import notices
from orders.editing import lifecycle
from orders.errors import NotConfirmableError, OrderChangedError, OrderNotFoundError
from orders.models import Order, Status, Totals
from orders.totals.job import totals_job
from recalc.monitor import report_retry, workers_running

# A review's form has one input for each order, and Django takes 1,000.
MAX_SELECTION = 500
# Confirming may call a slow provider, and a proxy would give up on the request.
TIME_LIMIT_S = 20
REFUSALS_LISTED = 5


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[..., object]
    done: str
    permission: str = "change"
    warning: str = ""

    def obstacle(self, summary: Summary) -> str:
        """Why the step is not offered for an order. `run` checks again, under the lock."""
        status = summary.order.status
        if status == Status.CONFIRMED or (status == Status.CANCELLED and self is not DELETE):
            return f"It is {status}."
        if self is CONFIRM and summary.state is recalc.State.PENDING:
            return "Its total is being recalculated."
        if self is CONFIRM and summary.state is recalc.State.FAILED:
            return summary.error
        return ""


RECALCULATE = Step("recalculate", editing.recalculate, "Recalculating")
CONFIRM = Step(
    "confirm",
    lifecycle.confirm,
    "Confirmed",
    warning="A confirmed order keeps this total for good. It cannot be changed or deleted.",
)
CANCEL = Step(
    "cancel",
    lifecycle.cancel,
    "Cancelled",
    warning="A cancelled order cannot be changed or reopened.",
)
DELETE = Step(
    "delete",
    lifecycle.delete,
    "Deleted",
    permission="delete",
    warning="Deleting an order also deletes its lines and totals. It cannot be undone.",
)


@require_POST
def recalculate(request: HttpRequest, order_id: int) -> HttpResponse:
    pages.require(request, RECALCULATE.permission)
    if Totals.objects.failed().filter(pk=order_id).exists():
        retry(request, [order_id])
    else:
        apply(request, RECALCULATE, {order_id: None})
    return redirect(order_url(order_id))


def retry(request: HttpRequest, failed_ids: list[int]) -> None:
    done = _run_each(request, RECALCULATE, dict.fromkeys(failed_ids))
    report_retry(request, totals_job.name, done)


def review(request: HttpRequest, step: Step, order_id: int | None = None) -> HttpResponse:
    """Show the orders with their totals, then apply the step to exactly what was shown."""
    pages.require(request, "view")
    pages.require(request, step.permission)
    orders_url = reverse("admin:orders_order_changelist")
    filters = request.GET.get("_changelist_filters", "")
    list_url = f"{orders_url}?{filters}".rstrip("?")
    back = order_url(order_id) if order_id else list_url
    if request.method == "POST":
        shown = filter(None, map(Seen.parse, request.POST.getlist("order")))
        done = apply(request, step, {each.order_id: each for each in shown})
        return redirect(list_url if done and step is DELETE else back)

    ids = [order_id] if order_id else parse_ids(request.GET.get("ids", ""))[:MAX_SELECTION]
    summaries = [Summary(order) for order in with_totals(ids)]
    if not summaries:
        return pages.not_found(request)
    rows = [(summary, step.obstacle(summary), Seen.of(summary.order)) for summary in summaries]
    seen = parse_id(request.GET.get("seen", ""))
    subject = summaries[0].order if len(rows) == 1 else _count(len(rows))
    return pages.render(
        request,
        "review",
        title=f"{step.name.capitalize()} {subject}?",
        step=step,
        rows=rows,
        ready=sum(not obstacle for _, obstacle, _ in rows),
        outdated=seen is not None and _has_changed(summaries[0].order, seen),
        outage=notices.outage(),
        back=back,
    )


def _has_changed(order: Any, generation: int) -> bool:
    totals = order.totals
    pending = order.totals_state is recalc.State.PENDING
    repriced = generation < (totals.generation if pending else totals.changed_generation)
    return repriced or history.edits_since(order.pk, generation).exists()


def apply(request: HttpRequest, step: Step, seen: Mapping[int, Seen | None]) -> int:
    """`seen` has each order's id and what was shown of it. Returns how many were done."""
    done = len(_run_each(request, step, seen))
    if done:
        messages.success(request, f"{step.done} {_count(done)}.")
    return done


def _run_each(request: HttpRequest, step: Step, seen: Mapping[int, Seen | None]) -> list[int]:
    give_up_at = monotonic() + TIME_LIMIT_S
    done = []
    refusals: dict[int, str] = {}
    for order_id, shown in seen.items():
        try:
            terms = shown.terms(with_total=step is not DELETE) if shown else {}
            step.run(order_id, actor=pages.actor(request), **terms)
            done.append(order_id)
        except OrderChangedError:
            refusals[order_id] = "The order or its total changed after you saw it. Look again."
            _price_if_no_worker_will(order_id)
        except (
            NotConfirmableError,
            OrderNotFoundError,
            recalc.FrozenError,
            recalc.BacklogFullError,
        ) as error:
            refusals[order_id] = fields.in_words(str(error))
        if monotonic() > give_up_at:
            break
    _report(request, step, refusals)
    if left := len(seen) - len(done) - len(refusals):
        messages.warning(request, f"Time ran out with {_count(left)} to go. Repeat the action.")
    return done


def _price_if_no_worker_will(order_id: int) -> None:
    """Or the next look would show the same old total."""
    if not totals_job.remote and not workers_running():
        with suppress(recalc.PermanentError, recalc.TransientError, Order.DoesNotExist):
            totals_job.refresh(order_id)


def _report(request: HttpRequest, step: Step, refusals: Mapping[int, str]) -> None:
    listed = list(refusals)[:REFUSALS_LISTED]
    orders = {order.pk: order for order in with_totals(listed)}
    for order_id in listed:
        name = orders.get(order_id, f"order {order_id}")
        link = format_html('<a href="{}">{}</a>', order_url(order_id), name)
        text = format_html("Could not {} {}. {}", step.name, link, refusals[order_id])
        messages.error(request, text)
    if more := len(refusals) - len(listed):
        messages.error(request, f"Could not {step.name} another {_count(more)}.")


def _count(orders: int) -> str:
    return f"{orders:,} order{pluralize(orders)}"

"""The changes to an order's totals that no edit explains, each with its cause.

Nothing is written for these. They are pieced together from the order's events, the audits'
findings and the rates' history, and so go back as far as events are kept.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils.html import format_html

from orders.admin import formats, history
from orders.models import Change, Event, EventType, Line, RateRevision, TaxRate
from orders.totals.job import totals_job
from recalc.monitor import repairing_audit, task_url

# A rate's transaction may have begun this long before the totals that it outdated were written.
_OVERLAP = timedelta(seconds=1)
_FROM_PRICING = EventType.PRICED, EventType.FAILED, EventType.EDITED
_REVISIONS_READ = 500
_UNKNOWN = "Cause: SQL or a script, a pricing setting, or a rate that came into force."


class Repricing(NamedTuple):
    """Two events, as rows."""

    before: Any
    after: Any


def _outcomes(order_id: int) -> Any:
    events = Event.objects.filter(order_id=order_id, type__in=_FROM_PRICING)
    columns = "type", "generation", "created_at", "total", "currency", "error", "task_id"
    return events.values_list(*columns, named=True)


def last_task_url(order_id: int) -> str:
    """Flower's page for the task that gave the order its present totals, or its failure."""
    latest = _outcomes(order_id).order_by("-pk").first()
    return task_url(latest.task_id) if latest else ""


def find(order_id: int) -> list[Repricing]:
    edits = sorted(history.edits_since(order_id, 0).values_list("generation", flat=True))
    return [
        Repricing(before, after)
        for before, after in pairwise(_outcomes(order_id).order_by("pk"))
        if after.type != EventType.EDITED
        and bisect_right(edits, before.generation) == bisect_right(edits, after.generation)
    ]


def tell(order_id: int, order: Any, repricing: Repricing) -> history.Entry:
    before, after = repricing
    sentences = [f"Total: {_total(before)} → {_total(after)}"]
    if after.type == EventType.FAILED:
        sentences.append(after.error)
    audit = repairing_audit(totals_job.name, order_id, range(before.generation, after.generation))
    if audit:
        url = reverse("admin:recalc_auditrun_change", args=[audit])
        causes = [format_html('Cause: <a href="{}">audit {}</a> found it wrong.', url, audit)]
    else:
        since, until = before.created_at, after.created_at
        causes = [*_rate_changes(order, since, until)] or [
            *_rate_changes(order, since - _OVERLAP, since)
        ]
        causes += _requests(order_id, repricing)
    sentences += causes or [_UNKNOWN]
    if url := task_url(after.task_id):
        sentences.append(format_html('<a href="{}">The task in Flower</a>', url))
    return history.Entry(
        after.created_at, "A worker", "repaired" if audit else "repriced", sentences
    )


def _total(event: Any) -> str:
    return "failed" if event.error else formats.result(event.total, event.currency)


def _requests(order_id: int, repricing: Repricing) -> Iterator[Any]:
    span = repricing.before.generation + 1, repricing.after.generation
    asked = Change.objects.filter(order_id=order_id, generation__range=span)
    for actor in asked.values_list("actor", flat=True).distinct():
        yield f"Cause: {actor} asked for a recalculation."


def _rate_changes(order: Any, *span: datetime) -> Iterator[Any]:
    if order is None:
        return
    lines = Line.objects.filter(order_id=order.pk, tax_rate=None)
    classes = {name.lower() for name in lines.values_list("tax_class", flat=True).distinct()}
    for revision in RateRevision.objects.filter(at__range=span).order_by("-pk")[:_REVISIONS_READ]:
        rates = [rate for rate in revision.versions if rate and _applies(rate, order, classes)]
        if rates:
            entry = history.of_revision(revision)
            yield format_html(
                'Cause: the {} <a href="{}">{}</a> was {}. {}',
                rates[-1]._meta.verbose_name,
                reverse(f"admin:orders_{revision.kind}_history", args=[revision.rate_id]),
                rates[-1],
                entry.action,
                "; ".join(entry.sentences),
            )


def _applies(rate: Any, order: Any, tax_classes: set[str]) -> bool:
    if rate.country not in ("", order.country):
        return False
    if not isinstance(rate, TaxRate):
        return bool(
            (rate.method.lower(), rate.currency) == (order.shipping_method.lower(), order.currency)
        )
    # Shipping may be in any class.
    taxes_shipping = (
        order.shipping_method or order.shipping_amount
    ) and order.shipping_tax_rate is None
    return rate.region in ("", order.region) and bool(
        rate.tax_class.lower() in tax_classes or taxes_shipping
    )

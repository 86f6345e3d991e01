"""The log of webhook deliveries."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any, cast
from uuid import UUID

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import pluralize
from django.utils.html import format_html
from django.utils.text import Truncator

from orders.admin.formats import NOTHING
from orders.admin.search import exactly, order_numbers
from orders.admin.summary import order_url
from orders.admin.webhooks import report_replay
from orders.events.webhooks import endpoints
from orders.models import Delivery, Endpoint, Order
from recalc.monitor import bounded_count


class NewestOnly(Paginator[Delivery]):
    """Counts only so far. Searching and filtering reach the rest."""

    @cached_property
    def count(self) -> int:
        return bounded_count(cast("QuerySet[Delivery]", self.object_list))


@admin.register(Delivery)
class DeliveryAdmin(admin.ModelAdmin[Delivery]):
    list_display = ("time", "endpoint", "type", "order", "kind", "delivered", "answer")
    fields = (*list_display[:-1], "event_id", "sequence", "duration_ms", "status", "body")
    paginator = NewestOnly
    list_filter = ("endpoint", "delivered", "replay")
    list_select_related = ("endpoint",)
    search_fields = ("order_id",)
    search_help_text = "An order's number or reference, or an event's id."
    ordering = ("-pk",)
    sortable_by = ()
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions = ("replay_selected",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        """A deleted endpoint's log stays out of sight until it is pruned."""
        known = list(Endpoint.objects.values_list("pk", flat=True))
        return super().get_queryset(request).filter(endpoint__in=known)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Delivery], search_term: str
    ) -> tuple[QuerySet[Delivery], bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        with suppress(ValueError):
            return queryset.filter(event_id=UUID(term)), False
        named = Order.objects.filter(exactly(term)).values_list("pk", flat=True)
        # By number too, since the log outlives a deleted order.
        return queryset.filter(order_id__in=[*named, *order_numbers(term)]), False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Delivery | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Delivery | None = None) -> bool:
        return False

    def has_replay_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("orders.change_endpoint")

    @admin.display(description="time (UTC)")
    def time(self, delivery: Delivery) -> str:
        return format_html('<span class="nowrap">{}</span>', f"{delivery.at:%Y-%m-%d %H:%M:%S}")

    def order(self, delivery: Delivery) -> str:
        if delivery.order_id is None:
            return NOTHING
        url = order_url(delivery.order_id)
        return format_html('<a href="{}">Order {}</a>', url, delivery.order_id)

    @admin.display(description="attempt")
    def kind(self, delivery: Delivery) -> str:
        return f"{delivery.attempt} (replay)" if delivery.replay else str(delivery.attempt)

    def answer(self, delivery: Delivery) -> str:
        return str(delivery.status or Truncator(delivery.response).chars(40))

    @admin.display(description="response")
    def body(self, delivery: Delivery) -> str:
        return format_html('<code style="white-space: pre-wrap">{}</code>', delivery.response)

    @admin.action(description="Replay the selected events", permissions=["replay"])
    def replay_selected(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        events = queryset.exclude(sequence=None).order_by().values_list("endpoint", "sequence")
        chosen = list(events.distinct()[: endpoints.MAX_REPLAY + 1])
        if len(chosen) > endpoints.MAX_REPLAY:
            advice = "For more, replay from a time on the endpoint's page."
            messages.error(request, f"Select up to {endpoints.MAX_REPLAY:,} events. {advice}")
            return
        sequences: dict[int, list[Any]] = defaultdict(list)
        for endpoint_id, sequence in chosen:
            sequences[endpoint_id].append(sequence)
        kept = 0
        for endpoint in Endpoint.objects.filter(pk__in=sequences):
            if count := endpoints.replay(endpoint, sequences[endpoint.pk]):
                report_replay(request, endpoint, f"{count:,} event{pluralize(count)}")
                kept += count
        if kept < len(chosen) or not chosen:
            messages.warning(request, "Tests, and events that were pruned, cannot be replayed.")

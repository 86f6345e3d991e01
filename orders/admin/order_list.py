"""The list of orders. Nothing here counts or sorts the table, so its size does not matter."""

from enum import Enum
from typing import Any, TypeVar

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator

from orders.admin.actions import MAX_SELECTION
from orders.admin.lookups import with_totals
from orders.admin.search import containing, exactly, parse_id
from orders.models import Order, Status
from orders.queries.find import first_ids, matching
from orders.totals.state import in_state
from recalc import State
from recalc.sql import one_of

# No index finds part of a text, so a search reads this many orders unless it is told to go on.
RECENT_ORDERS = 10_000
EVERYWHERE = "everywhere"
RETRYING = "Being retried"
_OLDER, _NEWER = "before", "after"

EnumT = TypeVar("EnumT", bound=Enum)


def _member(kind: type[EnumT], value: str | None) -> EnumT | None:
    return next((member for member in kind if member.value == value), None)


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status.value, status.label) for status in Status]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Order]) -> QuerySet[Order]:
        status = _member(Status, self.value())
        return queryset.filter(status=status) if status else queryset


class StateFilter(admin.SimpleListFilter):
    title = "totals"
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state.value, state.capitalize()) for state in State]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Order]) -> QuerySet[Order]:
        state = _member(State, self.value())
        return in_state(queryset, state) if state else queryset


class CauseFilter(admin.SimpleListFilter):
    """Shown only when a link from the dashboard has set it."""

    title = parameter_name = "cause"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        cause = self.value()
        return [(cause, Truncator(cause).chars(80))] if cause else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Order]) -> QuerySet[Order]:
        if self.value() == RETRYING:
            return queryset.filter(totals__attempts__gt=0)
        return queryset.filter(totals__error=str(self.value()).replace("\0", ""))


class OrderList(ChangeList):
    """Newest first, paged by id."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Order]:
        for name in _OLDER, _NEWER:  # so that a new search or filter starts at the top
            self.params.pop(name, None)
            self.filter_params.pop(name, None)
        orders: QuerySet[Order] = super().get_queryset(request, exclude_parameters)
        self.search_further_url = ""
        return (
            self._search(orders, text) if (text := self.query.replace("\0", "").strip()) else orders
        )

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {k: v for k, v in super().get_filters_params(params).items() if k != EVERYWHERE}

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        return ["-pk"]

    def get_results(self, request: HttpRequest) -> None:
        size, sets = self.list_per_page, self._sets(request)
        newest = first_ids(sets, MAX_SELECTION + 1, newest_first=True)
        if after := parse_id(request.GET.get(_NEWER, "")):
            page, has_older = first_ids(sets, size, pk__gt=after)[::-1], True
        else:
            before = parse_id(request.GET.get(_OLDER, ""))
            found = (
                first_ids(sets, size + 1, newest_first=True, pk__lt=before) if before else newest
            )
            page, has_older = found[:size], len(found) > size
        if not page:
            page, has_older = newest[:size], len(newest) > size

        self.result_list = with_totals(page)
        self.result_count = len(newest)
        self.is_counted = len(newest) <= MAX_SELECTION
        self.max_selection = MAX_SELECTION
        self.older_url = has_older and self.get_query_string({_OLDER: page[-1]})
        self.newer_url = page[:1] != newest[:1] and self.get_query_string({_NEWER: page[0]})
        self.newest_url = self.get_query_string()
        self.full_result_count = None
        self.show_admin_actions = bool(page)
        self.show_full_result_count = self.can_show_all = self.multi_page = False

    def _sets(self, request: HttpRequest) -> list[QuerySet[Any]]:
        if self.query.strip() or self.get_filters_params().keys() - {"status", "state"}:
            return [self.queryset]
        status, state = request.GET.get("status"), request.GET.get("state")
        return list(matching(_member(Status, status), _member(State, state)))

    def _search(self, orders: QuerySet[Order], text: str) -> QuerySet[Order]:
        partly = containing(text, "reference", "customer")
        ids = Order.objects.values_list("pk", flat=True)
        too_old = ids.order_by("-pk")[RECENT_ORDERS : RECENT_ORDERS + 1].first()
        if too_old is None or EVERYWHERE in self.params:
            return orders.filter(partly | exactly(text))
        self.search_further_url = self.get_query_string({EVERYWHERE: 1})
        self.recent_orders = f"{RECENT_ORDERS:,}"
        # Two queries, as one with an OR could use neither's index.
        found = {*ids.filter(exactly(text)), *ids.filter(partly, pk__gt=too_old)}
        return orders.filter(one_of("pk", found))

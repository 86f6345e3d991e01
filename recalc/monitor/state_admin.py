"""Shows the state of a model's derived values in its own `ModelAdmin`."""

import json
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.utils import display_for_field
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import conditional_escape, format_html

from recalc.engine.registry import RegisteredJob, jobs
from recalc.engine.state import in_state, state_expression
from recalc.states import State
from recalc.watching.paths import table_model

MAX_BADGES = 500

if TYPE_CHECKING:
    _Base = admin.ModelAdmin[Any]
else:
    _Base = object


def _jobs_of(model: type[Model]) -> list[RegisteredJob]:
    return [job for job in jobs.values() if issubclass(model, table_model(job.source))]


def _worst(row: Any) -> State:
    states = {getattr(row, f"_state_{job.name}") for job in _jobs_of(type(row))}
    return next((each for each in (State.FAILED, State.PENDING) if each in states), State.CURRENT)


class StateFilter(admin.SimpleListFilter):
    title = "recalculation"
    parameter_name = "recalc_state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state.value, state.capitalize()) for state in State]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() not in list(State):
            return queryset
        state = State(self.value() or "")
        matches = [in_state(job, state) for job in _jobs_of(queryset.model)]
        return queryset.filter(Q(*matches, _connector=Q.AND if state is State.CURRENT else Q.OR))


class StateMixin(_Base):
    """Put it before `ModelAdmin`. It adds a filter, and a live badge as a column and a field."""

    class Media:
        css = {"all": ["recalc/state.css"]}
        js = ["recalc/state.js"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # In the query that reads the values, so that the two belong together.
        states = {f"_state_{job.name}": state_expression(job) for job in _jobs_of(self.model)}
        rows: QuerySet[Any] = super().get_queryset(request).annotate(**states)
        return rows

    def get_list_display(self, request: HttpRequest) -> Any:
        return list(dict.fromkeys([*super().get_list_display(request), "recalc_state"]))

    def get_list_filter(self, request: HttpRequest) -> Any:
        return [*super().get_list_filter(request), StateFilter]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = [*super().get_readonly_fields(request, obj)]
        columns = [name for job in _jobs_of(self.model) for name in job.columns]
        return list(dict.fromkeys([*fields, *columns, "recalc_state"]))

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self._states)
        return [path("recalc-state/", view, name=self._url_name), *super().get_urls()]

    @admin.display(description="recalculation")
    def recalc_state(self, row: Any) -> str:
        if row._state.adding:
            return self.get_empty_value_display()
        return format_html(
            '<span class="recalc-state" data-state="{0}" data-key="{1}" data-url="{2}" '
            'data-values="{3}" role="status">{4}</span>',
            _worst(row),
            str(row.pk),
            reverse(f"admin:{self._url_name}", current_app=self.admin_site.name),
            json.dumps(self._values(row)),
            _worst(row).capitalize(),
        )

    @property
    def _url_name(self) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_recalc_state"

    def _values(self, row: Any) -> dict[str, str]:
        """Each result field, as the admin shows it."""
        names = (name for job in _jobs_of(self.model) for name in job.columns)
        fields: list[Any] = list(map(self.opts.get_field, names))
        empty = self.get_empty_value_display()
        return {
            field.name: conditional_escape(
                display_for_field(getattr(row, field.name), field, empty)
            )
            for field in fields
        }

    def _states(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            rows = list(
                self.get_queryset(request).filter(pk__in=request.GET.getlist("key")[:MAX_BADGES])
            )
        except (ValueError, ValidationError):
            return HttpResponseBadRequest("That is no key.")
        return JsonResponse(
            {
                str(row.pk): {"state": _worst(row), "values": self._values(row)}
                for row in rows
                if self.has_view_permission(request, row)
            }
        )

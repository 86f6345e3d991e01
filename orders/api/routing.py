"""A router that refuses the input that ninja would ignore: unknown parameters, and stray bodies."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, get_type_hints

import ninja
from django.http import HttpRequest, HttpResponse
from ninja.params import models as sources

from orders import limits
from orders.api.auth import View
from orders.api.parsing import ExactParser
from orders.api.problems import invalid


class Router(ninja.Router):
    def add_api_operation(
        self, path: str, methods: list[str], view_func: Callable[..., Any], **options: Any
    ) -> None:
        super().add_api_operation(path, methods, _refusing_unknown(view_func), **options)


def _refusing_unknown(view: View) -> View:
    given = {
        type(source): hint.__origin__
        for hint in get_type_hints(view, include_extras=True).values()
        for source in getattr(hint, "__metadata__", ())
    }
    parameters = list(given[sources.Query].model_fields) if sources.Query in given else []
    takes_body = sources.Body in given

    @wraps(view)
    def strict(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if request.META.get("QUERY_STRING"):
            _check_query(request, parameters)
        if not takes_body and request.body.strip():
            _check_body_is_empty(request, parameters)
        return view(request, **arguments)

    return strict


def _check_query(request: HttpRequest, known: Collection[str]) -> None:
    unknown = f"Is not a known parameter. This request takes {', '.join(known) or 'none'}."
    faults = [
        (name, "Is given more than once." if name in known else unknown)
        for name, values in request.GET.lists()
        if name not in known or len(values) > 1
    ]
    if faults:
        raise invalid(faults[: limits.MAX_ERRORS])


def _check_body_is_empty(request: HttpRequest, parameters: Collection[str]) -> None:
    """Some clients cannot send a POST without a body, so `{}` and `null` count as none."""
    body = ExactParser().parse_body(request)
    if body not in (None, {}):
        names = list(body)[: limits.MAX_ERRORS] if isinstance(body, dict) else ["body"]
        misplaced = "Belongs in the query string: this request takes no body."
        raise invalid(
            [(n, misplaced if n in parameters else "This request takes no body.") for n in names]
        )

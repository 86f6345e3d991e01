"""What the order admin's own pages have in common."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from orders.models import Order


def may(request: HttpRequest, verb: str) -> bool:
    """Lines have no permissions of their own here: the order's cover them."""
    verbs = ("view", "change") if verb == "view" else (verb,)
    return any(request.user.has_perm(f"orders.{each}_order") for each in verbs)


def require(request: HttpRequest, verb: str) -> None:
    if not may(request, verb):
        raise PermissionDenied(f"orders.{verb}_order")


def actor(request: HttpRequest) -> str:
    return request.user.get_username()


def render(request: HttpRequest, name: str, **context: Any) -> HttpResponse:
    context = {**admin.site.each_context(request), "opts": Order._meta, **context}
    return TemplateResponse(request, f"admin/orders/order/{name}.html", context)


def not_found(request: HttpRequest) -> HttpResponse:
    messages.warning(request, "There is no such order. It may have been deleted.")
    return redirect("admin:orders_order_changelist")

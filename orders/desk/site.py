from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path

from orders.desk import notices, permissions
from orders.desk.submissions import once


class OrderDesk(admin.AdminSite):
    site_header = site_title = "Order desk"
    index_title = "Home"
    site_url = None  # the admin is the whole site

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [path("session/", self.admin_view(_session), name="session"), *super().get_urls()]

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            try:
                return once(request, lambda: view(request, *args, **kwargs))
            except PermissionDenied as error:
                context = self.each_context(request) | permissions.explain(request, error)
                return TemplateResponse(request, "admin/refused.html", context, status=403)

        return super().admin_view(guarded, cacheable)

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        return super().index(request, {"outage": notices.outage(), **(extra_context or {})})


def _session(request: HttpRequest) -> HttpResponse:
    """A page asks before it sends a form. Anyone who is logged out gets a redirect instead."""
    return HttpResponse(get_token(request), content_type="text/plain")

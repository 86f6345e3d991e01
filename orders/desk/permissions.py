"""Which permissions do something, and which one a refused visitor lacks."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Permission
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme

from orders.models import Event

# The permission behind each of the admin's own pages, by the end of its URL's name.
_VERBS = {"changelist": "view", "history": "view", "add": "add", "delete": "delete"}


def useful() -> QuerySet[Permission]:
    """Django makes four for every model, even for one that no page or endpoint asks about."""
    wanted = Q()
    models: list[Any] = [*admin.site._registry, Event]
    for model in models:
        options = model._meta
        names = [f"{verb}_{options.model_name}" for verb in options.default_permissions]
        names += [name for name, _ in options.permissions]
        wanted |= Q(content_type__app_label=options.app_label, codename__in=names)
    return Permission.objects.filter(wanted)


def held_by(user: Any) -> QuerySet[Permission]:
    """Unlike Django's own answer, this holds for an inactive user, who may be made active."""
    if user.is_superuser:
        return useful()
    return useful().filter(pk__in=Permission.objects.filter(Q(user=user) | Q(group__user=user)))


def explain(request: HttpRequest, error: PermissionDenied) -> dict[str, Any]:
    """A page of ours raises the permission's name. Django's pages raise nothing."""
    codenames = [name.rpartition(".")[2] for name in error.args] or _implied_by(request)
    lacked = useful().exclude(pk__in=held_by(request.user))
    back = request.headers.get("Referer", "")
    leads_back = url_has_allowed_host_and_scheme(back, {request.get_host()})
    return {
        "title": "Not allowed",
        "missing": lacked.filter(codename__in=codenames).first(),
        "back": back if leads_back and back != request.build_absolute_uri() else "",
    }


def _implied_by(request: HttpRequest) -> list[str]:
    page = str(request.resolver_match and request.resolver_match.url_name)
    model, _, action = page.partition("_")[2].partition("_")
    if action == "change" and request.method == "GET":
        return [f"view_{model}"]
    names = [f"{_VERBS.get(action, 'change')}_{model}"]
    return [*names, "change_user"] if names == ["add_user"] else names

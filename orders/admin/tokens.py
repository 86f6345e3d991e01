"""Creating and revoking API tokens."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import pluralize
from django.template.response import TemplateResponse
from django.urls import reverse

from orders.admin.conflicts import ConflictAdmin
from orders.desk.permissions import held_by
from orders.models import Token

# What the API lets a token act on.
_SUBJECTS = {
    "order": "orders",
    "taxrate": "tax rates",
    "shippingrate": "shipping rates",
    "event": "events",
}


@admin.register(Token)
class TokenAdmin(ConflictAdmin):
    list_display = ("name", "hint", "user", "access", "created_at")
    list_select_related = ("user",)
    search_fields = ("name", "hint", "user__username")
    actions = ("revoke",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        tokens = super().get_queryset(request)
        return tokens if request.user.is_superuser else tokens.filter(user=request.user.pk)

    @admin.display(description="access")
    def access(self, token: Token) -> str:
        if token.revoked_at:
            return "Revoked"
        if not token.user.is_active:
            return "None: the user is inactive"
        held = set(held_by(token.user).values_list("codename", flat=True))
        verbs = ["view"] if token.read_only else ["view", "add", "change", "delete"]
        rights = [
            f"{', '.join(allowed).capitalize()} {subject}"
            for model, subject in _SUBJECTS.items()
            if (allowed := [verb for verb in verbs if f"{verb}_{model}" in held])
        ]
        return ". ".join(rights) or "None: the user has no permission that the API asks for"

    def get_readonly_fields(self, request: HttpRequest, obj: Token | None = None) -> Any:
        """Whoever holds a token must not be able to widen it."""
        return ("user", "access", "hint", "created_at", "revoked_at") if obj else ()

    def get_exclude(self, request: HttpRequest, obj: Token | None = None) -> Any:
        return ("read_only",) if obj else ()

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        """A token for someone else would lend their permissions, so only a superuser makes one."""
        users = User.objects.filter(is_active=True).order_by("username")
        if not request.user.is_superuser:
            users = users.filter(username=request.user.get_username())
        return super().formfield_for_foreignkey(
            db_field, request, queryset=users, initial=request.user.pk, **options
        )

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=["name"])  # never undoes a revocation made meanwhile
        else:
            obj.issue()

    def response_add(self, request: HttpRequest, obj: Token, *_: Any, **__: Any) -> HttpResponse:
        """A page, not a message: that would put the secret in a cookie or the session table."""
        context = {"title": f"API token “{obj}” created", "opts": self.opts, "secret": obj.secret}
        response = TemplateResponse(
            request,
            "admin/orders/token/issued.html",
            self.admin_site.each_context(request) | context | {"access": self.access(obj)},
        )
        response["Content-Location"] = reverse("admin:orders_token_change", args=[obj.pk])
        return response

    def response_change(self, request: HttpRequest, obj: Token) -> HttpResponse:
        if "_revoke" not in request.POST:
            return super().response_change(request, obj)
        self.revoke(request, Token.objects.filter(pk=obj.pk))
        return HttpResponseRedirect(request.path)

    @admin.action(description="Revoke selected API tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, queryset: QuerySet[Token]) -> None:
        tokens = list(queryset.filter(revoked_at=None))
        queryset.filter(revoked_at=None).update(revoked_at=Now())
        for token in tokens:
            self.log_change(request, token, "Revoked.")
        self.message_user(request, f"Revoked {len(tokens)} token{pluralize(len(tokens))}.")

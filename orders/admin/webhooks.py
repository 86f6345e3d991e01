"""Webhook endpoints, with a test button and replay."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from orders.admin.conflicts import ConflictAdmin, ConflictForm
from orders.events import numbering
from orders.events.webhooks import endpoints
from orders.models import Endpoint, EventType
from orders.models.webhooks import OLD_SECRET_HOURS, new_secret
from recalc.clock import now_ms
from recalc.monitor import duration


class EndpointForm(ConflictForm):
    event_types = forms.MultipleChoiceField(
        choices=[(kind, kind) for kind in EventType.values],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none to get every type.",
    )

    class Meta:
        model = Endpoint
        fields = ("name", "url", "secret", "event_types", "enabled")
        widgets = {name: forms.TextInput({"size": 70}) for name in ("url", "secret")}
        help_texts = {
            "secret": "Give this to the receiver, which checks each signature with it. "
            f"A secret that you replace signs too, for {OLD_SECRET_HOURS} more hours.",
            "enabled": "Events wait while this is off, until they are pruned.",
        }


class ReplayForm(forms.Form):
    since = forms.DateTimeField()


@admin.register(Endpoint)
class EndpointAdmin(ConflictAdmin):
    form = EndpointForm
    list_display = ("name", "health", "types", "backlog", "dropped", "log")
    readonly_fields = ("health", "backlog", "dropped", "log")
    ordering = ("name",)

    def get_fieldsets(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        fields: tuple[str, ...] = EndpointForm.Meta.fields
        if obj is None:
            return [(None, {"fields": fields})]
        if not self.has_change_permission(request, obj):
            # The secret, and often the URL, would let their reader forge events.
            fields = ("name", "types", "enabled")
        return [(None, {"fields": fields}), ("Deliveries", {"fields": self.readonly_fields})]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        numbering.number_all()  # ahead of the form's transaction, which this would make long
        return super().add_view(request, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Endpoint, form: Any, change: bool) -> None:
        if change and "secret" in form.changed_data:
            endpoints.rotate_secret(obj, obj.secret)
        # The other fields are the workers', and may have moved since they were read.
        obj.save(update_fields=form.changed_data if change else None)
        if change and obj.enabled and {"url", "secret", "enabled"} & set(form.changed_data):
            endpoints.resume(obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Give each backlog's size, where the admin would load and list every retry."""
        listed = [f"{endpoint} ({self.backlog(endpoint)})" for endpoint in objs]
        return listed, {self.opts.verbose_name_plural: len(listed)}, set(), []

    @admin.display(description="state")
    def health(self, endpoint: Endpoint) -> str:
        words = f"{endpoint.state.capitalize()}. {endpoint.error}".strip().removesuffix(".")
        if at_ms := endpoints.next_attempt_ms(endpoint):
            at = datetime.fromtimestamp(at_ms / 1000, UTC)
            wait = duration((at_ms - now_ms()) / 1000)
            lead = "Paused until the next" if at_ms == endpoint.not_before_ms else "Next"
            words += f". {lead} attempt, at {at:%H:%M:%S} UTC, in {wait}"
        return words

    @admin.display(description="event types")
    def types(self, endpoint: Endpoint) -> str:
        return ", ".join(endpoint.event_types) or "All"

    def backlog(self, endpoint: Endpoint) -> str:
        return str(endpoints.backlog(endpoint))

    def log(self, endpoint: Endpoint) -> str:
        url = reverse(
            "admin:orders_delivery_changelist", query={"endpoint__id__exact": endpoint.pk}
        )
        return format_html('<a href="{}">Delivery log</a>', url)

    def get_urls(self) -> list[URLPattern]:
        buttons = {
            "test": self._test,
            "retry": self._retry,
            "replay": self._replay,
            "rotate": self._rotate,
        }
        own = [
            path(f"<int:pk>/{name}/", self._button(act), name=f"orders_endpoint_{name}")
            for name, act in buttons.items()
        ]
        return own + super().get_urls()

    def _button(self, act: Callable[[HttpRequest, Endpoint], None]) -> Callable[..., HttpResponse]:
        def view(request: HttpRequest, pk: int) -> HttpResponse:
            if not self.has_change_permission(request):
                raise PermissionDenied("orders.change_endpoint")
            act(request, get_object_or_404(Endpoint, pk=pk))
            return redirect("admin:orders_endpoint_change", pk)

        return self.admin_site.admin_view(require_POST(view))

    def _test(self, request: HttpRequest, endpoint: Endpoint) -> None:
        outcome = endpoints.send_test(endpoint)
        if outcome.delivered:
            messages.success(request, f"The test was delivered in {outcome.duration_ms} ms.")
        else:
            messages.error(request, f"The test failed. {outcome.summary}")

    def _rotate(self, request: HttpRequest, endpoint: Endpoint) -> None:
        endpoints.rotate_secret(endpoint, new_secret())
        self.log_change(request, endpoint, "Rotated the secret.")
        advice = f"Give it to the receiver within {OLD_SECRET_HOURS} hours"
        messages.success(request, f"There is a new secret. {advice}, while the old one signs too.")

    def _retry(self, request: HttpRequest, endpoint: Endpoint) -> None:
        if endpoint.enabled:
            endpoints.resume(endpoint)
            messages.info(request, "The backlog will be tried now. Reload to see the result.")
        else:
            messages.error(request, "This endpoint is disabled. Enable it to send its backlog.")

    def _replay(self, request: HttpRequest, endpoint: Endpoint) -> None:
        form = ReplayForm(request.POST)
        if not form.is_valid():
            messages.error(request, "Enter the date and time from which to replay.")
            return
        since = f"since {form.cleaned_data['since']:%Y-%m-%d %H:%M %Z}"
        if endpoints.replay_since(endpoint, form.cleaned_data["since"]):
            self.log_change(request, endpoint, f"Replayed the events {since}.")
            report_replay(request, endpoint, f"The events {since}")
        else:
            messages.warning(request, f"There are no events {since} that this endpoint takes.")


def report_replay(request: HttpRequest, endpoint: Endpoint, events: str) -> None:
    if endpoint.enabled:
        messages.success(request, f"{events} will be sent again to {endpoint}.")
    else:
        messages.warning(request, f"Nothing is sent: {endpoint} is disabled. {events} will wait.")

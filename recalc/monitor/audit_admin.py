"""Starts audits, and shows them with their findings.

The source's `ModelAdmin` may read its rows in `recalc_rows(keys)`, and put a result into words in
`recalc_describe(row, name, value)`.
"""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from recalc.audit import runs
from recalc.engine.registry import jobs
from recalc.models.audit import AuditFinding, AuditRun
from recalc.monitor.health import workers_running
from recalc.monitor.links import row_url, source_admin
from recalc.monitor.words import command_line, duration

START_PERMISSION = "recalc.start_audit"


class AuditRunAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = (
        *("__str__", "started_at", "started_by", "progress"),
        *("checked", "drifted", "repaired", "unchecked"),
    )
    list_filter = ("job", "nightly")
    ordering = ("-pk",)
    fieldsets = (
        (None, {"fields": ("started_at", "started_by", "progress", "steps")}),
        ("Rows", {"fields": ("checked", "drifted", "repaired", "skipped", "unchecked")}),
        (None, {"fields": ("undeclared",)}),
    )

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def started_by(self, run: AuditRun) -> str:
        if run.nightly:
            return "Nightly schedule"
        return (run.user or "Command") + (", with repair" if run.repair else "")

    def progress(self, run: AuditRun) -> str:
        return f"Finished in {duration(run.seconds)}" if run.finished_at else run.progress

    @admin.display(description="Time over all processes")
    def steps(self, run: AuditRun) -> str:
        return ", ".join(f"{step} {duration(spent)}" for step, spent in run.step_seconds.items())

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.start))
        return [path("start/", view, name="recalc_auditrun_start"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        startable = list(jobs) if request.user.has_perm(START_PERMISSION) else []
        return super().changelist_view(request, {"title": "Audit runs", "jobs": startable})

    def start(self, request: HttpRequest) -> HttpResponse:
        if not request.user.has_perm(START_PERMISSION):
            raise PermissionDenied(START_PERMISSION)
        job = jobs.get(request.POST.get("job", ""))
        if job is None:
            raise Http404("There is no such job.")
        if job.remote:
            command = command_line("recalc audit --remote")
            messages.error(request, f"Not started, as each row may cost a paid call. Run {command}")
            return redirect(f"{self.admin_site.name}:recalc_auditrun_changelist")
        user = request.user.get_username()
        run, made = runs.start(job, repair="repair" in request.POST, user=user)
        if not made:
            messages.warning(request, "This audit was under way already, so no other was started.")
        elif workers_running():
            messages.success(request, "The audit has started.")
        else:
            messages.warning(request, "The audit will start once a worker is running.")
        return redirect(f"{self.admin_site.name}:recalc_auditrun_change", run.pk)

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        run = context["original"]
        findings = list(run.findings.order_by("pk"))
        pages = source_admin(self.admin_site, run.job)
        # Names and amounts are for those who may see the rows themselves.
        shown = pages and pages.has_view_permission(request)
        rows = self._rows(pages, [each.key for each in findings]) if shown else {}
        context["title"], context["subtitle"] = str(run), None
        context["findings"] = [
            {
                "name": str(rows.get(each.key, each.key)),
                "url": row_url(self.admin_site, run.job, each.key),
                "kind": each.get_kind_display(),
                "details": _details(each, pages, rows.get(each.key)),
            }
            for each in findings
        ]
        return super().render_change_form(request, context, *args, **kwargs)

    def _rows(self, pages: Any, keys: list[str]) -> dict[str, Any]:
        read = getattr(pages, "recalc_rows", None)
        found = read(keys) if read else pages.model._default_manager.filter(pk__in=keys)
        return {str(row.pk): row for row in found}


def _details(finding: AuditFinding, pages: Any, row: Any) -> list[str]:
    describe = getattr(pages, "recalc_describe", None)
    if not (describe and row and finding.values):
        return finding.detail.splitlines()
    return [
        f"{name.replace('_', ' ').capitalize()}: stored {describe(row, name, stored)}, "
        f"should be {describe(row, name, computed)}"
        for name, (stored, computed) in finding.values.items()
    ]

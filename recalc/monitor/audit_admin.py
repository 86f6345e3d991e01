"""Audits and their findings, read-only."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.http import HttpRequest
from django.template.defaultfilters import linebreaksbr
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html, format_html_join

from recalc.engine.registry import jobs
from recalc.models.audit import AuditFinding, AuditRun
from recalc.monitor.words import duration

FINDING_ROW = '<tr><td>{}</td><td class="nowrap">{}</td><td>{}</td></tr>'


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
        (None, {"fields": ("drift", "undeclared")}),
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
        return "Command, with --repair" if run.repair else "Command"

    def progress(self, run: AuditRun) -> str:
        return f"Finished in {duration(run.seconds)}" if run.finished_at else run.progress

    @admin.display(description="Time over all processes")
    def steps(self, run: AuditRun) -> str:
        return ", ".join(f"{step} {duration(spent)}" for step, spent in run.step_seconds.items())

    @admin.display(description="Findings")
    def drift(self, run: AuditRun) -> str:
        findings = list(run.findings.order_by("pk"))
        if not findings:
            return "None"
        cells = (
            (self._link(run, one), one.get_kind_display(), linebreaksbr(one.detail))
            for one in findings
        )
        return format_html(
            "{}<table><thead><tr><th>Row</th><th>Finding</th><th>Detail</th></tr></thead>{}</table>",
            f"The first {len(findings):,} of {run.drifted:,}." * (run.drifted > len(findings)),
            format_html_join("", FINDING_ROW, cells),
        )

    def _link(self, run: AuditRun, finding: AuditFinding) -> str:
        try:
            source = jobs[run.job].rows.source._meta
            page = f"{self.admin_site.name}:{source.app_label}_{source.model_name}_change"
            url = reverse(page, args=[quote(finding.key)])
        except (KeyError, NoReverseMatch):
            return finding.key
        return format_html('<a href="{}">{}</a>', url, finding.key)

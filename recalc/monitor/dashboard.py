"""The live page in the admin. The server draws it, and a small script asks for it again."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import quote
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import NoReverseMatch, URLPattern, path, reverse
from django.views.decorators.http import require_POST

from recalc.engine.flush import retry
from recalc.engine.registry import jobs
from recalc.models.dashboard import Dashboard
from recalc.monitor.charts import charts
from recalc.monitor.diagnosis import troubles
from recalc.monitor.findings import COUNT_LIMIT
from recalc.monitor.overview import JobOverview, look
from recalc.monitor.words import duration, rows
from recalc.policy import Policy
from recalc.report import STEPS
from recalc.schedule.rings import read_rings, sample

BATCHES_SHOWN = 8
RETRY_PERMISSION = "recalc.retry_parked"


class DashboardAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        guard = self.admin_site.admin_view
        return [
            path("", guard(self.show), name="recalc_dashboard_changelist"),
            path("retry/", guard(require_POST(self.retry)), name="recalc_dashboard_retry"),
        ]

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    def show(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        overview = look()
        context = {
            "overview": overview,
            # Every second piece is a command.
            "troubles": [(found, found.next_step.split("`")) for found in troubles(overview)],
            "jobs": [self._describe(job) for job in overview.jobs],
            "may_retry": request.user.has_perm(RETRY_PERMISSION),
            "flower_url": Policy.configured().flower_url,
        }
        if "panels" in request.GET:
            return render(request, "recalc/panels.html", context)
        context |= self.admin_site.each_context(request)
        context |= {"title": "Recalculation dashboard", "opts": Dashboard._meta}
        return render(request, "recalc/dashboard.html", context)

    def retry(self, request: HttpRequest) -> HttpResponse:
        if not request.user.has_perm(RETRY_PERMISSION):
            raise PermissionDenied
        job = jobs.get(request.POST.get("job", ""))
        if job is None:
            raise Http404("There is no such job.")
        # A request must end soon, however many have failed.
        retried = retry(job, limit=COUNT_LIMIT)
        rest = " For the rest, run `recalc retry`." if retried >= COUNT_LIMIT else ""
        messages.success(request, f"Failed rows sent for a retry: {retried:,}.{rest}")
        return HttpResponseRedirect(self._url("recalc_dashboard_changelist"))

    def _describe(self, job: JobOverview) -> dict[str, Any]:
        described: dict[str, Any] = {"name": job.name, "tiles": _tiles(job)}
        if job.stored:
            source = jobs[job.name].rows.source._meta
            page = f"{source.app_label}_{source.model_name}_change"
            described["parked"] = [
                (cause, rows(cause.count), self._url(page, quote(cause.example)))
                for cause in job.stored.parked_causes
            ]
        # The workers sample too, but the charts matter most when there are none.
        sample(job.name)
        if rings := read_rings(job.name, BATCHES_SHOWN):
            described["charts"] = charts(rings.points, rings.now_ms)
            described["batches"] = [
                batch
                | {"ago": duration(max(0, rings.now_ms - batch["at_ms"]) / 1000)}
                | {"failed": batch.get("parked", 0) + batch.get("retried", 0)}
                | {"ms": sum(batch[f"{step}_ms"] for step in STEPS)}
                for batch in rings.batches
            ]
        return described

    def _url(self, name: str, *args: str) -> str:
        try:
            return reverse(f"admin:{name}", args=args, current_app=self.admin_site.name)
        except NoReverseMatch:
            return ""


def _tiles(job: JobOverview) -> list[tuple[str, str, str]]:
    """Label, figure and note."""
    tiles = []
    if schedule := job.schedule:
        counts = schedule.counters
        touches, coalesced = counts["touches"], counts["coalesced"]
        saved = f"{100 * coalesced // touches}%" if touches else "–"
        tiles += [
            ("Work saved", saved, f"{coalesced:,} of {touches:,} edits needed no run of their own"),
            ("Recalculated", f"{counts['computed']:,}", f"in {counts['batches']:,} batches"),
        ]
    if stored := job.stored:
        for label, lane in ("Live edits waiting", stored.live), ("Bulk work waiting", stored.bulk):
            note = f"the oldest for {duration(lane.oldest_s)}" if lane.stale else "all settled"
            tiles.append((label, rows(lane.stale), note))
        tiles.append(("Failed", rows(stored.parked), "until an edit or a retry"))
    return tiles

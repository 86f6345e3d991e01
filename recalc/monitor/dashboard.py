"""The live page in the admin. The server draws it, and a small script asks for it again."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from recalc.engine.flush import retry
from recalc.engine.registry import jobs
from recalc.models.dashboard import Dashboard
from recalc.monitor.charts import charts
from recalc.monitor.diagnosis import troubles
from recalc.monitor.findings import COUNT_LIMIT, Rows, Trouble
from recalc.monitor.links import link_to, row_url, url_of
from recalc.monitor.overview import JobOverview, look
from recalc.monitor.retrying import report_retry
from recalc.monitor.words import command_line, duration, rows
from recalc.policy import Policy
from recalc.schedule.rings import read_rings, sample
from recalc.states import STEPS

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
            "troubles": [self._tell(found) for found in troubles(overview)],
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
            raise PermissionDenied(RETRY_PERMISSION)
        job = jobs.get(request.POST.get("job", ""))
        if job is None:
            raise Http404("There is no such job.")
        # A request must end soon, however many have failed.
        failed = job.model.objects.failed().order_by("pk")
        keys = list(failed.values_list("pk", flat=True)[:COUNT_LIMIT])
        retry(job, limit=COUNT_LIMIT)
        report_retry(request, job.name, keys)
        if not keys:
            messages.warning(request, "Nothing has failed, so nothing was retried.")
        elif len(keys) == COUNT_LIMIT:
            messages.warning(request, f"For the rest, run {command_line('recalc retry')}")
        return redirect(f"{self.admin_site.name}:recalc_dashboard_changelist")

    def _tell(self, trouble: Trouble) -> tuple[Trouble, list[str], list[tuple[str, str]]]:
        """With its next step in pieces, of which every second is a command, and its links."""
        pieces = trouble.next_step.split("`")
        pieces[1::2] = map(command_line, pieces[1::2])
        site = self.admin_site
        links = [link_to(site, each) if isinstance(each, Rows) else each for each in trouble.links]
        return (
            trouble,
            pieces,
            [(link.text, url) for link in links if link and (url := url_of(site, link))],
        )

    def _describe(self, job: JobOverview) -> dict[str, Any]:
        described: dict[str, Any] = {"name": job.name, "tiles": _tiles(job)}
        if job.stored:
            site = self.admin_site
            described["parked"] = [
                (
                    cause,
                    rows(cause.count),
                    url_of(site, link_to(site, Rows(job.name, "failed", cause.message))),
                    row_url(site, job.name, cause.example),
                )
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

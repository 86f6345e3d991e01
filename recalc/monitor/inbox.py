"""The inbox and the triggers that fill it, for the status and the metrics."""

from collections.abc import Iterator

from django.db.models import Count, Min, Q

from recalc.clock import now_ms
from recalc.engine.install import out_of_date
from recalc.engine.registry import jobs
from recalc.engine.state import far_watches
from recalc.monitor.findings import (
    COUNT_LIMIT,
    JOB_LABEL,
    STUCK_S,
    Fact,
    Finding,
    Gauge,
    Rows,
    Trouble,
    watch,
)
from recalc.monitor.words import duration, rows
from recalc.states import Stage
from recalc.watching.inbox import rows_of


@watch
def inbox() -> Iterator[Finding]:
    unwatched = out_of_date()
    if unwatched:
        cause = f"The triggers of {', '.join(unwatched)} are missing or out of date."
        yield Trouble(f"{cause} Changes may go unnoticed.", "Run `migrate`.", failing=True)
    for name, job in jobs.items():
        waiting = rows_of("Change").filter(watch__in=[name, *far_watches(job)])[:COUNT_LIMIT]
        # A change that reaches many rows is bulk work, and may rightly take long.
        found = waiting.aggregate(count=Count("pk"), since=Min("at_ms", filter=Q(stage=Stage.NEW)))
        oldest_s = max(0, now_ms() - (found["since"] or now_ms())) / 1000
        labels = {JOB_LABEL: name}
        yield Gauge(
            "recalc_triggers_installed",
            "Whether they are up to date.",
            name not in unwatched,
            labels,
        )
        yield Gauge(
            "recalc_inbox_changes",
            f"Changes not yet drained, up to {COUNT_LIMIT}.",
            found["count"],
            labels,
        )
        yield Gauge("recalc_inbox_oldest_seconds", "The longest wait.", oldest_s, labels)
        if found["count"]:
            yield Fact(
                f"Inbox of {name}", f"{rows(found['count'])} changes yet to reach their rows"
            )
        if oldest_s > STUCK_S:
            yield Trouble(
                f"A change has waited {duration(oldest_s)} in the inbox of {name}.",
                "Start a worker. If one is running, a long transaction holds the row's lock.",
                failing=True,
                links=[Rows(name, "pending")],
            )

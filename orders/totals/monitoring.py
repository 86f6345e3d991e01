"""What pricing adds to the status and the metrics."""

from collections.abc import Iterator

from orders.totals import providers
from orders.totals.job import totals_job
from recalc.monitor import Fact, Finding, Gauge, bounded_count, watch


@watch
def rate_changes() -> Iterator[Finding]:
    waiting = bounded_count(totals_job.lookup_changes())
    yield Gauge("orders_rate_changes_pending", "Rate changes still being applied.", waiting)
    if waiting:
        yield Fact("Rate changes", f"{waiting:,} still being applied to open orders")


@watch
def tax_service() -> Iterator[Finding]:
    if gate := providers.tax_gate():
        yield from gate.findings()

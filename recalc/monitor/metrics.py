"""An overview as Prometheus metrics. They come from Redis and the database, so every process
gives the same. Those whose source is down are left out, since a zero would read as a reset.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from recalc.engine.report import HISTOGRAMS
from recalc.monitor import findings
from recalc.monitor.counters import JOB_COUNTERS
from recalc.monitor.findings import JOB_LABEL, Gauge
from recalc.monitor.overview import JobOverview, Overview
from recalc.states import STEPS

CountersByJob = Mapping[str, Mapping[str, int]]


class _Collected(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self.families = list(families)

    def collect(self) -> list[Metric]:
        return self.families


def render(overview: Overview) -> bytes:
    counted = {job.name: job.schedule.counters for job in overview.jobs if job.schedule}
    families = [*_gauge_families(_gauges(overview))]
    if overview.fleet:
        families += _app_counters(overview.fleet.app_counters)
    if counted:
        families += *_job_counters(counted), *_histograms(counted)
    return _text(families)


def render_database_down() -> bytes:
    """For a scrape whose credentials cannot be checked. `/readyz` tells anyone as much."""
    return _text(_gauge_families([_database_up(up=False)]))


def _text(families: Iterable[Metric]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collected(families))
    return generate_latest(registry)


def _database_up(*, up: bool) -> Gauge:
    return Gauge("recalc_database_up", "Whether the database answers.", up)


def _gauges(overview: Overview) -> Iterator[Gauge]:
    fleet = overview.fleet
    yield _database_up(up=not overview.database_error)
    yield Gauge("recalc_redis_up", "Whether Redis answers and takes writes.", fleet is not None)
    if fleet:
        yield Gauge("recalc_workers", "Workers with a heartbeat.", fleet.workers)
        yield Gauge("recalc_slots", "Tasks that the workers can run at once.", fleet.slots)
        yield Gauge("recalc_slots_busy", "Slots taken by a batch or a chore.", fleet.busy)
    for job in overview.jobs:
        yield from _job_gauges(job)
    yield from (finding for finding in overview.findings if isinstance(finding, Gauge))


def _job_gauges(job: JobOverview) -> Iterator[Gauge]:
    def gauge(name: str, help_text: str, value: float, **labels: str) -> Gauge:
        return Gauge(f"recalc_{name}", help_text, value, {JOB_LABEL: job.name, **labels})

    yield gauge("capacity", "The most rows that may wait in Redis.", job.policy.capacity)
    if schedule := job.schedule:
        yield gauge("pending", "Rows waiting in Redis.", schedule.pending)
        yield gauge("ready", "Swept rows that Redis holds ready.", schedule.ready)
        yield gauge("batches_queued", "Batches in the broker.", schedule.queued)
        yield gauge("batches_running", "Batches that a worker has started.", schedule.running)
    if stored := job.stored:
        up_to = f"counted up to {findings.COUNT_LIMIT}"
        yield gauge("parked_rows", f"Failed rows, {up_to}.", stored.parked)
        for name, lane in ("live", stored.live), ("bulk", stored.bulk):
            yield gauge("stale_rows", f"Pending rows, {up_to}.", lane.stale, lane=name)
            yield gauge("retrying_rows", "Rows that await a retry.", lane.retrying, lane=name)
            yield gauge("oldest_stale_seconds", "The longest wait.", lane.oldest_s, lane=name)


def _gauge_families(gauges: Iterable[Gauge]) -> Iterable[Metric]:
    families: dict[str, Metric] = {}
    for gauge in gauges:
        family = families.setdefault(gauge.name, GaugeMetricFamily(gauge.name, gauge.help))
        family.add_sample(gauge.name, dict(gauge.labels), gauge.value)
    return families.values()


def _app_counters(counts: Mapping[str, int]) -> Iterator[Metric]:
    for counter in findings.counters:
        labels = [counter.label] if counter.label else []
        family = CounterMetricFamily(counter.name, counter.help, labels=labels)
        for value in counter.values:
            family.add_metric([value] if labels else [], counts[counter.field(value)])
        yield family


def _job_counters(counted: CountersByJob) -> Iterator[Metric]:
    for name, help_text in JOB_COUNTERS.items():
        family = CounterMetricFamily(f"recalc_{name}", help_text, labels=[JOB_LABEL])
        for job, counts in counted.items():
            family.add_metric([job], counts[name])
        yield family


def _histograms(counted: CountersByJob) -> Iterable[Metric]:
    size = HistogramMetricFamily("recalc_batch_size", "Rows in a batch.", labels=[JOB_LABEL])
    delay = HistogramMetricFamily(
        "recalc_delay_seconds", "From a row's first live edit to its result.", labels=[JOB_LABEL]
    )
    steps = HistogramMetricFamily(
        "recalc_step_seconds", "A batch's time in each step.", labels=[JOB_LABEL, "step"]
    )
    for job, counts in counted.items():
        size.add_metric([job], *_observations(counts, "size", 1))
        delay.add_metric([job], *_observations(counts, "delay", 1000))
        for step in STEPS:
            steps.add_metric([job, step], *_observations(counts, step, 1000))
    return size, delay, steps


def _observations(
    counts: Mapping[str, int], name: str, per_unit: int
) -> tuple[list[tuple[str, float]], float]:
    bounds = [*(str(bound / per_unit) for bound in HISTOGRAMS[name]), "+Inf"]
    totals = accumulate(counts[f"{name}:{index}"] for index in range(len(bounds)))
    return list(zip(bounds, totals, strict=True)), counts[f"{name}:sum"] / 1000 / per_unit

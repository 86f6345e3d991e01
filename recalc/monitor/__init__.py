"""Metrics, probes, status and the dashboard. An app adds its own figures with `watch`."""

from recalc.monitor.findings import Counter, Fact, Finding, Gauge, Trouble, bounded_count, watch
from recalc.monitor.health import database_state, workers_running

__all__ = [
    "Counter",
    "Fact",
    "Finding",
    "Gauge",
    "Trouble",
    "bounded_count",
    "database_state",
    "watch",
    "workers_running",
]

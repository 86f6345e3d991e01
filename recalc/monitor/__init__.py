"""Metrics, probes, status and the dashboard. An app adds its own figures with `watch`."""

from recalc.monitor.audits import unrepaired
from recalc.monitor.findings import (
    Counter,
    Fact,
    Finding,
    Gauge,
    Link,
    Rows,
    Trouble,
    bounded_count,
    watch,
)
from recalc.monitor.health import database_state, workers_running
from recalc.monitor.retrying import report_retry
from recalc.monitor.words import command_line, duration

__all__ = [
    "Counter",
    "Fact",
    "Finding",
    "Gauge",
    "Link",
    "Rows",
    "Trouble",
    "bounded_count",
    "command_line",
    "database_state",
    "duration",
    "report_retry",
    "unrepaired",
    "watch",
    "workers_running",
]

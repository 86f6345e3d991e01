"""Metrics, probes, status and the dashboard. An app adds its own figures with `watch`."""

from recalc.monitor.audits import repairing_audit, unrepaired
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
from recalc.monitor.tasks import current_task_id, task_url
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
    "current_task_id",
    "database_state",
    "duration",
    "repairing_audit",
    "report_retry",
    "task_url",
    "unrepaired",
    "watch",
    "workers_running",
]

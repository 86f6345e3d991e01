"""Metrics, probes, status and the dashboard. An app adds its own figures with `watch`."""

from recalc.monitor.findings import Counter, Fact, Finding, Gauge, Trouble, bounded_count, watch

__all__ = ["Counter", "Fact", "Finding", "Gauge", "Trouble", "bounded_count", "watch"]

"""Helpers for tests of code that uses jobs."""

from recalc.flushing import flush
from recalc.registry import jobs


def settle() -> None:
    """Compute every stale row of every job now, in this process. No worker or Redis is needed."""
    for job in jobs.values():
        flush(job)

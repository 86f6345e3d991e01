"""Tells whoever asked for a retry in the admin what came of it."""

from collections.abc import Collection
from time import monotonic, sleep
from typing import Any

from django.contrib import messages
from django.http import HttpRequest

from recalc.engine.registry import jobs
from recalc.monitor.health import workers_running
from recalc.sql import one_of

PATIENCE_S = 5


def report_retry(request: HttpRequest, job: str, keys: Collection[Any]) -> None:
    """`keys` are failed rows that have just been touched."""
    model = jobs[job].model
    rows = model.objects.filter(one_of("pk", keys))
    give_up_at = monotonic() + (PATIENCE_S if workers_running() else 0)
    while rows.pending().exists() and monotonic() < give_up_at:
        sleep(0.1)
    waiting, failed = rows.pending().count(), rows.failed().count()
    if fixed := len(keys) - waiting - failed:
        messages.success(request, f"Fixed by the retry: {fixed:,}.")
    if error := rows.failed().values_list("error", flat=True).first():
        messages.error(request, f"Failed again: {failed:,}. Fix the cause first. {error}")
    if waiting:
        messages.warning(request, f"Sent for a retry, with no result yet: {waiting:,}.")

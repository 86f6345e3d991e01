"""The two Celery tasks. A message names a lease, and Redis holds its rows and generations."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from celery import shared_task
from celery.worker.request import Request
from django.db import close_old_connections

from recalc.compat.django import reading_the_primary
from recalc.engine.registry import jobs
from recalc.schedule import leases
from recalc.worker import execute
from recalc.worker.sweeper import all_chores

logger = logging.getLogger("recalc")

# Objects made between collections. By default, those of a batch are scanned many times over.
GC_THRESHOLD = 250_000

# Set in the worker's parent, where it spares the dispatcher from polling Redis for a slot.
slot_freed = Event()


class _Request(Request):
    def acknowledge(self) -> None:
        super().acknowledge()
        slot_freed.set()


# A late acknowledgement keeps a busy worker from reserving a message that another could run.
_OPTIONS: dict[str, Any] = {"acks_late": True, "ignore_result": True, "Request": _Request}


@shared_task(name="recalc.batch", **_OPTIONS)
def batch(job: str, lease: str) -> dict[str, float] | None:
    close_old_connections()
    with execute.outliving_redis(f"A batch of {job}"), reading_the_primary():
        if job in jobs:
            with _collecting_garbage_seldom():
                return execute.run_batches(jobs[job], lease)
        _abandon(f"job '{job}'", lease)
    return None


# Several steps a second would bury the batches in Flower.
@shared_task(name="recalc.chore", send_events=False, **_OPTIONS)
def chore(name: str, lease: str) -> None:
    close_old_connections()
    with execute.outliving_redis(f"The chore '{name}'"), reading_the_primary():
        if known := all_chores().get(name):
            execute.run_chore(known, lease)
        else:
            _abandon(f"chore '{name}'", lease)


@contextmanager
def _collecting_garbage_seldom() -> Iterator[None]:
    """Only during a batch, as the process may also run the project's own tasks."""
    usual = gc.get_threshold()[0]
    if not 0 < usual < GC_THRESHOLD:  # Also where another thread has raised it, and will reset it.
        yield
        return
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.collect(1)  # Prefetched instances form cycles, which would pile up if they grew old.
        gc.set_threshold(usual)


def _abandon(work: str, lease: str) -> None:
    """The work was removed, or is newer than this worker. One that knows it will find it again."""
    logger.warning("This worker has no %s, so its message is dropped.", work)
    leases.abandon(lease)

"""celery-batches around the product's own load, compute and write, so only the queue differs."""

import gc
from typing import Any

import django
from celery_batches import Batches

from benchmarks.programs import BATCH_SIZE
from benchmarks.programs.lean_celery import lean_celery

django.setup()

from recalc.engine.registry import jobs  # noqa: E402
from recalc.engine.run import run_rows  # noqa: E402

gc.freeze()  # as our own worker does

# A batch can fill only if the worker may reserve that many messages; 0 lifts the limit.
app = lean_celery("batches", worker_prefetch_multiplier=0)


@app.task(name="recalculate", base=Batches, flush_every=BATCH_SIZE, flush_interval=0.25)
def recalculate(requests: Any) -> None:
    run_rows(jobs["totals"], {request.args[0] for request in requests})


def enqueue(ids: range) -> None:
    for order_id in ids:
        recalculate.delay(order_id)

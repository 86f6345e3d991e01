"""The limit: the product's own load, compute and write in a bare loop, with no queue.

`limit INDEX COUNT` takes every COUNT-th batch. Redis only tells it when to begin.
"""

import gc
import os
import sys
from typing import Any

import django
from redis import Redis

from benchmarks.programs import BATCH_SIZE, READY

django.setup()

from recalc.engine.registry import jobs  # noqa: E402
from recalc.engine.run import run_rows  # noqa: E402

redis = Redis.from_url(os.environ["REDIS_URL"], socket_timeout=None)
_SIGNAL = "limit"


def enqueue(ids: range) -> None:
    redis.rpush(_SIGNAL, f"{ids.start} {ids.stop}")


def main(index: int, count: int) -> None:
    gc.freeze()  # as our own worker does
    print(f"Loop{READY}")
    # Moving the signal onto itself leaves it for the other processes.
    signal: Any = redis.blmove(_SIGNAL, _SIGNAL, 0)
    ids = range(*map(int, signal.split()))
    for start in range(index * BATCH_SIZE, len(ids), count * BATCH_SIZE):
        run_rows(jobs["totals"], ids[start : start + BATCH_SIZE])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

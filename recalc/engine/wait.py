"""Lets a request wait for a row's outcome, without starving edits of threads."""

from collections.abc import Callable
from functools import cache
from threading import BoundedSemaphore
from time import monotonic
from typing import Any

from recalc.engine.registry import RegisteredJob
from recalc.policy import Policy

# The announcement is only a hint: with Redis down, the database is still asked this often.
POLL_S = 0.5


def wait(job: RegisteredJob, key: Any, done: Callable[[], bool], timeout_s: float) -> bool:
    """Returns false at once if half of this process's web threads are waiting already."""
    threads = _waiting_threads()
    if not threads.acquire(blocking=False):
        job.backlog.count({"waits_refused": 1})
        return False
    try:
        give_up_at = monotonic() + timeout_s
        with job.backlog.listen(key) as sleep:
            while not done():
                left = give_up_at - monotonic()
                if left <= 0:
                    return False
                sleep(min(left, POLL_S))
        return True
    finally:
        threads.release()


@cache
def _waiting_threads() -> BoundedSemaphore:
    return BoundedSemaphore(Policy.configured().web_threads // 2)

"""Lets a request wait for a row's outcome, without starving edits of threads."""

from collections.abc import Callable
from functools import cache
from threading import BoundedSemaphore
from time import monotonic
from typing import TYPE_CHECKING, Any

from recalc.policy import configured_policy

if TYPE_CHECKING:
    from recalc.job import Job

# The announcement is only a hint: with Redis down, the database is still asked this often.
POLL_S = 0.5


def wait(job: "Job[Any]", key: Any, done: Callable[[], bool], timeout_s: float) -> bool:
    """Call `done` whenever the row may have changed, until it is true or the time is up.

    Returns false at once if half of this process's web threads are waiting already.
    """
    seats = _seats()
    if not seats.acquire(blocking=False):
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
        seats.release()


@cache
def _seats() -> BoundedSemaphore:
    return BoundedSemaphore(configured_policy().web_threads // 2)

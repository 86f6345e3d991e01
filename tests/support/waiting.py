"""Wait on a condition instead of sleeping.

totals = wait_until(lambda: current_totals(order_id))  # returns the first truthy value
"""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(
    predicate: Callable[[], T | None], timeout: float = 60, *, what: str = "", every: float = 0.05
) -> T:
    """Return the predicate's first truthy value, or raise TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what or predicate}; last saw {value!r}")
        time.sleep(every)
    return value

"""Times in the database are epoch milliseconds, so that one SQL expression suits every backend."""

import random
import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def retry_at_ms(earlier_failures: int, base_ms: int, max_ms: int) -> int:
    """When to try again: a backoff that doubles with each failure, less up to half as jitter."""
    ceiling = min(max_ms, base_ms << min(earlier_failures, 32))
    return now_ms() + random.randint(ceiling // 2, ceiling)

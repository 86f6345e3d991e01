"""Times in the database are epoch milliseconds, so that one SQL expression suits every backend."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000

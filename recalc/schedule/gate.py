"""A rate limit and a pause for calls to an outside service, shared by all processes."""

from math import ceil
from threading import Lock
from time import sleep

from recalc.schedule.connection import try_script

MAX_WAIT_MS = 5000
PROBE_MS = 10_000
# A gate that no one has tried for this long forgets its pause.
TTL_MS = 300_000


class Gate:
    """Call `enter`, then the service, then `passed` or `failed`. None of them raises."""

    def __init__(self, name: str, calls_per_second: int) -> None:
        self.name = name
        self._interval_ms = ceil(1000 / calls_per_second)
        self._one_at_a_time = Lock()

    def enter(self) -> str:
        """Wait for a turn and return "", or return at once with the reason why there is none."""
        limits = self._interval_ms, MAX_WAIT_MS, PROBE_MS, TTL_MS
        answer = try_script("enter_gate", self.name, *limits)
        if isinstance(answer, str):
            return answer
        if answer == -1:
            return f"Too many calls are waiting for the rate limit of {self.name}."
        if answer is None:
            # With Redis down, each process keeps to the limit by itself.
            with self._one_at_a_time:
                sleep(self._interval_ms / 1000)
        else:
            sleep(answer / 1000)
        return ""

    def passed(self) -> None:
        try_script("leave_gate", self.name, TTL_MS)

    def failed(self, cause: str, pause_ms: int, after_failures: int) -> None:
        try_script("leave_gate", self.name, TTL_MS, cause, pause_ms, after_failures)

    def paused_by(self) -> str | None:
        """The cause of the pause; "" if there is none, and `None` while Redis is down."""
        cause: str | None = try_script("read_gate", self.name)
        return cause

"""One job's rows in Redis, from touch to release."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from time import monotonic, sleep
from typing import Any, NamedTuple
from uuid import uuid4

import orjson

from recalc.policy import Policy
from recalc.schedule.connection import REQUEST_TIMEOUT_S, breaker, client, run_script, try_script
from recalc.schedule.tally import Tally
from recalc.states import Lane

LONGEST_SWEEP_MS = 10_000
# A batch is claimed this early, so that its message has reached a worker when it falls due.
HEAD_START_MS = 10

Cursor = tuple[int, Any]


class Claim(NamedTuple):
    lease: str
    job: str
    size: int
    # "live", "swept", or "suspect" for a piece of a batch that crashed.
    kind: str
    first_keys: str


class Batch(NamedTuple):
    kind: str
    keys: list[Any]
    superseded: int


class Backlog:
    """The methods that requests call never raise. The workers' raise `ScheduleDown`."""

    def __init__(self, job: str, policy: Policy, parse_key: Callable[[str], Any]) -> None:
        self.job = job
        self.policy = policy
        self.sweep_chore = f"sweep {job}"
        self.tally = Tally(job)
        self._parse_key = parse_key

    def touch(self, generations: Mapping[Any, int], quiet_ms: int, max_wait_ms: int) -> list[Any]:
        """Returns the keys that did not fit."""
        pairs = [part for key, generation in generations.items() for part in (str(key), generation)]
        limits = quiet_ms, max_wait_ms, self.policy.token_ttl_ms, self.policy.capacity
        overflow = try_script("touch", self.job, *limits, *pairs)
        if overflow is None:
            self.tally.keep({"touches_missed": len(generations)})
            return []
        self.tally.send()
        return [self._parse_key(key) for key in overflow]

    def admits(self, key: Any) -> bool:
        row = "" if key is None else str(key)
        return bool(try_script("admit", self.job, self.policy.capacity, row, fallback=True))

    def announce(self, keys: Collection[Any], increments: Mapping[str, int]) -> None:
        """Tell those who wait of rows that were settled outside any batch."""
        try_script("release", self.job, "", _encode(keys), _json(increments), "")

    def count(self, increments: Mapping[str, int]) -> None:
        self.tally.add(increments)

    @contextmanager
    def listen(self, key: Any) -> Iterator[Callable[[float], None]]:
        """Yield a `sleep` that ends early when a run finishes with `key`."""
        needle = _json(str(key))
        subscription = client(REQUEST_TIMEOUT_S).pubsub()

        def subscribe() -> bool:
            subscription.subscribe(f"recalc:job:{self.job}:settled")
            return subscription.get_message(timeout=REQUEST_TIMEOUT_S) is not None

        def receive(until: float) -> bool:
            while (left := until - monotonic()) > 0:
                message = subscription.get_message(timeout=left)
                if message and needle in str(message["data"]):
                    break
            return True

        def sleep_until_announced(seconds: float) -> None:
            until = monotonic() + seconds
            if not (subscribed and breaker.attempt(lambda: receive(until), fallback=False)):
                sleep(max(0, until - monotonic()))

        try:
            subscribed = breaker.attempt(subscribe, fallback=False)
            yield sleep_until_announced
        finally:
            subscription.close()

    def claim(self, slots: int, job_slots: int) -> Claim | int:
        """Lease a batch, or say in how many ms to ask again (0 or -1: once a slot is free)."""
        lease, policy = uuid4().hex, self.policy
        limits = policy.lease_ms, slots, job_slots, policy.batch_size, policy.linger_ms
        refill = policy.ready_limit // 2, self.sweep_chore
        size, *details = run_script("claim", self.job, lease, *limits, *refill, HEAD_START_MS)
        return Claim(lease, self.job, size, *details) if size else int(details[0])

    def start(self, lease: str) -> Batch | None:
        """Waits out what is left of the head start, so that an edit in it still supersedes."""
        start = partial(run_script, "start", self.job, lease, self.policy.lease_ms)
        started = start(HEAD_START_MS)
        if isinstance(started, int):
            sleep(started / 1e6)
            started = start(0)
        if not started:
            return None
        kind, rows, superseded = started
        return Batch(kind, list(map(self._parse_key, orjson.loads(rows))), superseded)

    def release(
        self,
        lease: str,
        keys: Collection[Any],
        increments: Mapping[str, int],
        summary: Mapping[str, Any],
    ) -> None:
        run_script("release", self.job, lease, _encode(keys), _json(increments), _json(summary))

    def rebuild(self) -> bool:
        """Undo a step of Redis's clock, and empty a schedule that has lost keys. True if it had."""
        return bool(run_script("rebuild", self.job, self.policy.quiet_ms, self.policy.max_wait_ms))

    def sweep_position(self, lane: Lane) -> tuple[int, Cursor | None]:
        """How many more of the lane's rows fit, and where its sweep stopped."""
        ready, after = run_script("position", self.job, lane.value, LONGEST_SWEEP_MS)
        room = self.policy.ready_limit - ready
        if not after:
            return room, None
        not_before_ms, key = after.split(" ", 1)
        return room, (int(not_before_ms), self._parse_key(key))

    def offer(self, lane: Lane, page: Collection[Cursor], room: int, *, last: bool) -> None:
        times, keys = _encode([ms for ms, _ in page]), _encode([key for _, key in page])
        run_script("offer", self.job, lane.value, room, keys, times, int(last))


def _encode(keys: Collection[Any]) -> str:
    return _json(list(map(str, keys)))


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()

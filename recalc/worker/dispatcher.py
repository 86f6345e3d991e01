"""Turns due rows and chores into Celery messages, as worker slots come free."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from threading import Event
from time import monotonic

from recalc.engine.registry import RegisteredJob, jobs
from recalc.policy import Policy
from recalc.schedule import chores, leases, rings
from recalc.worker.broker import Broker
from recalc.worker.execute import claim_batch
from recalc.worker.sweeper import all_chores
from recalc.worker.tasks import slot_freed

logger = logging.getLogger("recalc")

TICK_MS = 50
ERROR_TICK_MS = 500
HEARTBEAT_MS = 500
# A worker that has been silent for this long no longer counts.
SILENCE_MS = 5000


class Dispatcher:
    """Any number may run at once, since every claim is one atomic script. It uses no database."""

    def __init__(self, broker: Broker, worker: str, slots: Callable[[], int]) -> None:
        self._broker = broker
        self._worker = worker
        self._own_slots = slots
        self._all_slots = 0
        self._next_heartbeat = 0.0
        self._was_full = False
        self._chores = deque(all_chores().values())
        # Each source sends one message and returns None, or returns the ms to wait.
        self._sources: deque[Callable[[], int | None]] = deque(
            [*(partial(self._send_batch, job) for job in jobs.values()), self._send_chore]
        )

    def run(self, stop: Event) -> None:
        failing = False
        while not stop.is_set():
            slot_freed.clear()
            try:
                wait_ms = self.tick()
            except Exception as error:
                if not failing:
                    logger.warning("Dispatch is paused: %s: %s", type(error).__name__, error)
                failing, wait_ms = True, ERROR_TICK_MS
                self._broker.close()
            else:
                if failing:
                    logger.info("Dispatch has resumed.")
                failing = False
            slot_freed.wait(wait_ms / 1000)
        self._broker.close()

    def tick(self) -> int:
        """Send at most one new message. Returns the ms to wait, unless a slot comes free."""
        if monotonic() >= self._next_heartbeat:
            self._heartbeat()
        if self._broker_is_full():
            return TICK_MS
        wait_ms = TICK_MS
        for _ in range(len(self._sources)):
            # Whoever was served goes to the back, so no job can starve another.
            self._sources.rotate(-1)
            asked = self._sources[-1]()
            if asked is None:
                return 0
            if asked > 0:
                wait_ms = min(wait_ms, asked)
        return wait_ms

    def retire(self) -> None:
        leases.heartbeat(self._worker, 0, 0)

    def _broker_is_full(self) -> bool:
        full = not self._broker.has_room()
        if full and not self._was_full:
            for job in jobs.values():
                # Not through the tally, whose lock a forked child would inherit.
                job.backlog.announce([], {"broker_full": 1})
        self._was_full = full
        return full

    def _heartbeat(self) -> None:
        self._all_slots = leases.heartbeat(self._worker, self._own_slots(), SILENCE_MS)
        for claim in leases.expire(Policy.configured().lease_ms):
            if self._broker.has_room():
                self._broker.send_batch(claim)
        for job in jobs:
            rings.sample(job)
        self._next_heartbeat = monotonic() + HEARTBEAT_MS / 1000

    def _send_batch(self, job: RegisteredJob) -> int | None:
        claim = claim_batch(job, self._all_slots)
        if isinstance(claim, int):
            return claim
        self._broker.send_batch(claim)
        return None

    def _send_chore(self) -> int | None:
        claim = chores.claim(self._chores, self._all_slots, Policy.configured().lease_ms)
        if isinstance(claim, int):
            return claim
        lease, name = claim
        served = next(chore for chore in self._chores if chore.name == name)
        self._chores.remove(served)
        self._chores.append(served)
        self._broker.send_chore(name, lease)
        return None

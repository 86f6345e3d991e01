"""Adds to counters in Redis. What Redis could not be told waits in this process."""

from collections import Counter
from collections.abc import Mapping
from threading import Lock

import orjson

from recalc.schedule.connection import try_script


class Tally:
    """The counters of one job, or with no job, those that apps declare."""

    def __init__(self, job: str) -> None:
        self._job = job
        self._unsent: Counter[str] = Counter()
        self._lock = Lock()

    def add(self, increments: Mapping[str, int]) -> None:
        self.keep(increments)
        self.send()

    def keep(self, increments: Mapping[str, int]) -> None:
        with self._lock:
            self._unsent.update(increments)

    def send(self) -> None:
        if not self._unsent:
            return
        with self._lock:
            increments, self._unsent = +self._unsent, Counter()
        if increments and not try_script("tally", self._job, orjson.dumps(increments).decode()):
            self.keep(increments)

"""What one run did, as the counters and histograms that Redis adds up."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

from recalc.states import STEPS

_STEP_BOUNDS = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000)

# Each histogram's upper bounds. Times are in milliseconds.
HISTOGRAMS: dict[str, Sequence[int]] = {
    "size": (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2000),
    "delay": (100, 250, 500, 750, 850, 1000, 1500, 2500, 5000, 6000, 10_000, 30_000, 60_000),
    **dict.fromkeys(STEPS, _STEP_BOUNDS),
}


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    step_ms: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STEPS, 0.0))
    # From a live row's first edit to its result.
    delays_ms: list[int] = field(default_factory=list)
    # If it is a set, the tables that the job reads are added to it.
    tables: set[str] | None = None

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self.step_ms[step] += (perf_counter() - start) * 1000

    def summary(self) -> dict[str, float]:
        return {**+self.counts, **{f"{step}_ms": round(ms, 1) for step, ms in self.step_ms.items()}}

    def increments(self) -> dict[str, int]:
        """A histogram's fields are `NAME:INDEX` for each bucket, and `NAME:sum` in thousandths."""
        observed: dict[str, Sequence[float]] = {"delay": self.delays_ms}
        if self.counts["batches"]:
            observed["size"] = [self.counts["claimed"]]
            observed |= {step: [ms] for step, ms in self.step_ms.items()}
        increments = dict(+self.counts)
        for name, values in observed.items():
            buckets = Counter(bisect_left(HISTOGRAMS[name], value) for value in values)
            increments |= {f"{name}:{index}": count for index, count in buckets.items()}
            increments[f"{name}:sum"] = round(sum(values) * 1000)
        return increments

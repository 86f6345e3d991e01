"""The comparison's measures. Each is a function from `Options` to rows of results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from benchmarks.contestants import Contestant

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """`None` leaves a choice to each measure."""

    contestants: Sequence[Contestant]
    rounds: int = 3
    orders: int | None = None
    seconds: float | None = None
    rate: float | None = None
    whole: bool = False
    web_processes: int = 1

    def turns(self, contestants: Sequence[T]) -> Iterator[T]:
        """Each round starts one contestant further on, so that none always follows another."""
        for number in range(self.rounds):
            for place in range(len(contestants)):
                yield contestants[(number + place) % len(contestants)]

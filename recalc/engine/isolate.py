"""Finds the bad row of a batch, so that it hurts no other."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from recalc.outages import is_outage

T = TypeVar("T")


def isolate(
    keys: list[Any], attempt: Callable[[list[Any]], T], alone: Callable[[Any, Exception], T]
) -> Iterator[T]:
    """Yield `attempt(keys)`. If it raises, try each half, and give a key that fails to `alone`."""
    try:
        result = attempt(keys)
    except Exception as error:
        if is_outage(error):
            raise
        if half := len(keys) // 2:
            yield from isolate(keys[:half], attempt, alone)
            yield from isolate(keys[half:], attempt, alone)
            return
        if not keys:
            raise
        result = alone(keys[0], error)
    yield result

"""Background work beside the jobs: what there is, when it is due, and who runs it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from uuid import uuid4

from recalc.schedule.connection import run_script, try_script

Step = Callable[[], bool | None]


@dataclass(frozen=True)
class Chore:
    """Background work that the workers do in short steps, under a lease.

    A step returns true to be run again at once. Steps may overlap after a lease expires, and may
    be killed at any point, so they keep their progress in the database.
    """

    name: str
    step: Step
    every_ms: int
    # How many steps may run at once, over all workers.
    parallel: int = 1
    # Any other chore leaves a worker slot free for live edits.
    urgent: bool = False


chores: dict[str, Chore] = {}


def chore(name: str, *, every_ms: int, parallel: int = 1) -> Callable[[Step], Step]:
    """Register the decorated function as a chore's step."""

    def add(step: Step) -> Step:
        chores[name] = Chore(name, step, every_ms, parallel)
        return step

    return add


def wake(chore: str) -> None:
    """Run a chore soon, ahead of its interval. Does nothing while Redis is down."""
    try_script("wake", chore)


def claim(candidates: Iterable[Chore], slots: int, lease_ms: int) -> tuple[str, str] | int:
    """Return a lease and its chore's name; or 0 if a chore lacks a slot, or -1 if none is due."""
    lease = uuid4().hex
    described: list[str | int] = []
    for chore in candidates:
        described += chore.name, chore.every_ms, chore.parallel, int(chore.urgent)
    result = run_script("claim_chore", lease, lease_ms, slots, *described)
    return (lease, result) if isinstance(result, str) else int(result)


def start(lease: str, lease_ms: int) -> bool:
    return bool(run_script("start_chore", lease, lease_ms))


def finish(lease: str, chore: str, *, more: bool) -> None:
    run_script("finish_chore", lease, chore, int(more))

"""The jobs and chores that the workers run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from recalc.job import Job

JobT = TypeVar("JobT", bound="Job[Any]")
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
    # The job whose rows it touches, if a flush of that job must finish this chore first.
    feeds: str = ""


jobs: dict[str, "Job[Any]"] = {}
chores: dict[str, Chore] = {}


def register(job: JobT) -> JobT:
    """Make a job known to the workers. Call it from a module that is imported at start-up."""
    if job.name in jobs:
        raise ValueError(f"A job named {job.name!r} is already registered.")
    jobs[job.name] = job
    return job


def chore(
    name: str, *, every_ms: int, parallel: int = 1, feeds: str = ""
) -> Callable[[Step], Step]:
    """Register the decorated function as a chore's step."""

    def add(step: Step) -> Step:
        chores[name] = Chore(name, step, every_ms, parallel, feeds=feeds)
        return step

    return add

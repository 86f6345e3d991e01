"""When chores are due, and who runs them."""

from collections.abc import Iterable
from uuid import uuid4

from recalc.registry import Chore
from recalc.schedule.connection import run_script, try_script


def wake(chore: str) -> None:
    """Run a chore soon, ahead of its interval. Does nothing while Redis is down."""
    try_script("wake", chore)


def claim(chores: Iterable[Chore], slots: int, lease_ms: int) -> tuple[str, str] | int:
    """Return a lease and its chore's name; or 0 if a chore lacks a slot, or -1 if none is due."""
    lease = uuid4().hex
    described: list[str | int] = []
    for chore in chores:
        described += chore.name, chore.every_ms, chore.parallel, int(chore.urgent)
    result = run_script("claim_chore", lease, lease_ms, slots, *described)
    return (lease, result) if isinstance(result, str) else int(result)


def start(lease: str, lease_ms: int) -> bool:
    return bool(run_script("start_chore", lease, lease_ms))


def finish(lease: str, chore: str, *, more: bool) -> None:
    run_script("finish_chore", lease, chore, int(more))

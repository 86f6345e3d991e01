"""Worker slots, and the leases that fill them."""

from recalc.schedule.backlog import Claim
from recalc.schedule.connection import run_script


def heartbeat(worker: str, slots: int, valid_ms: int) -> int:
    """Returns the slots of all workers together."""
    return int(run_script("heartbeat", worker, slots, valid_ms))


def all_slots() -> int:
    return int(run_script("count_slots"))


def renew(lease: str, lease_ms: int) -> None:
    run_script("renew", lease, lease_ms)


def abandon(lease: str) -> None:
    run_script("abandon", lease)


def expire(lease_ms: int) -> list[Claim]:
    """Split the batches whose worker died. Returns those whose message must be sent again."""
    return [Claim(*fields) for fields in run_script("expire", lease_ms)]

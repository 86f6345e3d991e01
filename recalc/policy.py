"""The engine's windows and bounds. Each comes from a Django setting, `RECALC_` plus its name."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

WHEN_FULL = ("caller_runs", "reject")
# Lua cannot unpack many more than 8,000 values, and a batch needs two for each key.
MAX_BATCH_SIZE = 2000
MIN_LEASE_MS = 500


@dataclass(frozen=True)
class Policy:
    quiet_ms: int = 750
    max_wait_ms: int = 5000
    batch_size: int = 500
    # How long a due row may wait for others, so that they share a batch.
    linger_ms: int = 50
    capacity: int = 10_000
    when_full: str = "caller_runs"
    broker_limit: int = 200
    lease_ms: int = 10_000
    # How long one batch may run before it counts as hung.
    timeout_ms: int = 25_000
    sweep_ms: int = 1000
    retry_base_ms: int = 1000
    retry_max_ms: int = 60_000
    web_threads: int = 16

    @property
    def token_ttl_ms(self) -> int:
        return self.max_wait_ms + 60_000

    @property
    def remote_deadline_ms(self) -> int:
        """How long a batch waits for remote calls, leaving it time to write."""
        return self.timeout_ms * 3 // 5

    @property
    def ready_limit(self) -> int:
        """How many swept rows of one lane Redis holds ready."""
        return 16 * self.batch_size

    def faults(self) -> Iterator[tuple[str, str]]:
        """Yield each contradiction among the values, with a hint."""
        for name, value in vars(self).items():
            least = 0 if name in {"quiet_ms", "max_wait_ms", "linger_ms"} else 1
            if isinstance(value, int) and value < least:
                yield f"{_setting(name)} is {value}.", f"Set it to {least} or more."
        for low, high in ("quiet_ms", "max_wait_ms"), ("retry_base_ms", "retry_max_ms"):
            if getattr(self, low) > getattr(self, high):
                yield (
                    (
                        f"{_setting(low)} ({getattr(self, low)}) is more than "
                        f"{_setting(high)} ({getattr(self, high)})."
                    ),
                    "Lower the first or raise the second.",
                )
        if self.when_full not in WHEN_FULL:
            yield f"RECALC_WHEN_FULL is {self.when_full!r}.", f"Use {' or '.join(WHEN_FULL)}."
        if self.batch_size > MAX_BATCH_SIZE:
            yield f"RECALC_BATCH_SIZE is {self.batch_size}.", f"Use at most {MAX_BATCH_SIZE}."
        if 0 < self.lease_ms < MIN_LEASE_MS:
            yield (
                f"RECALC_LEASE_MS ({self.lease_ms}) would expire before it could be renewed.",
                f"Use at least {MIN_LEASE_MS}.",
            )


def _setting(name: str) -> str:
    return f"RECALC_{name.upper()}"


@cache
def configured_policy() -> Policy:
    values: dict[str, Any] = {}
    for field in fields(Policy):
        value: Any = getattr(settings, _setting(field.name), field.default)
        try:
            values[field.name] = int(value) if field.type is int else value
        except ValueError:
            message = f"{_setting(field.name)} must be a whole number, not {value!r}."
            raise ImproperlyConfigured(message) from None
    return Policy(**values)

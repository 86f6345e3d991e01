"""The engine's settings: its windows, bounds and audits."""

from datetime import datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from recalc.conf import Flag, Settings

# Lua cannot unpack many more than 8,000 values, and a batch needs two for each key.
MAX_BATCH_SIZE = 2000
# A shorter lease would expire before it could be renewed.
MIN_LEASE_MS = 500


def _time_or_off(value: Any) -> time | None:
    text = str(value).strip().lower()
    if text in {"off", "none", "false"}:
        return None
    try:
        return value if isinstance(value, time) else datetime.strptime(text, "%H:%M").time()  # noqa: DTZ007
    except ValueError:
        raise ValueError("Use a time such as 03:00, or off") from None


class Policy(Settings):
    prefix = "RECALC_"

    redis_url: str = Field(default="", repr=False)
    flower_url: str = ""
    # What runs a management command in this install, for the advice on pages.
    command: str = "python manage.py"

    quiet_ms: NonNegativeInt = 750
    max_wait_ms: NonNegativeInt = 5000
    batch_size: PositiveInt = Field(default=500, le=MAX_BATCH_SIZE)
    # How long a due row may wait for others, so that they share a batch.
    linger_ms: NonNegativeInt = 25
    capacity: PositiveInt = 10_000
    when_full: Literal["caller_runs", "reject"] = "caller_runs"
    broker_limit: PositiveInt = 200
    web_threads: PositiveInt = 16

    lease_ms: int = Field(default=10_000, ge=MIN_LEASE_MS)
    # How long one batch may run before it counts as hung.
    timeout_ms: PositiveInt = 25_000
    sweep_ms: PositiveInt = 1000
    retry_base_ms: PositiveInt = 1000
    retry_max_ms: PositiveInt = 60_000

    # In `TIME_ZONE`.
    audit_at: Annotated[time | None, BeforeValidator(_time_or_off)] = time(3)
    audit_remote: Flag = False
    audit_parallel: PositiveInt = 4

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for low, high in ("quiet_ms", "max_wait_ms"), ("retry_base_ms", "retry_max_ms"):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(
                    f"{self.name_of(low)} ({getattr(self, low)}) is more than {self.name_of(high)} "
                    f"({getattr(self, high)}). Lower the first or raise the second"
                )
        return self

    def for_job(
        self, quiet_ms: int | None, max_wait_ms: int | None, batch_size: int | None
    ) -> Self:
        """Apply a job's own values. Its batch size can only be lower."""
        own = {"quiet_ms": quiet_ms, "max_wait_ms": max_wait_ms}
        values = dict(self) | {name: value for name, value in own.items() if value is not None}
        if max_wait_ms is None:
            values["max_wait_ms"] = max(self.max_wait_ms, values["quiet_ms"])
        values["batch_size"] = min(self.batch_size, batch_size or self.batch_size)
        return self.parse({self.name_of(name): value for name, value in values.items()})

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

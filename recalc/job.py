"""A job says how one derived model is computed."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from recalc import touching
from recalc.errors import FrozenError
from recalc.policy import Policy, configured_policy
from recalc.schedule.backlog import Backlog
from recalc.sql.derived import DerivedRows
from recalc.states import Lane

if TYPE_CHECKING:
    from recalc.models import Derived

Input = TypeVar("Input")


class Job(ABC, Generic[Input]):
    name: str
    model: type["Derived"]

    # These override the settings of the same names.
    quiet_ms: int | None = None
    max_wait_ms: int | None = None
    batch_size: int | None = None

    # A remote job computes on `concurrency` threads under a deadline, never in an edit's request.
    remote = False
    concurrency = 8

    # Result fields that are stored, but whose change alone is no news for `on_change`.
    memo_fields: tuple[str, ...] = ()

    @abstractmethod
    def load(self, keys: Sequence[Any]) -> Mapping[Any, Input]:
        """Read each key's input, inside one snapshot. The keys come in ascending order.

        To bound memory, leave some keys out: they are asked for again.
        """

    @abstractmethod
    def compute(self, data: Input) -> Mapping[str, Any]:
        """Return a value for each of the model's own fields. No transaction is open.

        `TransientError`, `ConnectionError` and `TimeoutError` retry the row. Others park it.
        """

    def on_change(self, settled: Sequence[Any], parked: Sequence[Any]) -> None:
        """Runs in the write's transaction, with the keys whose outcome is not what it was."""

    def on_delete(self, keys: Sequence[Any], frozen: Sequence[Any]) -> None:
        """Runs before source rows are deleted, in that transaction, with their rows locked."""
        if frozen:
            raise FrozenError(self.frozen_message(frozen[0]))

    def exempt_from_audit(self, keys: Sequence[Any]) -> Collection[Any]:
        """Of rows that seem to have drifted, those that have not, such as ones owed a touch."""
        return ()

    def frozen_message(self, key: Any) -> str:
        return f"{self.rows.source._meta.object_name} {key} is frozen, and cannot be changed."

    def touch(self, key: Any, *, hurry: bool = False) -> int | None:
        """Mark one row stale. Call it in the edit's transaction, before the edit's writes.

        Returns the new generation, or `None` if there is no such source row. `hurry` skips the
        quiet window. Raises `FrozenError` if the row is frozen.
        """
        return next(iter(self.touch_many([key], hurry=hurry).values()), None)

    def touch_many(
        self,
        keys: Collection[Any],
        *,
        lane: Lane | None = None,
        hurry: bool = False,
        skip_frozen: bool = False,
    ) -> dict[Any, int]:
        """Like `touch`. More keys than fill a batch go in the bulk lane, unless `lane` is given."""
        return touching.touch(self, keys, lane=lane, hurry=hurry, skip_frozen=skip_frozen)

    def admit(self, key: Any = None) -> None:
        """Under the `reject` policy, raise `BacklogFullError` if a touch of `key` would not fit."""
        touching.admit(self, key)

    @cached_property
    def policy(self) -> Policy:
        policy = configured_policy()
        quiet_ms = policy.quiet_ms if self.quiet_ms is None else self.quiet_ms
        return replace(
            policy,
            quiet_ms=quiet_ms,
            max_wait_ms=policy.max_wait_ms if self.max_wait_ms is None else self.max_wait_ms,
            batch_size=min(policy.batch_size, self.batch_size or policy.batch_size),
        )

    @cached_property
    def rows(self) -> DerivedRows:
        return DerivedRows(self.model, self.memo_fields)

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self.name, self.policy, self.rows.parse_key)

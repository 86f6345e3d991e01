"""The user's interface: a job says how one derived model is computed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from recalc.engine import freeze, touch, wait
from recalc.engine.freeze import Evaluation, Outcome
from recalc.engine.registry import RegisteredJob, jobs
from recalc.errors import FrozenError
from recalc.sql.derived import RowState
from recalc.states import Lane

if TYPE_CHECKING:
    from recalc.models import Derived

Input = TypeVar("Input")
JobT = TypeVar("JobT", bound="Job[Any]")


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

        `TransientError`, `ConnectionError` and `TimeoutError` retry the row. Others fail it.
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
        source = jobs[self.name].rows.source
        return f"{source._meta.object_name} {key} is frozen, and cannot be changed."

    def touch(self, key: Any, *, hurry: bool = False) -> int | None:
        """Mark one row pending. Call it in the edit's transaction, before the edit's writes.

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
        return touch.touch(jobs[self.name], keys, lane=lane, hurry=hurry, skip_frozen=skip_frozen)

    def touch_new(self, keys: Collection[Any], lane: Lane | None = None) -> None:
        """A cheaper `touch_many`, for source rows that this very transaction has inserted."""
        touch.touch_new(jobs[self.name], keys, lane)

    def admit(self, key: Any = None) -> None:
        """Under the `reject` policy, raise `BacklogFullError` if a touch of `key` would not fit."""
        touch.admit(jobs[self.name], key)

    def lock(self, keys: Collection[Any]) -> dict[Any, RowState]:
        """Keep the rows from being touched or written until the transaction ends."""
        return {row.key: row for row in jobs[self.name].rows.lock(keys)}

    def wait_until(self, key: Any, done: Callable[[], bool], timeout: float) -> bool:
        """Call `done` whenever the row may have changed, until it is true or the time is up."""
        return wait.wait(jobs[self.name], key, done, timeout)

    def evaluate(self, key: Any) -> Evaluation | None:
        """Compute one row afresh, and store nothing. `None` if it is missing or frozen."""
        return freeze.evaluate(jobs[self.name], key)

    def differs(self, key: Any, evaluation: Evaluation) -> bool:
        """Whether another result is stored for the generation that was evaluated."""
        return freeze.differs(jobs[self.name], key, evaluation)

    def freeze(self, outcomes: Mapping[Any, Outcome | None]) -> dict[Any, int]:
        """Store outcomes for good, or with `None` keep a current result. Returns the generations.

        The caller holds the rows' locks, and has seen that the outcomes belong to their inputs.
        `on_change` is not called.
        """
        return freeze.freeze(jobs[self.name], outcomes)


def register(job: JobT) -> JobT:
    """Make a job known to the workers. Call it from a module that is imported at start-up."""
    if job.name in jobs:
        raise ValueError(f"A job named {job.name!r} is already registered.")
    jobs[job.name] = RegisteredJob(job)
    return job

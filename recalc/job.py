"""The user's interface: a job says how one derived value is computed, and where it stands."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from time import monotonic
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from asgiref.sync import sync_to_async
from django.db import connection, models, transaction

from recalc.engine import deletion, drain, edits, freeze, refresh, state, touch, wait
from recalc.engine.freeze import Evaluation, Outcome
from recalc.engine.registry import RegisteredJob, jobs
from recalc.errors import FrozenError
from recalc.sql.derived import RowState
from recalc.sql.pipeline import Pipeline
from recalc.states import Lane, State
from recalc.watching import inbox
from recalc.watching.paths import Model
from recalc.watching.triggers import everything

if TYPE_CHECKING:
    from recalc.models import Derived

Input = TypeVar("Input")
JobT = TypeVar("JobT", bound="Job[Any]")
QuerySetT = TypeVar("QuerySetT", bound="models.QuerySet[Any, Any]")

ASYNC_POLL_S = 0.05


class Job(ABC, Generic[Input]):
    name: str
    model: type["Derived"]

    # What it reads: paths from the source, such as "items__product__price", and `Lookup`s. Models
    # that name the job in `touches` are watched too.
    depends_on: Sequence[Any] | None = None
    # Models that it reads, and whose changes need no recalculation.
    ignores: Sequence[Model] = ()
    # After this changes, `migrate` has every row recalculated.
    version = ""
    # Whether rows are frozen, so that the database must refuse writes to their inputs.
    freezes = False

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

    def on_edit(self, keys: Sequence[Any]) -> None:
        """Like `on_change`, for rows that were edited to no effect. The model must be `Edited`."""

    def on_delete(self, keys: Sequence[Any], frozen: Sequence[Any]) -> None:
        """Runs before source rows are deleted, in that transaction, with their rows locked."""
        if frozen:
            raise FrozenError(self.frozen_message(frozen[0]))

    def exempt_from_audit(self, keys: Sequence[Any]) -> Collection[Any]:
        """Of rows that seem to have drifted, those that have not, such as ones owed a touch."""
        return ()

    def frozen_message(self, key: Any) -> str:
        return f"{self._engine.source._meta.object_name} {key} is frozen, and cannot be changed."

    # Where rows stand

    def state(self, row: Any) -> State:
        """Takes a key or an instance. One that was loaded before its result is pending."""
        is_instance = isinstance(row, models.Model)
        job = self._engine
        rows = inbox.rows_of(job.source).filter(pk=row.pk if is_instance else row)
        names = job.rows.writer.result_fields if is_instance and job.columns else []
        found, *stored = rows.values_list(state.state_expression(job), *names).get()
        return State(found) if stored == [getattr(row, name) for name in names] else State.PENDING

    def filter(self, rows: QuerySetT, in_state: State | str) -> QuerySetT:
        return rows.filter(state.in_state(self._engine, State(in_state)))

    def with_state(self, rows: QuerySetT, name: str = "") -> QuerySetT:
        """Annotate each row with its state, by default as the job's name and `_state`."""
        return rows.annotate(**{name or f"{self.name}_state": state.state_expression(self._engine)})

    def outdated(self) -> models.Q:
        """Match the source rows whose derived row does not yet allow for a change."""
        return state.outdated(self._engine)

    def outdated_sets(self) -> list[models.QuerySet[Any]]:
        """The same rows, in sets that are quick to list however large the source is."""
        return state.outdated_sets(self._engine)

    def lookup_changes(self) -> models.QuerySet[Any]:
        """The changes still being applied that came through a `Lookup`, or reach every row."""
        far = state.far_watches(self._engine)
        names = [name for name, watch in far.items() if watch is None or watch.lookup]
        return inbox.rows_of("Change").filter(watch__in=names)

    def wait(self, key: Any, timeout: float = 5) -> State:
        """Wait until the row is not pending, or the time is up. Returns its state."""
        self.wait_until(key, lambda: self.state(key) is not State.PENDING, timeout)
        return self.state(key)

    def wait_until(self, key: Any, done: Callable[[], bool], timeout: float) -> bool:
        """Call `done` whenever the row may have changed, until it is true or the time is up."""
        return wait.wait(self._engine, key, done, timeout)

    def refresh(self, row: Any) -> dict[str, Any]:
        """Compute and store one result now, and return it. An instance gets the values too.

        Raises `PermanentError` or `TransientError` if it cannot be computed.
        """
        is_instance = isinstance(row, models.Model)
        key = self._engine.rows.parse_key(row.pk if is_instance else row)
        result = refresh.refresh(self._engine, key)
        for name, value in result.items() if is_instance and self._engine.columns else ():
            setattr(row, name, value)
        return result

    async def astate(self, row: Any) -> State:
        return await sync_to_async(self.state)(row)

    async def await_(self, key: Any, timeout: float = 5) -> State:
        """Like `wait`, but it holds no thread."""
        give_up_at = monotonic() + timeout
        while (found := await self.astate(key)) is State.PENDING and monotonic() < give_up_at:
            await asyncio.sleep(ASYNC_POLL_S)
        return found

    async def arefresh(self, row: Any) -> dict[str, Any]:
        return await sync_to_async(self.refresh)(row)

    # Marking rows by hand

    async def atouch(self, key: Any) -> int | None:
        """Async code has no transaction, so call this once the write is done."""
        return await sync_to_async(transaction.atomic(self.touch))(key)

    def unwatched(self) -> AbstractContextManager[None]:
        """An `atomic` block in which triggers are silent, for writes that touch their own rows."""
        return inbox.unwatched(self.name)

    def follow_changes(self) -> None:
        """Settle now which rows the committed changes can reach, which spares rows added later."""
        drain.follow(self._engine)
        drain.begin_walks(self._engine)

    def touch_all(self) -> None:
        """Mark every row pending, from this transaction's commit. It returns at once."""
        inbox.record(everything(self.name), [""])
        transaction.on_commit(self.follow_changes, robust=True)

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
        if not connection.in_atomic_block:
            raise transaction.TransactionManagementError(
                "Touch inside `transaction.atomic()`, with the write. Otherwise the row could be "
                "computed before the write is committed, and then read as current."
            )
        return touch.touch(self._engine, keys, lane=lane, hurry=hurry, skip_frozen=skip_frozen)

    def editing(
        self, *, small: bool = False, lock_timeout_ms: int | None = None
    ) -> AbstractContextManager[Pipeline]:
        """Like `unwatched`, for statements sent through the pipeline. See `recalc.sql.pipeline`.

        Both options apply only on PostgreSQL, and only to an outermost transaction.
        """
        return edits.editing(self._engine, small=small, lock_timeout_ms=lock_timeout_ms)

    def touch_edits(
        self,
        pipeline: Pipeline,
        counts: Mapping[Any, int],
        edited: Collection[Any],
        *,
        lane: Lane | None = None,
        hurry: bool = False,
    ) -> None:
        """Touch rows that are new, or locked and not frozen, each so many times.

        `edited` are those whose inputs really changed, for `on_edit`.
        """
        edits.touch_edits(self._engine, pipeline, counts, edited, lane=lane, hurry=hurry)

    def admit(self, key: Any = None) -> None:
        """Under the `reject` policy, raise `BacklogFullError` if a touch of `key` would not fit."""
        touch.admit(self._engine, key)

    # Freezing: evaluate; then in one transaction lock, seal, check that it holds, and freeze.

    def lock(self, keys: Collection[Any]) -> dict[Any, RowState]:
        """Keep the rows from being touched or written until the transaction ends."""
        return freeze.lock(self._engine, keys)

    def seal(self, keys: Collection[Any]) -> bool:
        """Keep locked rows' inputs from being written too. False if their writers take too long."""
        return freeze.seal(self._engine, keys)

    def holds(self, key: Any, evaluation: Evaluation) -> bool:
        """Whether a sealed row would still compute as it did."""
        return freeze.holds(self._engine, key, evaluation)

    def evaluate(self, key: Any) -> Evaluation | None:
        """Compute one row afresh, and store nothing. `None` if it is missing or frozen."""
        return freeze.evaluate(self._engine, key)

    def differs(self, key: Any, evaluation: Evaluation) -> bool:
        """Whether another result is stored for the generation that was evaluated."""
        return freeze.differs(self._engine, key, evaluation)

    def freeze(self, outcomes: Mapping[Any, Outcome | None]) -> dict[Any, int]:
        """Store outcomes for good, or with `None` keep a current result. Returns the generations.

        The caller holds the rows' locks, and has seen that the outcomes belong to their inputs.
        `on_change` is not called.
        """
        return freeze.freeze(self._engine, outcomes)

    @property
    def _engine(self) -> RegisteredJob:
        return jobs[self.name]


def register(job: JobT) -> JobT:
    """Make a job known to the workers. Call it from a module that is imported at start-up."""
    if job.name in jobs:
        raise ValueError(f"A job named {job.name!r} is already registered. Give it another name.")
    registered = jobs[job.name] = RegisteredJob(job)
    if not registered.has_own_model:
        return job  # Its state table is the engine's own affair.
    job.model.is_outdated = lambda row: state.is_outdated(registered, row.pk, row.generation)
    if job.freezes or type(job).on_delete is not Job.on_delete:
        deletion.report_deletions(registered)
    return job

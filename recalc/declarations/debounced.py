"""A task by key, with no model: it runs at least once after the last touch of each key."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Unpack

from recalc.declarations.base import DeclaredJob, Timing
from recalc.engine.compute import NOTHING, is_transient
from recalc.engine.failures import report_failure
from recalc.engine.isolate import isolate
from recalc.errors import PermanentError, TransientError
from recalc.job import register
from recalc.states import State
from recalc.watching import inbox

# Well within what an index entry of PostgreSQL holds.
MAX_KEY_LENGTH = 500

Task = Callable[[list[str]], object]


class _Call:
    """One call for a whole batch, made when the first of its keys is computed."""

    def __init__(self, job: str, task: Task, keys: Sequence[str]) -> None:
        self._job, self._task, self._keys = job, task, keys

    @cached_property
    def failures(self) -> dict[str, Exception]:
        parts = isolate(list(self._keys), self._attempt, self._fail_alone)
        return {key: error for part in parts for key, error in part.items()}

    def _attempt(self, keys: list[str]) -> dict[str, Exception]:
        try:
            self._task(list(keys))
        except Exception as error:
            if not is_transient(error):
                raise
            return dict.fromkeys(keys, error)  # An outage is no one key's fault.
        return {}

    def _fail_alone(self, key: str, error: Exception) -> dict[str, Exception]:
        if isinstance(error, PermanentError):
            return {key: error}
        report_failure(self._job, key, error)
        return {key: TransientError(f"{type(error).__name__}: {error}")}


class DebouncedJob(DeclaredJob[tuple[_Call, str]]):
    def __init__(self, task: Task, options: Timing) -> None:
        super().__init__(task.__name__, options)
        self.source = self.model = self._state_model(None)
        self._task = task

    def __call__(self, keys: list[str]) -> object:
        """The function itself, run now."""
        return self._task(keys)

    def load(self, keys: Sequence[str]) -> Mapping[str, tuple[_Call, str]]:
        call = _Call(self.name, self._task, keys)
        return {key: (call, key) for key in keys}

    def compute(self, data: tuple[_Call, str]) -> Mapping[str, Any]:
        call, key = data
        if error := call.failures.get(key):
            raise error
        return NOTHING

    def touch_many(self, keys: Collection[Any], **_: Any) -> dict[Any, int]:
        """Counts only if the caller's transaction commits. It locks nothing."""
        texts = set(map(str, keys))
        if any(len(text) > MAX_KEY_LENGTH or "\0" in text for text in texts):
            raise ValueError(f"A key has at most {MAX_KEY_LENGTH} characters, and no NUL.")
        inbox.record(self.name, texts)
        return {}

    def state(self, row: Any) -> State:
        """A key with no work waiting is current."""
        # In this order, which is the way that work moves.
        if inbox.changes(self.name).filter(key=str(row)).exists():
            return State.PENDING
        stored = inbox.rows_of(self.model).filter(pk=str(row)).first()
        return State.of(stored) if stored else State.CURRENT

    def refresh(self, row: Any) -> dict[str, Any]:
        self._task([str(row)])
        return {}


def debounced(**options: Unpack[Timing]) -> Callable[[Task], DebouncedJob]:
    """Call the decorated function with the keys that have been touched and have gone quiet."""
    return lambda task: register(DebouncedJob(task, options))

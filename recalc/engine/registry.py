"""The registered jobs, each with its policy, its rows in the database and its backlog in Redis."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from recalc.policy import Policy
from recalc.schedule.backlog import Backlog
from recalc.sql.derived import DerivedRows

if TYPE_CHECKING:
    from recalc.models import Derived


class Definition(Protocol):
    """What the engine asks of a `recalc.Job`, which describes each part."""

    name: str
    model: type["Derived"]
    quiet_ms: int | None
    max_wait_ms: int | None
    batch_size: int | None
    remote: bool
    concurrency: int
    memo_fields: tuple[str, ...]

    def load(self, keys: Sequence[Any]) -> Mapping[Any, Any]: ...
    def compute(self, data: Any) -> Mapping[str, Any]: ...
    def on_change(self, settled: Sequence[Any], parked: Sequence[Any]) -> None: ...
    def on_delete(self, keys: Sequence[Any], frozen: Sequence[Any]) -> None: ...
    def exempt_from_audit(self, keys: Sequence[Any]) -> Collection[Any]: ...
    def frozen_message(self, key: Any) -> str: ...


class RegisteredJob:
    """Its parts are made on first use, as a job is registered while models are still loading."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.name = definition.name
        self.model = definition.model

    @property
    def remote(self) -> bool:
        return self.definition.remote

    @cached_property
    def policy(self) -> Policy:
        own = self.definition
        return Policy.configured().for_job(own.quiet_ms, own.max_wait_ms, own.batch_size)

    @cached_property
    def rows(self) -> DerivedRows:
        return DerivedRows(self.model, self.definition.memo_fields)

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self.name, self.policy, self.rows.parse_key)


jobs: dict[str, RegisteredJob] = {}

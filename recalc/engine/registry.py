"""The registered jobs, each with its policy, its rows in the database and its backlog in Redis."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, cast

from recalc.policy import Policy
from recalc.schedule.backlog import Backlog
from recalc.sql.derived import DerivedRows
from recalc.sql.outcomes import OutcomeWriter
from recalc.watching.inbox import key_text
from recalc.watching.paths import Model
from recalc.watching.reads import undeclared
from recalc.watching.watches import Watch, watches_of

if TYPE_CHECKING:
    from recalc.models import Derived


class Definition(Protocol):
    """What the engine asks of a `recalc.Job`, which describes each part."""

    name: str
    depends_on: Sequence[Any] | None
    ignores: Sequence[Model]
    version: str
    freezes: bool
    quiet_ms: int | None
    max_wait_ms: int | None
    batch_size: int | None
    remote: bool
    concurrency: int
    memo_fields: tuple[str, ...]

    @property
    def model(self) -> type["Derived"]: ...
    def load(self, keys: Sequence[Any]) -> Mapping[Any, Any]: ...
    def compute(self, data: Any) -> Mapping[str, Any]: ...
    def on_change(self, settled: Sequence[Any], parked: Sequence[Any]) -> None: ...
    def on_edit(self, keys: Sequence[Any]) -> None: ...
    def on_delete(self, keys: Sequence[Any], frozen: Sequence[Any]) -> None: ...
    def exempt_from_audit(self, keys: Sequence[Any]) -> Collection[Any]: ...
    def frozen_message(self, key: Any) -> str: ...


class RegisteredJob:
    """Its parts are made on first use, as a job is registered while models are still loading."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.name = definition.name

    @property
    def model(self) -> type["Derived"]:
        return self.definition.model

    @property
    def has_own_model(self) -> bool:
        """Whether the user's migrations make its table, and not `engine.install`."""
        return self.model._meta.pk.is_relation

    # Only a declared job is asked for these two. In a user's class, the names may mean anything.

    @property
    def source(self) -> Model:
        own: Any = self.definition
        return cast("Model", self.model._meta.pk.related_model or own.source)

    @property
    def columns(self) -> Sequence[str]:
        """The source's own fields that hold the result. With none, the model's fields do."""
        own: Any = self.definition
        return () if self.has_own_model else own.columns

    @property
    def has_source(self) -> bool:
        return self.source is not self.model

    @property
    def remote(self) -> bool:
        return self.definition.remote

    @cached_property
    def policy(self) -> Policy:
        own = self.definition
        return Policy.configured().for_job(own.quiet_ms, own.max_wait_ms, own.batch_size)

    @cached_property
    def rows(self) -> DerivedRows:
        own = self.definition
        columns = [self.source._meta.get_field(name) for name in self.columns]
        results = columns or self.model.result_fields()
        writer = OutcomeWriter(self.model, results, own.memo_fields)  # type: ignore[arg-type]
        return DerivedRows(self.model, self.source, writer)

    @cached_property
    def watches(self) -> list[Watch]:
        own = self.definition
        return watches_of(self.name, self.source, own.depends_on or (), self.columns)

    def key_text(self, key: Any) -> str:
        return key_text(self.model._meta.pk, key)

    def upstream(self) -> Iterator[tuple[Watch, "RegisteredJob"]]:
        """The jobs whose results this one reads, each with the watch that leads to them."""
        for other in jobs.values():
            writer = other.rows.writer
            for watch in self.watches:
                read = {column.attname for column in watch.inputs}
                if watch.model is writer.results_model and read & {*writer.result_fields}:
                    yield watch, other

    def undeclared(self, tables: set[str]) -> list[str]:
        """Say which of the tables it should have declared. A job with no `depends_on` need not."""
        own = self.definition
        if own.depends_on is None:
            return []
        declared = [self.model, self.source, *self.source._meta.get_parent_list(), *own.ignores]
        return undeclared(
            self.name, self.source, tables, declared + [w.model for w in self.watches]
        )

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self.name, self.policy, self.rows.parse_key)


jobs: dict[str, RegisteredJob] = {}

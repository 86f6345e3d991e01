"""A transaction whose statements travel to PostgreSQL together, in as few round trips as may be."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import count
from typing import Any

import sqlalchemy as sa
from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from recalc.sql.prepared import SERVER_BINDING, age_plans, preparing, raw_cursor
from recalc.sql.statement import Compiled, Row, Statement, execute, results
from recalc.sql.tables import table_of
from recalc.sql.transactions import local_settings_sql

# A plan is kept as its tables grow, so it must use their indexes even while they are small.
_PLAN_BY_KEY = {
    "plan_cache_mode": "force_generic_plan",
    **dict.fromkeys(("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"), "off"),
}
_BEGIN, _COMMIT = (Statement(lambda word=word: sa.text(word)) for word in ("BEGIN", "COMMIT"))  # type: ignore[misc]


class Pipeline:
    """This one runs each statement at once, as SQLite and a caller's own transaction need."""

    def send(self, statement: Statement, **parameters: Any) -> list[Row]:
        """The list holds the statement's rows after the next `flush`."""
        return statement(**parameters)

    def flush(self) -> None:
        """Call it before using the connection in any other way."""

    def fetch(self, statement: Statement, **parameters: Any) -> list[Row]:
        rows = self.send(statement, **parameters)
        self.flush()
        return rows

    def new_ids(self, model: type[models.Model], expected: int) -> Iterator[int]:
        """Ascending ids for rows that this transaction will insert. Draw them after a `flush`."""
        if connections[DEFAULT_DB_ALIAS].vendor == "sqlite":
            return self._counted_ids(model)
        reserved = self.send(_next_ids(model), count=expected) if expected else []
        return self._reserved_ids(model, reserved)

    def _counted_ids(self, model: type[models.Model]) -> Iterator[int]:
        # SQLite has one writer at a time.
        [(last,)] = self.fetch(_last_id(model))
        yield from count(last + 1)

    def _reserved_ids(self, model: type[models.Model], reserved: list[Row]) -> Iterator[int]:
        for doubling in count():
            yield from sorted(pk for (pk,) in reserved)
            reserved = self.fetch(_next_ids(model), count=2**doubling)


class _Queued(Pipeline):
    def __init__(self, connection: BaseDatabaseWrapper, *, prepare: bool) -> None:
        self._connection = connection
        self._prepare = prepare
        self._queue: list[tuple[Compiled, dict[str, Any], list[Row]]] = []

    def send(self, statement: Statement, **parameters: Any) -> list[Row]:
        rows: list[Row] = []
        self._queue.append((statement.compiled_for(SERVER_BINDING), parameters, rows))
        return rows

    def flush(self) -> None:
        queue, self._queue = self._queue, []
        if not queue:
            return
        connection, link = self._connection, self._connection.connection
        cursors = [
            raw_cursor(connection, keep_as=(place, statement.sql) if self._prepare else None)
            for place, (statement, _, _) in enumerate(queue)
        ]
        prepared = preparing(connection) if self._prepare else nullcontext()
        with connection.wrap_database_errors, prepared, link.pipeline():
            for cursor, (statement, parameters, _) in zip(cursors, queue, strict=True):
                execute(cursor, statement, parameters)
        for cursor, (statement, _, rows) in zip(cursors, queue, strict=True):
            rows.extend(results(cursor, statement))


def can_pipeline() -> bool:
    connection = connections[DEFAULT_DB_ALIAS]
    # Django's log of queries cannot show those in a pipeline.
    in_use = connection.in_atomic_block or connection.queries_logged
    return connection.vendor == "postgresql" and not in_use and connection.get_autocommit()


@contextmanager
def pipelined(settings: Mapping[str, str], *, small: bool) -> Iterator[Pipeline]:
    """An outermost `atomic` block, under PostgreSQL's `settings`. See `can_pipeline`.

    `small` statements, on a few rows by key, keep their plans on each connection.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    with transaction.atomic():
        # psycopg would give BEGIN and COMMIT a round trip each. Django still rolls back, and
        # runs the `on_commit` hooks.
        connection.connection.autocommit = True
        if small:
            age_plans(connection)
        pipeline = _Queued(connection, prepare=small)
        pipeline.send(_BEGIN)
        pipeline.send(_set_local(*(_PLAN_BY_KEY.items() if small else ()), *settings.items()))
        yield pipeline
        pipeline.send(_COMMIT)
        pipeline.flush()


@cache
def _set_local(*settings: tuple[str, str]) -> Statement:
    return Statement(lambda: sa.text(local_settings_sql(dict(settings))))


@cache
def _next_ids(model: type[models.Model]) -> Statement:
    options = model._meta
    sequence = sa.select(sa.func.pg_get_serial_sequence(options.db_table, options.pk.column))
    times = sa.func.generate_series(1, sa.cast(sa.bindparam("count"), sa.Integer()))
    drawn = sa.select(sa.func.nextval(sequence.scalar_subquery())).select_from(times)
    return Statement(lambda: drawn)


@cache
def _last_id(model: type[models.Model]) -> Statement:
    """Never that of a deleted row, which `sqlite_sequence` remembers."""
    sequence = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq")).c
    given = sa.select(sequence.seq).where(sequence.name == model._meta.db_table)
    stored = sa.select(sa.func.max(table_of(model).c[model._meta.pk.attname]))
    last = (sa.func.coalesce(each.scalar_subquery(), 0) for each in (given, stored))
    highest = sa.select(sa.func.max(*last))
    return Statement(lambda: highest)

"""Keeps PostgreSQL's timeouts in force, on a session of our own or through a pooler.

A pooler refuses them as start-up parameters, and would pass a `SET` on to its other clients. So
there they travel with the first statement of each transaction, and end with it.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.pq import PipelineStatus, TransactionStatus

from recalc.sql import SILENCE_MS, local_settings_sql


class Timeouts(NamedTuple):
    """In ms, where 0 is none."""

    statement_timeout: int = 20_000
    lock_timeout: int = 0
    idle_in_transaction_session_timeout: int = SILENCE_MS


USUAL = Timeouts()
NONE = Timeouts(0, 0, 0)

_ABOUT_SESSION = """
    SELECT pg_backend_pid(), array_agg(name) FROM pg_settings
    WHERE name = ANY(%s) AND source IN ('client', 'user', 'database user')
"""


def use_timeouts(connection: BaseDatabaseWrapper, timeouts: Timeouts) -> None:
    """They hold until the next call, and outlast a reconnection."""
    if connection.vendor == "postgresql":
        _keeper_of(connection).change(timeouts)


def start_session(connection: BaseDatabaseWrapper) -> None:
    _keeper_of(connection).start_session()


def _keeper_of(connection: BaseDatabaseWrapper) -> "_Keeper":
    wrappers = connection.execute_wrappers
    if not wrappers or not isinstance(wrappers[0], _Keeper):
        wrappers.insert(0, _Keeper(connection))  # `execute_wrapper()` pops the last
    assert isinstance(wrappers[0], _Keeper)  # noqa: S101
    return wrappers[0]


class _Keeper:
    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self._connection = connection
        self._timeouts = USUAL
        self._pooled = False
        # What the operator has set, in the URL or for the role.
        self._overridden: list[str] = []

    def start_session(self) -> None:
        link = self._connection.connection
        with self._connection.wrap_database_errors:
            backend, overridden = link.execute(_ABOUT_SESSION, [list(Timeouts._fields)]).fetchone()
            # A pooler greets its clients with a process id of its own making.
            self._pooled, self._overridden = backend != link.info.backend_pid, overridden or []
            self._set_for_session()

    def change(self, timeouts: Timeouts) -> None:
        if timeouts == self._timeouts:
            return
        self._timeouts = timeouts
        try:
            self._set_for_session()
        except psycopg.OperationalError:
            self._connection.close()  # the next session starts with them

    def _set_for_session(self) -> None:
        if self._connection.connection is not None and not self._pooled:
            self._connection.connection.execute(
                "".join(
                    f"RESET {name};" if ms is None else f"SET {name} = {ms};"
                    for name, ms in self._values().items()
                )
            )

    def _values(self) -> dict[str, int | None]:
        kept = [] if self._timeouts == NONE else self._overridden
        return self._timeouts._asdict() | dict.fromkeys(kept)

    def __call__(
        self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        link = self._connection.connection
        if not self._pooled or link.pgconn.transaction_status != TransactionStatus.IDLE:
            return execute(sql, params, many, context)
        values = {name: ms for name, ms in self._values().items() if ms is not None}
        if self._timeouts == NONE and link.autocommit:
            # CREATE INDEX CONCURRENTLY must come alone.
            return execute(sql, params, many, context)
        cursor = context["cursor"].cursor
        in_pipeline = link.pgconn.pipeline_status != PipelineStatus.OFF
        if isinstance(cursor, psycopg.ClientCursor) and not in_pipeline and not many:
            # Unlike a SELECT, these may precede the choice of an isolation level.
            prefix = "".join(f"SET LOCAL {name} = {ms};" for name, ms in values.items())
            result = execute(prefix + sql, params, many, context)
            cursor.set_result(len(values))
            return result
        pipeline = nullcontext() if in_pipeline else link.pipeline()
        with self._connection.wrap_database_errors, pipeline:
            link.execute(local_settings_sql(values))
            return execute(sql, params, many, context)

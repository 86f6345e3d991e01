"""Statements that PostgreSQL plans once for each connection."""

from collections.abc import Callable
from threading import local
from typing import Any

import sqlalchemy as sa
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from sqlalchemy.dialects.postgresql import psycopg

from recalc.sql.statement import Row, Statement, fetch


class PreparedStatement(Statement):
    """For a statement on a few rows by key, which takes longer to plan than to run.

    Not for sets: a plan made while a table was small would be kept as the table grows. Nothing is
    prepared unless the database's `OPTIONS` give a `prepare_threshold`.
    """

    dialects = Statement.dialects | {
        "postgresql": psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
    }

    def __init__(self, build: Callable[[], sa.ClauseElement]) -> None:
        super().__init__(build)
        self._plain = Statement(build)
        self._thread = local()

    def __call__(self, **parameters: Any) -> list[Row]:
        # Django's log of queries cannot show a prepared one.
        if connections[DEFAULT_DB_ALIAS].queries_logged:
            return self._plain(**parameters)
        return super().__call__(**parameters)

    def _run(self, connection: BaseDatabaseWrapper, sql: str, values: list[Any]) -> list[Row]:
        if connection.vendor != "postgresql":
            return super()._run(connection, sql, values)
        connection.close_if_health_check_failed()
        connection.ensure_connection()
        # Django's own cursors bind on the client. One that is kept also keeps its adapters.
        cursor = getattr(self._thread, "cursor", None)
        if cursor is None or cursor.connection is not connection.connection:
            cursor = self._thread.cursor = connection.Database.RawCursor(connection.connection)  # type: ignore[attr-defined]
        return fetch(connection.make_cursor(cursor), sql, values)

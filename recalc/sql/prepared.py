"""Statements that PostgreSQL plans once for each connection."""

from collections.abc import Callable
from threading import local
from typing import Any

import sqlalchemy as sa
from django.db.backends.base.base import BaseDatabaseWrapper
from sqlalchemy.dialects.postgresql import psycopg

from recalc.sql.statement import Row, Statement, fetch

_SERVER_BINDING = psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class PreparedStatement(Statement):
    """For a statement on a few rows by key, which takes longer to plan than to run.

    Not for sets: a plan made while a table was small would be kept as the table grows. Nothing is
    prepared unless the database's `OPTIONS` give a `prepare_threshold`.
    """

    def __init__(self, build: Callable[[], sa.ClauseElement]) -> None:
        super().__init__(build)
        self._thread = local()

    def _run(self, connection: BaseDatabaseWrapper, parameters: dict[str, Any]) -> list[Row]:
        # Django's log of queries cannot show a prepared one.
        if connection.vendor != "postgresql" or connection.queries_logged:
            return super()._run(connection, parameters)
        connection.close_if_health_check_failed()
        # Django's own cursors bind on the client. One that is kept also keeps its adapters.
        cursor = getattr(self._thread, "cursor", None)
        if cursor is None or cursor.cursor.connection is not connection.connection:
            connection.ensure_connection()
            raw = connection.Database.RawCursor(connection.connection)  # type: ignore[attr-defined]
            cursor = self._thread.cursor = connection.make_cursor(raw)
        link = connection.connection
        usual_threshold = link.prepare_threshold
        link.prepare_threshold = connection.settings_dict["OPTIONS"].get("prepare_threshold")
        try:
            return fetch(cursor, self._compiled_for(_SERVER_BINDING), parameters)
        finally:
            link.prepare_threshold = usual_threshold

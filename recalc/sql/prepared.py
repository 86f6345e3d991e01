"""Statements that PostgreSQL plans once for each connection."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from threading import local
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from sqlalchemy.dialects.postgresql import psycopg

from recalc.sql.statement import Row, Statement, fetch

SERVER_BINDING = psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]

REPLAN_FACTOR = 8

_thread = local()


class PreparedStatement(Statement):
    """For a statement on a few rows by key, which takes longer to plan than to run.

    Not for sets: a plan made while a table was small would be kept as the table grows. Nothing is
    prepared unless the database's `OPTIONS` give a `prepare_threshold`.
    """

    def _run(self, connection: BaseDatabaseWrapper, parameters: dict[str, Any]) -> list[Row]:
        # Django's log of queries cannot show a prepared one.
        if connection.vendor != "postgresql" or connection.queries_logged:
            return super()._run(connection, parameters)
        connection.close_if_health_check_failed()
        connection.ensure_connection()
        compiled = self.compiled_for(SERVER_BINDING)
        with preparing(connection):
            return fetch(raw_cursor(connection, keep_as=compiled.sql), compiled, parameters)


def raw_cursor(connection: BaseDatabaseWrapper, *, keep_as: Hashable | None) -> CursorWrapper:
    """Django's own cursors bind on the client. One that is kept also keeps its adapters."""
    _follow(connection)
    cursor: CursorWrapper | None = _thread.cursors.get(keep_as)
    if cursor is None:
        raw = connection.Database.RawCursor(connection.connection)  # type: ignore[attr-defined]
        cursor = connection.make_cursor(raw)
        if keep_as is not None:
            _thread.cursors[keep_as] = cursor
    return cursor


def age_plans(connection: BaseDatabaseWrapper) -> None:
    """Count a use of the connection's plans, and drop them ever more seldom.

    A plan made for a table of a few rows may read all of it. PostgreSQL would keep that until it
    next analyzes the table, by when a new site may have taken a great many. A table last analyzed
    with only dead rows still seems empty to a new plan, and does have to wait for that.
    """
    _follow(connection)
    _thread.uses += 1
    if _thread.uses == _thread.replan_at:
        _thread.replan_at *= REPLAN_FACTOR
        with connection.cursor() as cursor:
            cursor.execute("DISCARD PLANS")


def _follow(connection: BaseDatabaseWrapper) -> None:
    if getattr(_thread, "link", None) is not connection.connection:
        _thread.link, _thread.cursors = connection.connection, {}
        _thread.uses, _thread.replan_at = 0, REPLAN_FACTOR


@contextmanager
def preparing(connection: BaseDatabaseWrapper) -> Iterator[None]:
    link = connection.connection
    usual_threshold = link.prepare_threshold
    link.prepare_threshold = connection.settings_dict["OPTIONS"].get("prepare_threshold")
    try:
        yield
    finally:
        link.prepare_threshold = usual_threshold

"""Adjusts PostgreSQL connections around requests and migrations."""

from typing import Any

from django.core.signals import request_started
from django.db import close_old_connections, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate
from django.dispatch import receiver

from recalc.compat.django import spare_health_check

# It runs at the end of each request too, and the receiver below covers the time in between.
request_started.disconnect(close_old_connections)


@receiver(request_started)
def trust_quiet_connection(**_: Any) -> None:
    spare_health_check()


@receiver(connection_created)
def forget_other_statements(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Under a threshold, psycopg would keep the text and values of the last 100 statements."""
    if connection.vendor == "postgresql":
        connection.connection.prepare_threshold = None


@receiver(pre_migrate)
def lift_statement_timeout(using: str, **_: Any) -> None:
    """Let a migration take as long as it needs, as building an index on a large table can."""
    _on_postgresql(using, "SET statement_timeout = 0")


@receiver(post_migrate)
def restore_statement_timeout(using: str, **_: Any) -> None:
    _on_postgresql(using, "RESET statement_timeout")


def _on_postgresql(alias: str, statement: str) -> None:
    if connections[alias].vendor == "postgresql":
        with connections[alias].cursor() as cursor:
            cursor.execute(statement)

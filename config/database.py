"""Adjusts PostgreSQL connections around requests and migrations."""

from typing import Any

from django.core.signals import request_started
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models.signals import post_migrate, pre_migrate
from django.dispatch import receiver
from urllib3.util import wait_for_read


@receiver(request_started)
def spare_health_check(**_: Any) -> None:
    """An idle connection has something to read only once it is ended, so a quiet one is sound."""
    connection = connections[DEFAULT_DB_ALIAS]
    link = connection.connection
    if connection.vendor == "postgresql" and link is not None and not link.closed:
        connection.health_check_done = not wait_for_read(link, timeout=0)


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

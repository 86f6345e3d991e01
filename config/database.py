"""Looks after database connections: as they open, between requests, and around migrations."""

import select
from typing import Any

from django.core.signals import request_started
from django.db import DEFAULT_DB_ALIAS, close_old_connections, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate
from django.dispatch import receiver

from config import timeouts

# It runs at the end of each request too, and `drop_ended_connection` covers the time in between.
request_started.disconnect(close_old_connections)


@receiver(request_started)
def drop_ended_connection(**_: Any) -> None:
    """An idle connection has something to read only once it is ended. Asking takes no query."""
    connection = connections[DEFAULT_DB_ALIAS]
    link = connection.connection
    if connection.vendor == "postgresql" and link is not None and not link.closed:
        watch = select.poll()
        watch.register(link, select.POLLIN)
        if watch.poll(0):
            connection.close()


@receiver(connection_created)
def start_session(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "postgresql":
        # Under a threshold, psycopg would keep the text and values of the last 100 statements.
        connection.connection.prepare_threshold = None
        timeouts.start_session(connection)


@receiver(pre_migrate)
def lift_timeouts(using: str, **_: Any) -> None:
    """Let a migration take as long as it needs, as building an index on a large table can."""
    timeouts.use_timeouts(connections[using], timeouts.NONE)


@receiver(post_migrate)
def restore_timeouts(using: str, **_: Any) -> None:
    timeouts.use_timeouts(connections[using], timeouts.USUAL)

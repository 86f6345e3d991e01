"""Tells a sound connection from an ended one without a round trip."""

import select

from django.db import DEFAULT_DB_ALIAS, connections


def spare_health_check() -> None:
    """An idle connection has something to read only once it is ended, so a quiet one is sound.

    Call it after `close_old_connections()`, which would have Django send `SELECT 1`.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    link = connection.connection
    if connection.vendor == "postgresql" and link is not None and not link.closed:
        watch = select.poll()
        watch.register(link, select.POLLIN)
        connection.health_check_done = not watch.poll(0)

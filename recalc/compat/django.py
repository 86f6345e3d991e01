"""What the engine needs of Django, for which Django has no public way."""

import select
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models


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


def add_indexes(model: type[models.Model], *indexes: models.Index) -> None:
    """Add to a finished model's `Meta.indexes`, where `makemigrations` sees them."""
    options = model._meta
    options.indexes = options.original_attrs["indexes"] = [*options.indexes, *indexes]


def open_atomic_blocks() -> list[Any]:
    """The `atomic` blocks that this thread is in, the innermost last."""
    return connections[DEFAULT_DB_ALIAS].atomic_blocks

"""What the engine needs of Django, for which Django has no public way."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models


def add_indexes(model: type[models.Model], *indexes: models.Index) -> None:
    """Add to a finished model's `Meta.indexes`, where `makemigrations` sees them."""
    options = model._meta
    options.indexes = options.original_attrs["indexes"] = [*options.indexes, *indexes]


def open_atomic_blocks() -> list[Any]:
    """The `atomic` blocks that this thread is in, the innermost last."""
    return connections[DEFAULT_DB_ALIAS].atomic_blocks

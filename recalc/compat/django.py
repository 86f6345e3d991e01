"""What the engine needs of Django, for which Django has no public way."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models, router, transaction
from django.db.models.sql import Query


def add_indexes(model: type[models.Model], *indexes: models.Index) -> None:
    """Add to a finished model's `Meta.indexes`, where `makemigrations` sees them."""
    options = model._meta
    options.indexes = options.original_attrs["indexes"] = [*options.indexes, *indexes]


def query_parts(holder: Any) -> list[Any]:
    """The conditions, columns and ordering of a queryset or a subquery. Anything else has none."""
    query: Any = getattr(holder, "query", holder)
    if not isinstance(query, Query):
        return []
    return [query.where, *query.select, *query.annotations.values(), *query.order_by]


def filtered_fields(rows: models.QuerySet[Any]) -> list["models.Field[Any, Any]"]:
    """The fields of its own model that a queryset's conditions compare."""
    where: Any = rows.query.where
    parts = (part for leaf in where.leaves() if hasattr(leaf, "flatten") for part in leaf.flatten())
    read = {getattr(part, "target", None) for part in parts}
    return [field for field in rows.model._meta.concrete_fields if field in read]


@contextmanager
def snapshot_transaction() -> Iterator[None]:
    """An outermost `atomic` whose reads see one moment, and which takes no lock to begin."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    if connection.vendor == "sqlite":
        holder, name, mode = connection, "transaction_mode", "DEFERRED"
    else:
        # psycopg puts it into its BEGIN, which spares a round trip.
        holder, name = connection.connection, "isolation_level"
        mode = connection.Database.IsolationLevel.REPEATABLE_READ
    usual = getattr(holder, name)
    setattr(holder, name, mode)
    try:
        with transaction.atomic():
            yield
    finally:
        with suppress(connection.Database.Error):  # The connection is lost.
            setattr(holder, name, usual)


_on_primary: ContextVar[bool] = ContextVar("on_primary", default=False)


class _PrimaryRouter:
    def db_for_read(self, model: type[models.Model], **hints: Any) -> str | None:
        return router.db_for_write(model, **hints) if _on_primary.get() else None


_PRIMARY_ROUTER = _PrimaryRouter()


@contextmanager
def reading_the_primary() -> Iterator[None]:
    """Overrule the project's routers, as a replica may lack the very write that is being served."""
    if router.routers and _PRIMARY_ROUTER not in router.routers:
        router.routers.insert(0, _PRIMARY_ROUTER)
    token = _on_primary.set(True)
    try:
        yield
    finally:
        _on_primary.reset(token)

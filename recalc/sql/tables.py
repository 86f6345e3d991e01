"""SQLAlchemy tables derived from Django models, whose migrations own the one schema."""

from typing import Any

import sqlalchemy as sa
from django.db import connection, models
from sqlalchemy.dialects.postgresql import INTERVAL, JSONB
from sqlalchemy.types import TypeEngine

# No lengths or precisions: a cast to such a type would cut a value that should be refused.
_TYPES: list[tuple[type["models.Field[Any, Any]"], TypeEngine[Any]]] = [
    (models.BooleanField, sa.Boolean()),
    (models.IntegerField, sa.BigInteger()),
    (models.DecimalField, sa.Numeric()),
    (models.FloatField, sa.Double()),
    (models.DateTimeField, sa.DateTime(timezone=True)),
    (models.DateField, sa.Date()),
    (models.TimeField, sa.Time()),
    (models.DurationField, INTERVAL()),
    (models.UUIDField, sa.Uuid()),
    (models.JSONField, JSONB()),
]

_tables: dict[type[models.Model], sa.Table] = {}


def table_of(model: type[models.Model]) -> sa.Table:
    """Always the same object, since a statement would take two for a join of two tables."""
    if model not in _tables:
        _tables.setdefault(model, _build(model))  # `cache` lets racing threads each keep their own
    return _tables[model]


def _build(model: type[models.Model]) -> sa.Table:
    columns = [
        sa.Column(field.column, _type_of(field), key=field.attname)
        for field in (model._meta.concrete_model or model)._meta.local_concrete_fields
    ]
    return sa.Table(model._meta.db_table, sa.MetaData(), *columns, implicit_returning=False)


def stored_columns(table: str) -> list[str]:
    """Those that the database has now. Django's introspection would parse the table's SQL."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)} LIMIT 0")  # noqa: S608
        return [name for name, *_ in cursor.description]


def _type_of(field: "models.Field[Any, Any]") -> TypeEngine[Any]:
    if isinstance(field, models.ForeignKey):
        return _type_of(field.target_field)
    return next((sql for kind, sql in _TYPES if isinstance(field, kind)), sa.Text())

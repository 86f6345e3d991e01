"""The only bridge between Django and SQLAlchemy.

Statements are built with SQLAlchemy Core from the models' own tables, compiled once for each
database, and run on Django's connection, so they take part in Django's transactions.
"""

from recalc.sql.constructs import among, fixed_point, json_rows, new_uuid, text_or_blank
from recalc.sql.lookups import one_of
from recalc.sql.pipeline import Pipeline
from recalc.sql.prepared import PreparedStatement
from recalc.sql.statement import (
    UNREADABLE,
    Row,
    Statement,
    TolerantStatement,
    as_json,
    insert_many,
    inserting,
    snapshot,
    update_many,
    updating,
)
from recalc.sql.tables import stored_columns, table_of
from recalc.sql.transactions import SILENCE_MS, local_settings_sql

__all__ = [
    "SILENCE_MS",
    "UNREADABLE",
    "Pipeline",
    "PreparedStatement",
    "Row",
    "Statement",
    "TolerantStatement",
    "among",
    "as_json",
    "fixed_point",
    "insert_many",
    "inserting",
    "json_rows",
    "local_settings_sql",
    "new_uuid",
    "one_of",
    "snapshot",
    "stored_columns",
    "table_of",
    "text_or_blank",
    "update_many",
    "updating",
]

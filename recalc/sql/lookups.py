"""An ORM `IN` for lists that are longer than SQLite's limit on parameters."""

from collections.abc import Collection
from typing import Any

from django.db.models import F, Q
from django.db.models.lookups import In

from recalc.sql.statement import as_json


class _InJson(In):
    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        column, parameters = self.process_lhs(compiler, connection)
        sql = f"{column} IN (SELECT value FROM json_each(%s))"  # noqa: S608 - values are bound
        return sql, [*parameters, as_json(self.rhs)]


def one_of(field: str, values: Collection[Any]) -> Q:
    return Q(_InJson(F(field), list(values)))

"""An ORM `IN` with one parameter: SQLite limits their number, and psycopg is slow over each."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import F, Q
from django.db.models.lookups import In

from recalc.sql.statement import as_json


class _InList(In):
    @property
    def _is_integers(self) -> bool:
        return {*map(type, self.rhs)} == {int}

    def get_prep_lookup(self) -> Any:
        return self.rhs if self._is_integers else super().get_prep_lookup()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        if not self.rhs:
            raise EmptyResultSet
        column, parameters = self.process_lhs(compiler, connection)
        if self._is_integers:
            array = "{" + ",".join(map(str, self.rhs)) + "}"
            return f"{column} = ANY(%s)", [*parameters, array]
        adapt = self.lhs.output_field.get_db_prep_value
        values = [adapt(value, connection, prepared=True) for value in self.rhs]
        return f"{column} = ANY(%s)", [*parameters, values]

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        column, parameters = self.process_lhs(compiler, connection)
        sql = f"{column} IN (SELECT value FROM json_each(%s))"  # noqa: S608 - values are bound
        return sql, [*parameters, as_json(self.rhs)]


def one_of(field: str, values: Collection[Any]) -> Q:
    return Q(_InList(F(field), list(values)))

"""The fenced, set-based writes of results and failures."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import orjson
import sqlalchemy as sa
from django.db import connection, models

from recalc.sql.constructs import differs, is_false, json_from_text, json_rows
from recalc.sql.results import encoder_of
from recalc.sql.statement import Row, Statement, as_json
from recalc.sql.tables import table_of

if TYPE_CHECKING:
    from recalc.models import Derived


class OutcomeWriter:
    """Each write returns `(key, changed)` for the rows that passed the fence."""

    def __init__(
        self,
        model: type["Derived"],
        results: Sequence["models.Field[Any, Any]"],
        memo_fields: Collection[str] = (),
    ) -> None:
        self._encoders = {field.attname: encoder_of(field) for field in results}
        self.result_fields = list(self._encoders)
        self.compared_fields = [name for name in self.result_fields if name not in memo_fields]
        self._table = table_of(model)
        self._key = self._table.c[model._meta.pk.attname]
        # The results are in the derived model's own table, or in a table of the source.
        self.results_model = results[0].model if results else model
        self.results_table = table_of(self.results_model)
        self.results_key = self.results_table.c[self.results_model._meta.pk.attname]
        self._settle = Statement(self._build_settle)
        self._fail = Statement(self._build_fail)
        self._compare = Statement(self._build_compare)
        self._write_columns = Statement(self._build_write_columns)

    def encode(self, key: Any, generation: int, result: Mapping[str, Any]) -> Row:
        """Make a row for `settle` or `compare`. Raises if the result cannot be stored."""
        values = [
            None if (value := result[name]) is None else encode(value)
            for name, encode in self._encoders.items()
        ]
        return key, generation, *values

    def compare(self, results: Sequence[Row]) -> dict[Any, list[str]]:
        """Name the fields in which each result differs from that stored for its generation."""
        return {
            key: list(compress(self.compared_fields, flags))
            for key, *flags in (self._compare(rows=as_json(results)) if results else [])
        }

    def settle(self, results: Sequence[Row], read_at_ms: int) -> list[Row]:
        """Write rows of key, generation and then the result fields."""
        return self._settle(rows=as_json(results), read_at_ms=read_at_ms) if results else []

    def write_columns(self, results: Sequence[Row]) -> set[Any]:
        """Store results in the source's own columns. Returns the keys whose values changed."""
        return {key for (key,) in self._write_columns(rows=as_json(results))}

    def fail(self, failures: Sequence[Row]) -> list[Row]:
        """Write rows of key, generation, message, code, details and the time of the retry.

        A row with no time of retry is parked.
        """
        return self._fail(rows=as_json(failures)) if failures else []

    def default_of(self, field: "models.Field[Any, Any]") -> sa.ColumnElement[Any]:
        default = field.get_default()
        if default is None:
            value = None
        elif isinstance(field, models.JSONField):
            value = orjson.dumps(default).decode()
        else:
            value = field.get_db_prep_save(default, connection)
        return sa.literal(value, self._table.c[field.attname].type)

    def _incoming(self, **columns: Any) -> sa.Subquery:
        return json_rows("rows", {"_key": self._key.type, "_generation": sa.BigInteger()} | columns)

    def _incoming_results(self) -> dict[str, sa.ColumnElement[Any]]:
        kinds = {name: self.results_table.c[name].type for name in self.result_fields}
        # JSON arrives as text, since SQLite does not extract a bare `true` or a float unharmed.
        texts = {name: sa.Text() for name, kind in kinds.items() if isinstance(kind, sa.JSON)}
        return {
            name: json_from_text(column) if name in texts else column
            for name, column in self._incoming(**kinds | texts).c.items()
        }

    def _build_compare(self) -> sa.ClauseElement:
        stored, new = self.results_table.c, self._incoming_results()
        flags = [differs(stored[name], new[name]) for name in self.compared_fields]
        return sa.select(self._key, *flags).where(
            self._key == new["_key"],
            self.results_key == new["_key"],
            self._table.c.settled_generation == new["_generation"],
            sa.or_(sa.false(), *flags),
        )

    def _build_write_columns(self) -> sa.ClauseElement:
        stored, new = self.results_table.c, self._incoming_results()
        changed = sa.or_(*(differs(stored[name], new[name]) for name in self.result_fields))
        update = self.results_table.update().where(self.results_key == new["_key"], changed)
        return update.values({name: new[name] for name in self.result_fields}).returning(
            self.results_key
        )

    def _build_settle(self) -> sa.ClauseElement:
        row, new = self._table.c, self._incoming_results()
        generation = new["_generation"]
        own = self.result_fields if self.results_table is self._table else []
        changed = sa.or_(
            row.settled_generation == 0,
            row.parked_generation > row.settled_generation,
            *(differs(row[name], new[name]) for name in self.compared_fields if name in own),
        )
        values: dict[str, Any] = {
            "settled_generation": generation,
            "changed_generation": sa.case((changed, generation), else_=row.changed_generation),
            # Any edit that this result lacks came after the snapshot.
            "stale_since_ms": sa.bindparam("read_at_ms"),
            "attempts": 0,
            "crashes": 0,
            "error": "",
            "error_code": "",
            "error_details": sa.null(),
        }
        # Not equality with the latest generation: that would starve a row under constant editing.
        fence = sa.and_(
            row.settled_generation < generation,
            row.parked_generation <= generation,
            row.generation >= generation,
        )
        return (
            self._table.update()
            .where(self._key == new["_key"], fence, is_false(row.frozen))
            .values(values | {name: new[name] for name in own})
            .returning(self._key, row.changed_generation == row.settled_generation)
        )

    def _build_fail(self) -> sa.ClauseElement:
        row = self._table.c
        new = self._incoming(
            message=sa.Text(),
            code=sa.Text(),
            details=row.error_details.type,
            retry_ms=sa.BigInteger(),
        ).c
        generation = new["_generation"]
        parks = new.retry_ms.is_(None)
        changed = parks & sa.or_(
            row.parked_generation <= row.settled_generation, row.error != new.message
        )
        # A failure counts only while its generation is the latest: an edit may have fixed it.
        fence = sa.and_(
            row.generation == generation,
            row.settled_generation < generation,
            row.parked_generation < generation,
        )
        return (
            self._table.update()
            .where(self._key == new["_key"], fence, is_false(row.frozen))
            .values(
                parked_generation=sa.case((parks, generation), else_=row.parked_generation),
                changed_generation=sa.case((changed, generation), else_=row.changed_generation),
                not_before_ms=sa.func.coalesce(new.retry_ms, row.not_before_ms),
                attempts=row.attempts + 1,
                crashes=0,
                error=new.message,
                error_code=new.code,
                error_details=new.details,
            )
            .returning(self._key, row.changed_generation == row.generation)
        )

"""Results in a model's own columns, from a function or from ORM expressions."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, Unpack

from django.db.models import Expression, prefetch_related_objects

from recalc.declarations import expressions
from recalc.declarations.base import DeclaredJob, Options
from recalc.engine.compute import NOTHING
from recalc.errors import PermanentError
from recalc.job import register
from recalc.sql import one_of
from recalc.states import EXPIRES
from recalc.watching.inbox import rows_of
from recalc.watching.paths import Model, Path
from recalc.watching.watches import Lookup

Input = TypeVar("Input")
Formula = Callable[[Any], Mapping[str, Any]]


class ColumnJob(DeclaredJob[Input]):
    def __init__(
        self, default_name: str, source: Model, fields: Sequence[str], options: Options
    ) -> None:
        if isinstance(fields, str) or not fields:
            raise TypeError("Name the fields that hold the result, in a list.")
        super().__init__(default_name, source._meta.pk, options)
        self._source = source
        self.columns = tuple(fields)

    @property
    def source(self) -> Model:
        return self._source

    @cached_property
    def _attnames(self) -> dict[str, str]:
        return {name: self.source._meta.get_field(name).attname for name in self.columns}  # type: ignore[union-attr]


class FunctionJob(ColumnJob[Any]):
    def __init__(
        self,
        formula: Formula,
        source: Model,
        fields: Sequence[str],
        depends_on: Sequence[str | Lookup],
        options: Options,
    ) -> None:
        if isinstance(depends_on, str):
            raise TypeError("Give depends_on as a list of paths.")
        super().__init__(formula.__name__, source, fields, options)
        self._formula = formula
        self.depends_on = tuple(depends_on)

    def __call__(self, instance: Any) -> Mapping[str, Any]:
        """The function itself, which stores nothing."""
        return self._formula(instance)

    @cached_property
    def _prefetched(self) -> list[str]:
        paths = (Path(self.source, path) for path in self.depends_on or () if isinstance(path, str))
        return sorted({"__".join(path.accessors) for path in paths} - {""})

    def load(self, keys: Sequence[Any]) -> Mapping[Any, Any]:
        instances = list(rows_of(self.source).filter(one_of("pk", keys)))
        prefetch_related_objects(instances, *self._prefetched)
        return dict.fromkeys(keys) | {instance.pk: instance for instance in instances}

    def compute(self, data: Any) -> Mapping[str, Any]:
        if data is None:
            return NOTHING
        result = self._formula(data)
        if not isinstance(result, Mapping) or result.keys() - {EXPIRES} != self._attnames.keys():
            raise PermanentError(f"{self.name} must return a dict of {', '.join(self.columns)}.")
        # A foreign key may be given as its instance.
        return {
            self._attnames.get(name, name): getattr(value, "pk", value)
            for name, value in result.items()
        }


class ExpressionJob(ColumnJob[Mapping[str, Any]]):
    def __init__(
        self,
        source: Model,
        values: Mapping[str, Expression],
        depends_on: Sequence[str | Lookup],
        options: Options,
    ) -> None:
        super().__init__(
            "_".join([str(source._meta.model_name), *values]), source, list(values), options
        )
        self._values = values
        self._also = depends_on
        self.version += expressions.fingerprint(values.values())

    @cached_property
    def depends_on(self) -> Sequence[Any]:  # type: ignore[override]
        lookups = (
            text for value in self._values.values() for text in expressions.lookups_in(value)
        )
        return [*(Path(self.source, text, lookup=True) for text in lookups), *self._also]

    def load(self, keys: Sequence[Any]) -> Mapping[Any, Mapping[str, Any]]:
        rows = rows_of(self.source).filter(one_of("pk", keys)).order_by()
        results: dict[Any, dict[str, Any]] = {}
        # A query for each, as aggregates over different relations would multiply each other's rows.
        for name, value in self._values.items():
            computed = rows.values("pk").annotate(_result=expressions.unjoined(self.source, value))
            for key, result in computed.values_list("pk", "_result"):
                results.setdefault(key, {})[self._attnames[name]] = result
        return {key: results.get(key, NOTHING) for key in keys}

    def compute(self, data: Mapping[str, Any]) -> Mapping[str, Any]:
        return data


def derived(
    model: Model,
    *,
    fields: Sequence[str],
    depends_on: Sequence[str | Lookup],
    **options: Unpack[Options],
) -> Callable[[Formula], FunctionJob]:
    """Keep `fields` of each row equal to what the decorated function returns for it."""
    return lambda formula: register(FunctionJob(formula, model, fields, depends_on, options))


def annotated(
    model: Model, /, *, depends_on: Sequence[str | Lookup] = (), **given: Any
) -> ExpressionJob:
    """Keep each named field equal to its expression. `depends_on` adds what subqueries read.

    Any other argument is an option, as for `derived`.
    """
    values = {name: value for name, value in given.items() if hasattr(value, "resolve_expression")}
    options: Any = {name: value for name, value in given.items() if name not in values}
    return register(ExpressionJob(model, values, depends_on, options))

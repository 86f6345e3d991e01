"""Results in a model's columns, from a function or from ORM expressions."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from django.db import models
from django.db.models import Expression

from recalc.compat.prefetch import prefetch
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

if TYPE_CHECKING:
    from recalc.models import Derived

Input = TypeVar("Input")
Formula = Callable[[Any], Mapping[str, Any]]


class ColumnJob(DeclaredJob[Input]):
    def __init__(
        self,
        default_name: str,
        source: Model,
        fields: Sequence[str],
        into: "type[Derived] | None",
        options: Options,
    ) -> None:
        if isinstance(fields, str) or not fields:
            raise TypeError("Name the fields that hold the result, in a list.")
        super().__init__(default_name, options)
        self.source, self._fields = source, tuple(fields)
        self._holder = into or source
        if into:
            _require_holder(into, source, fields)
            self.model = into
        else:
            self.model, self.columns = self._state_model(source._meta.pk), self._fields

    @cached_property
    def _attnames(self) -> dict[str, str]:
        return {name: self._holder._meta.get_field(name).attname for name in self._fields}  # type: ignore[union-attr]


def _require_holder(into: Any, source: Model, fields: Sequence[str]) -> None:
    from recalc.models import Derived

    if not issubclass(into, Derived) or into._meta.pk.related_model is not source:
        raise TypeError(
            f"{into.__name__} must subclass recalc.models.Derived, and its primary key must be a "
            f"OneToOneField to {source.__name__}."
        )
    own = [field.name for field in into.result_fields()]
    if set(fields) != set(own):
        raise TypeError(f"The result's fields must be those of {into.__name__}: {', '.join(own)}.")


class FunctionJob(ColumnJob[Any]):
    def __init__(
        self,
        formula: Formula,
        source: Model,
        fields: Sequence[str],
        depends_on: Sequence[str | Lookup],
        into: "type[Derived] | None",
        options: Options,
    ) -> None:
        if isinstance(depends_on, str):
            raise TypeError("Give depends_on as a list of paths.")
        super().__init__(formula.__name__, source, fields, into, options)
        self._formula = formula
        self.depends_on = tuple(depends_on)

    def __call__(self, instance: Any) -> Mapping[str, Any]:
        """The function itself, which stores nothing."""
        return self._formula(instance)

    @cached_property
    def _prefetched(self) -> list[list[str]]:
        paths = (Path(self.source, path) for path in self.depends_on or () if isinstance(path, str))
        return [path.accessors for path in paths]

    def load(self, keys: Sequence[Any]) -> Mapping[Any, Any]:
        instances = list(rows_of(self.source).filter(one_of("pk", keys)))
        prefetch(instances, self._prefetched, one_of)
        return dict.fromkeys(keys) | {instance.pk: instance for instance in instances}

    def compute(self, data: Any) -> Mapping[str, Any]:
        if data is None:
            return NOTHING
        result = self._formula(data)
        if not isinstance(result, Mapping) or result.keys() - {EXPIRES} != self._attnames.keys():
            raise PermanentError(f"{self.name} must return a dict of {', '.join(self._fields)}.")
        return {
            self._attnames.get(name, name): (
                self._key_of(name, value) if isinstance(value, models.Model) else value
            )
            for name, value in result.items()
        }

    def _key_of(self, name: str, instance: models.Model) -> Any:
        """A foreign key may be given as its instance."""
        field: Any = self._holder._meta.get_field(name)
        return getattr(instance, field.target_field.attname)


class ExpressionJob(ColumnJob[Mapping[str, Any]]):
    def __init__(
        self,
        source: Model,
        values: Mapping[str, Expression],
        depends_on: Sequence[str | Lookup],
        into: "type[Derived] | None",
        options: Options,
    ) -> None:
        if any(map(expressions.has_window, values.values())):
            raise TypeError("A window function would see only its batch of rows. Use a Subquery.")
        name = "_".join([str(source._meta.model_name), *values])
        super().__init__(name, source, list(values), into, options)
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
    into: "type[Derived] | None" = None,
    **options: Unpack[Options],
) -> Callable[[Formula], FunctionJob]:
    """Keep `fields` of each row equal to what the decorated function returns for it.

    For a model with no column to spare, the fields are those of the model `into`.
    """
    return lambda formula: register(FunctionJob(formula, model, fields, depends_on, into, options))


def annotated(
    model: Model,
    /,
    *,
    depends_on: Sequence[str | Lookup] = (),
    into: "type[Derived] | None" = None,
    **given: Any,
) -> ExpressionJob:
    """Keep each named field equal to its expression. `depends_on` adds what subqueries read.

    Any other argument is an option, as for `derived`.
    """
    values = {name: value for name, value in given.items() if hasattr(value, "resolve_expression")}
    options: Any = {name: value for name, value in given.items() if name not in values}
    return register(ExpressionJob(model, values, depends_on, into, options))

"""Follows a path such as `items__product__price` from table to table."""

from collections import deque
from collections.abc import Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from django.core.exceptions import ImproperlyConfigured
from django.db import models

from recalc.compat.django import filtered_fields

if TYPE_CHECKING:
    Column = models.Field[Any, Any]
else:
    Column = models.Field
Model = type[models.Model]


class Hop(NamedTuple):
    """Two rows are related where these columns of their tables are equal."""

    near: Column
    far: Column


class Read(NamedTuple):
    """A column, and the hops that lead from the source to its table."""

    hops: tuple[Hop, ...]
    column: Column


class Path:
    """A path that ends in a relation reads the whole of the related rows.

    A `lookup` is a path in an ORM expression. It may end in a transform or a comparison, and reads
    of a final relation only which rows are in it.
    """

    def __init__(self, source: Model, text: str, *, lookup: bool = False) -> None:
        self.reads: list[Read] = []
        # The attributes that lead to the last related rows, as `prefetch_related` takes them.
        self.accessors: list[str] = []
        self._hops: tuple[Hop, ...] = ()
        self._table = table_model(source)
        model: Model | None = source
        for name in text.split("__"):
            field = _find(model, name) if model else None
            if field is None and lookup:
                return
            if field is None:
                raise ImproperlyConfigured(f"In {text!r}, {_unknown(model, name)}")
            model = self._follow(field, name, text)
            if model and not lookup and (field.one_to_many or field.many_to_many):
                # The default manager, such as one that hides deleted rows, chooses among them.
                for column in filtered_fields(model._default_manager.all()):
                    self.reads += self._way_to(column)[1]
        if model and not lookup:
            for column in model._meta.concrete_fields:
                self.reads += self._way_to(column)[1]

    def _follow(self, field: Any, name: str, text: str) -> Model | None:
        """Returns the model that the field leads to, if any."""
        if (
            field.concrete
            and not field.many_to_many
            and not (field.is_relation and name == field.name)
        ):
            self.reads += self._way_to(field)[1]
            return None
        hops = _hops_of(field)
        if not hops:
            raise ImproperlyConfigured(f"In {text!r}, {name} is of a kind that cannot be watched.")
        for hop in hops:
            way, reads = self._way_to(hop.near)
            self._hops, self._table = (*way, hop), table_model(hop.far.model)
            self.reads += *reads, Read(self._hops, hop.far)
        self.accessors.append(_accessor(field))
        related: Model = field.related_model
        return related

    def _way_to(self, column: Column) -> tuple[tuple[Hop, ...], list[Read]]:
        """An inherited column is in the table of a parent."""
        hops, table, owner = self._hops, self._table, table_model(column.model)
        reads: list[Read] = []
        while table is not owner:
            link = table._meta.get_ancestor_link(owner)
            hop = Hop(link, link.target_field) if link else Hop(table._meta.pk, owner._meta.pk)
            reads += Read(hops, hop.near), Read((*hops, hop), hop.far)
            hops, table = (*hops, hop), table_model(hop.far.model)
        return hops, [*reads, Read(hops, column)]


def table_model(model: Model) -> Model:
    return model._meta.concrete_model or model


def path_to(source: Model, table: str) -> str | None:
    """The shortest path whose reads include a table."""
    waiting: deque[tuple[Model, tuple[str, ...]]] = deque([(source, ())])
    seen = {source}
    while waiting:
        model, names = waiting.popleft()
        for field in model._meta.get_fields():
            if field.related_model and _hops_of(field):
                path = "__".join((*names, field.name))
                if any(r.column.model._meta.db_table == table for r in Path(source, path).reads):
                    return path
                if field.related_model not in seen:
                    seen.add(field.related_model)
                    waiting.append((field.related_model, (*names, field.name)))
    return None


def _hops_of(field: Any) -> list[Hop]:
    forward: Any = field if isinstance(field, models.Field) else getattr(field, "field", None)
    if isinstance(forward, models.ManyToManyField):
        through = cast("Any", forward.remote_field.through)._meta
        names = forward.m2m_field_name(), forward.m2m_reverse_field_name()
        own, other = map(through.get_field, names if field is forward else reversed(names))
        return [Hop(own.target_field, own), Hop(other, other.target_field)]
    if not isinstance(forward, models.ForeignKey):
        return []
    ends = forward, forward.target_field
    return [Hop(*ends) if field is forward else Hop(*reversed(ends))]


def _names(model: Model) -> Iterator[tuple[str, Any]]:
    yield "pk", model._meta.pk
    for field in model._meta.get_fields():
        for name in field.name, getattr(field, "attname", None), _accessor(field):
            if name:
                yield name, field


def _find(model: Model, name: str) -> Any:
    return dict(_names(model)).get(name)


def _accessor(field: Any) -> str:
    is_reverse = isinstance(field, models.ForeignObjectRel)
    return str(field.get_accessor_name() if is_reverse else field.name)


def _unknown(model: Model | None, name: str) -> str:
    if model is None:
        return f"{name} follows a field that is no relation."
    [closest] = get_close_matches(name, dict(_names(model)), 1, 0)
    return f"{model.__name__} has no field {name}. Did you mean {closest}?"

"""A watch is a table that a job reads, and the way from a change in it to the job's rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, TextField, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from recalc.watching.inbox import as_key, rows_of
from recalc.watching.paths import Column, Hop, Model, Path, Read, table_model

FEW_KEYS = 100


@dataclass(frozen=True)
class Lookup:
    """A table that a job reads by value, with no relation to follow, such as a table of rates.

    `covers` gets a queryset of changes, each with the old or new values of the text fields in
    `key` as attributes. It returns a condition that matches the source rows that they affect.
    By default, any change affects every row.
    """

    model: Model
    key: tuple[str, ...] = ()
    covers: Callable[[QuerySet[Any]], Q] = lambda changes: Q(Exists(changes))


@dataclass(frozen=True)
class Watch:
    # Its changes carry this name in the inbox. A direct watch has its job's name.
    name: str
    model: Model
    # The columns that a change records, old and new.
    key: tuple[Column, ...]
    # The columns that the job reads, and those in which it stores its result.
    inputs: frozenset[Column]
    results: frozenset[Column] = frozenset()
    # From the source to the key. Without hops or a lookup, the key is the source's own.
    hops: tuple[Hop, ...] = ()
    lookup: Lookup | None = None
    # Whether an update counts even if it changes nothing.
    every_write: bool = False

    @property
    def direct(self) -> bool:
        return not (self.hops or self.lookup)

    def covers(self, changes: QuerySet[Any]) -> Q:
        """Match the source rows that the changes reach, working outwards from each row."""
        if self.lookup:
            # In a CASE, as PostgreSQL might try the cast on another watch's keys.
            values = Case(When(watch=self.name, then=_Json("key")))
            parts = {name: KT(f"_values__{index}") for index, name in enumerate(self.lookup.key)}
            texts = {name: Cast(part, TextField()) for name, part in parts.items()}
            return self.lookup.covers(changes.alias(_values=values).annotate(**texts))
        *way, last = self.hops or [Hop(self.key[0], self.key[0])]
        if not way:
            column = last.near.attname if self.hops else "pk"
            return Q(Exists(changes.filter(key=Cast(OuterRef(column), TextField()))))
        keys = _related(way, _outer(way)).values(_key=Cast(last.near.attname, TextField()))
        return Q(Exists(changes.filter(key__in=keys)))

    def reach(self, changes: QuerySet[Any], **bounds: Any) -> Q:
        """Like `covers`, but working inwards from the changes, which suits many rows.

        `bounds`, such as `lt=100`, are those that the caller puts on the source's key. A planner
        does not carry them into a subquery, and would gather every reached row for each chunk.
        """
        if self.lookup:
            return self.covers(changes)
        keys: Any = changes.values_list(as_key("key", self.key[0]), flat=True)
        # Spelled out, a key shows the planner whether it is in every row or in few.
        if bounds and len(few := list(keys[: FEW_KEYS + 1])) <= FEW_KEYS:
            keys = few
        for inner, outer in zip(self.hops[:0:-1], self.hops[-2::-1], strict=True):
            rows = rows_of(inner.near.model).filter(**{f"{inner.near.attname}__in": keys})
            if outer is self.hops[0] and outer.near.primary_key:
                rows = rows.filter(**{f"{outer.far.attname}__{k}": v for k, v in bounds.items()})
            keys = rows.values(outer.far.attname)
        return Q(**{f"{self.hops[0].near.attname if self.hops else 'pk'}__in": keys})

    def rows_read(self, source: Model, key: Any = None) -> QuerySet[Any]:
        """The watched rows that a source row reads: `key`, or else the row two queries out."""
        if self.lookup:
            return rows_of(self.model)
        hops = self.hops or [Hop(source._meta.pk, self.key[0])]
        if key is None:
            return _related(hops, _outer(hops))
        own = rows_of(source).filter(pk=key).order_by()
        return _related(hops, Subquery(own.values(hops[0].near.attname)[:1]))


class _Json(models.Func):
    template = "%(expressions)s"
    output_field = models.JSONField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="%(expressions)s::jsonb", **context)


def _outer(hops: Sequence[Hop]) -> Any:
    """Where the hops start, for `_related` inside one more subquery."""
    start: Any = hops[0].near.attname
    for _ in range(len(hops) + 1):
        start = OuterRef(start)
    return start


def _related(hops: Sequence[Hop], start: Any) -> QuerySet[Any]:
    rows = rows_of(hops[0].far.model).filter(**{hops[0].far.attname: start})
    for near, far in hops[1:]:
        rows = rows_of(far.model).filter(**{f"{far.attname}__in": rows.values(near.attname)})
    return rows


def watches_of(
    job: str, source: Model, depends_on: Iterable[str | Path | Lookup], results: Iterable[str]
) -> list[Watch]:
    """One watch for each table and key, however many paths read it."""
    lookups = [each for each in depends_on if isinstance(each, Lookup)]
    paths = [
        Path(source, p) if isinstance(p, str) else p
        for p in depends_on
        if not isinstance(p, Lookup)
    ]
    if lookups:
        paths.append(Path(source, "pk"))  # or nothing might report a new row
    touching = _by_watch(source, _touching_reads(job, source))
    inputs = _by_watch(source, (read for path in paths for read in path.reads))
    written = _by_watch(source, (read for name in results for read in Path(source, name).reads))
    watches = [
        Watch(
            " ".join([job, *(f"{_label(near)}={_label(far)}" for near, far in hops)]),
            table_model(key.model),
            (key,),
            inputs=frozenset(inputs[hops, key] | touching[hops, key]),
            results=frozenset(written[hops, key]),
            hops=hops,
            every_write=bool(touching[hops, key]),
        )
        for hops, key in {**touching, **inputs, **written}
    ]
    names = [f"{job} {lookup.model._meta.label_lower}" for lookup in lookups]
    return watches + [
        Watch(
            name if names.count(name) == 1 else f"{name} {place}",
            table_model(lookup.model),
            tuple(map(lookup.model._meta.get_field, lookup.key)),  # type: ignore[arg-type]
            inputs=frozenset(table_model(lookup.model)._meta.local_concrete_fields),
            lookup=lookup,
        )
        for place, (name, lookup) in enumerate(zip(names, lookups, strict=True))
    ]


def _label(column: Column) -> str:
    return f"{column.model._meta.label_lower}.{column.name}"


def _by_watch(
    source: Model, reads: Iterable[Read]
) -> dict[tuple[tuple[Hop, ...], Column], set[Column]]:
    columns: dict[tuple[tuple[Hop, ...], Column], set[Column]] = defaultdict(set)
    for way, column in reads:
        key = way[-1].far if way else source._meta.pk
        hops: list[Hop] = []
        for hop in way:
            # A table that is entered and left by one column need not be visited.
            hops.append(Hop(hops.pop().near, hop.far) if hops and hops[-1].far == hop.near else hop)
        is_direct = len(hops) == 1 and hops[0].near == source._meta.pk
        columns[() if is_direct else tuple(hops), key].add(column)
    return columns


def _touching_reads(job: str, source: Model) -> Iterator[Read]:
    from recalc.sources import Touching

    for model in apps.get_models():
        if issubclass(model, Touching) and job in model.touches:
            name = model.touches[job]
            key: Any = model._meta.pk if name == "pk" else model._meta.get_field(name)
            owner = table_model(key.model)
            to_key = Hop(source._meta.pk, key)
            for column in model._meta.concrete_fields:
                table = table_model(column.model)
                inherited = Hop(owner._meta.pk, table._meta.pk)
                yield Read((to_key,) if table is owner else (to_key, inherited), column)

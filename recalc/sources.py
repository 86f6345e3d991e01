"""Makes every ORM write to a model touch the rows that are derived from it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from django.db import models, transaction
from django.db.models.signals import class_prepared, pre_delete
from django.dispatch import receiver

from recalc.registry import jobs
from recalc.sql.lookups import one_of
from recalc.touching import touch_new

if TYPE_CHECKING:
    from recalc.job import Job

TouchingT = TypeVar("TouchingT", bound="Touching")


class _Link:
    """One job that reads a model, and the model's field that holds the job's key."""

    def __init__(self, model: type["Touching"], job_name: str, field_name: str) -> None:
        field = model._meta.pk if field_name == "pk" else model._meta.get_field(field_name)
        self.job: Job[Any] = jobs[job_name]
        self.name = field.name
        self.attname: str = field.attname  # type: ignore[union-attr]
        self.nullable = field.null
        self.is_source = issubclass(model, self.job.rows.source) and field is model._meta.pk

    def keys_of(self, objects: Iterable[models.Model]) -> set[Any]:
        keys = set()
        for item in objects:
            key = getattr(item, self.attname)
            if key is None and not self.is_source:
                # The related object may have been saved since it was assigned.
                key = getattr(getattr(item, self.name, None), "pk", None)
            keys.add(key)
        return {self.job.rows.parse_key(key) for key in keys - {None}}

    def keys_in(self, rows: models.QuerySet[Any]) -> set[Any]:
        return set(rows.order_by().values_list(self.attname, flat=True).distinct()) - {None}

    def touch_owners(self, rows: models.QuerySet[Any], also: Collection[Any] = ()) -> set[Any]:
        """Touch whatever owns `rows`. Once touched an owner is locked, and its rows stay put."""
        touched: set[Any] = set()
        while fresh := (self.keys_in(rows) | set(also)) - touched:
            self.job.touch_many(fresh)
            touched |= fresh
        return touched

    def before_delete(self, rows: models.QuerySet[Any]) -> set[Any]:
        if not self.is_source:
            return self.touch_owners(rows)
        keys = self.keys_in(rows)
        locked = self.job.rows.lock(keys)
        self.job.on_delete([row.key for row in locked], [row.key for row in locked if row.frozen])
        return keys


def _links(model: type["Touching"]) -> list[_Link]:
    return [_Link(model, job, field) for job, field in model.touches.items()]


def _stored(model: type["Touching"], pk: Any) -> models.QuerySet[Any]:
    return models.QuerySet(model).filter(pk__in=[pk] if pk is not None else [])


@contextmanager
def _saving(
    model: type["Touching"], objects: Sequence["Touching"], overwritten: models.QuerySet[Any]
) -> Iterator[None]:
    with transaction.atomic():
        sources = []
        for link in _links(model):
            if link.is_source:
                sources.append((link, link.touch_owners(overwritten)))
            else:
                link.touch_owners(overwritten, also=link.keys_of(objects))
        yield
        for link, existing in sources:
            if created := link.keys_of(objects) - existing:
                touch_new(link.job, created)


class TouchingQuerySet(models.QuerySet[TouchingT]):
    """`bulk_update` and the related managers end in these methods too."""

    def update(self, **kwargs: Any) -> int:
        if self.query.is_sliced or self.query.combinator:
            return super().update(**kwargs)  # Django refuses these, in its own words.
        with transaction.atomic():
            rows = self
            for link in _links(self.model):
                owners = link.touch_owners(self, also=self._destinations(link, kwargs))
                rows = rows._owned_by(link, owners)
            return models.QuerySet.update(rows, **kwargs)

    def delete(self) -> tuple[int, dict[str, int]]:
        if self.query.is_sliced or self.query.combinator:
            return super().delete()
        with transaction.atomic():
            rows = self
            for link in _links(self.model):
                rows = rows._owned_by(link, link.before_delete(self))
            return models.QuerySet.delete(rows)

    delete.queryset_only = True  # type: ignore[attr-defined]

    def bulk_create(
        self,
        objs: Iterable[TouchingT],
        batch_size: int | None = None,
        ignore_conflicts: bool = False,
        update_conflicts: bool = False,
        update_fields: Collection[str] | None = None,
        unique_fields: Collection[str] | None = None,
    ) -> list[TouchingT]:
        objects = list(objs)
        overwritten = models.QuerySet(self.model).none()
        if update_conflicts:
            overwritten = self._matching(objects, unique_fields or ["pk"])
        with _saving(self.model, objects, overwritten):
            created = super().bulk_create(
                objects,
                batch_size,
                ignore_conflicts,
                update_conflicts,
                update_fields,
                unique_fields,
            )
            if ignore_conflicts:
                self._adopt_new_sources()
            return created

    def _owned_by(self, link: _Link, owners: set[Any]) -> "TouchingQuerySet[TouchingT]":
        """Leave out any row that came to match after the touch, in another's transaction."""
        owned = one_of(link.attname, owners)
        return self.filter(owned | models.Q(**{link.attname: None}) if link.nullable else owned)

    def _destinations(self, link: _Link, values: dict[str, Any]) -> set[Any]:
        """The owners to which an update moves rows."""
        value = values.get(link.name, values.get(link.attname))
        if hasattr(value, "resolve_expression"):
            moved = self.order_by().annotate(_destination=value)
            return set(moved.values_list("_destination", flat=True)) - {None}
        return (
            {link.job.rows.parse_key(getattr(value, "pk", value))} if value is not None else set()
        )

    def _matching(self, objects: list[TouchingT], names: Collection[str]) -> models.QuerySet[Any]:
        rows = models.QuerySet(self.model)
        for name in names:
            field = self.model._meta.pk if name == "pk" else self.model._meta.get_field(name)
            values = {getattr(item, field.attname) for item in objects}  # type: ignore[union-attr]
            rows = rows.filter(one_of(name, values - {None}))
        return rows

    def _adopt_new_sources(self) -> None:
        """Find the new rows by their lack of a derived row, as Django is not told their keys."""
        for link in _links(self.model):
            if link.is_source:
                derived = link.job.model.objects.filter(pk=models.OuterRef("pk"))
                bare = models.QuerySet(self.model).filter(~models.Exists(derived))
                link.job.touch_many(link.keys_in(bare))


class Touching(models.Model):
    """A model that jobs read. `touches` maps each job's name to the field that holds its key."""

    touches: ClassVar[dict[str, str]] = {}

    objects = TouchingQuerySet.as_manager()

    class Meta:
        abstract = True
        # Related managers write through the base manager.
        base_manager_name = "objects"

    def save_base(self, *args: Any, **kwargs: Any) -> None:
        with _saving(type(self), [self], _stored(type(self), self.pk)):
            super().save_base(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        with transaction.atomic():
            _before_delete(self)
            return super().delete(*args, **kwargs)


def _before_delete(instance: Touching) -> None:
    for link in _links(type(instance)):
        link.before_delete(_stored(type(instance), instance.pk))


def _on_cascade(instance: Touching, origin: Any, **_: Any) -> None:
    model = type(instance)
    began_with = origin.model if isinstance(origin, models.QuerySet) else type(origin)
    for link in _links(model):
        if not issubclass(began_with, (model, link.job.rows.source)):
            link.before_delete(_stored(model, instance.pk))


@receiver(class_prepared)
def _watch_cascades(sender: type[models.Model], **_: Any) -> None:
    # A listener costs the model its fast deletes, so only one with another parent gets it.
    if issubclass(sender, Touching) and any(
        field.is_relation and not set(sender.touches.values()) >= {field.name}
        for field in sender._meta.fields
    ):
        pre_delete.connect(_on_cascade, sender=sender)

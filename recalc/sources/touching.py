"""Makes every ORM write to a model touch the rows that are derived from it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, TypeVar

from django.db import models, transaction
from django.db.models.fields.related import lazy_related_operation
from django.db.models.signals import class_prepared, pre_delete
from django.dispatch import receiver

from recalc.engine.backfill import without_derived_row
from recalc.engine.touch import touch, touch_new
from recalc.sources.links import Link, links_of, note
from recalc.sql.lookups import one_of

TouchingT = TypeVar("TouchingT", bound="Touching")


def _stored(model: type["Touching"], pk: Any) -> models.QuerySet[Any]:
    return models.QuerySet(model).filter(pk__in=[pk] if pk is not None else [])


@contextmanager
def _saving(
    model: type["Touching"], objects: Sequence["Touching"], overwritten: models.QuerySet[Any]
) -> Iterator[None]:
    with transaction.atomic():
        sources = []
        for link in links_of(model):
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
        self._result_cache = None
        with transaction.atomic():
            rows = self
            for link in links_of(self.model):
                owners = link.touch_owners(self, also=self._destinations(link, kwargs))
                rows = rows._owned_by(link, owners)
            return models.QuerySet.update(rows, **kwargs)

    def delete(self) -> tuple[int, dict[str, int]]:
        if self.query.is_sliced or self.query.combinator:
            return super().delete()
        self._result_cache = None
        with transaction.atomic():
            rows = self
            for link in links_of(self.model):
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
        overwritten = models.QuerySet[Any](self.model).none()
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
            if ignore_conflicts and any(item.pk is None for item in objects):
                self._adopt_new_sources()
            return created

    def _owned_by(self, link: Link, owners: set[Any]) -> "TouchingQuerySet[TouchingT]":
        """Leave out any row that came to match after the touch, in another's transaction."""
        owned = one_of(link.attname, owners)
        return self.filter(owned | models.Q(**{link.attname: None}) if link.nullable else owned)

    def _destinations(self, link: Link, values: dict[str, Any]) -> set[Any]:
        """The owners to which an update moves rows."""
        value: Any = values.get(link.name, values.get(link.attname))
        if hasattr(value, "resolve_expression"):
            return link.keys_in(self.annotate(_destination=value), "_destination")
        return (
            {link.job.rows.parse_key(getattr(value, "pk", value))} if value is not None else set()
        )

    def _matching(self, objects: list[TouchingT], names: Collection[str]) -> models.QuerySet[Any]:
        rows = models.QuerySet[Any](self.model)
        for name in names:
            field = self.model._meta.pk if name == "pk" else self.model._meta.get_field(name)
            values = {getattr(item, field.attname) for item in objects}  # type: ignore[union-attr]
            rows = rows.filter(one_of(name, values - {None}))
        return rows

    def _adopt_new_sources(self) -> None:
        """Find the new rows by their lack of a derived row, as Django is not told their keys."""
        for link in links_of(self.model):
            if link.is_source:
                touch(link.job, link.keys_in(without_derived_row(link.job)))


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
    for link in links_of(type(instance)):
        link.before_delete(_stored(type(instance), instance.pk))


def _on_cascade(instance: Touching, **_: Any) -> None:
    for link in links_of(type(instance)):
        if not link.is_handled(instance):
            link.before_delete(_stored(type(instance), instance.pk))


@receiver(class_prepared)
def _watch_deletions(sender: type[models.Model], **_: Any) -> None:
    """Hear of the deletions that reach a model from its parents, past its own `delete`."""
    if not issubclass(sender, Touching) or not isinstance(sender.touches, dict):
        return
    for field in sender._meta.fields:
        if not isinstance(field, models.ForeignKey):
            continue
        is_key = {job: key in (field.name, field.attname) for job, key in sender.touches.items()}
        if field.remote_field.on_delete is not models.CASCADE:
            for job in filter(is_key.get, is_key):
                lazy_related_operation(
                    partial(_watch_source, job), sender, field.remote_field.model
                )
        # A listener costs the model its fast deletes. A row that goes with its owner needs none.
        elif not all(is_key.values()):
            pre_delete.connect(_on_cascade, sender=sender)


def _watch_source(job: str, _: type[models.Model], source: type[models.Model]) -> None:
    def on_delete(instance: models.Model, **_: Any) -> None:
        note(job, "deleted", {instance.pk})

    # A source that is `Touching` notes its own deletion.
    if not (issubclass(source, Touching) and job in source.touches):
        pre_delete.connect(on_delete, sender=source, weak=False, dispatch_uid=f"recalc {job}")

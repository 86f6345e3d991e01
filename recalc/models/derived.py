"""The abstract base of a derived model: one row of results for each source row."""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, TypeVar

from django.db import connections, models
from django.db.backends.utils import truncate_name
from django.db.models.signals import class_prepared, pre_save
from django.dispatch import receiver

from recalc.compat.django import add_indexes
from recalc.errors import FrozenError
from recalc.states import FAILED, PENDING, Lane, State

DerivedT = TypeVar("DerivedT", bound="Derived")


class DerivedQuerySet(models.QuerySet[DerivedT]):
    def pending(self) -> "DerivedQuerySet[DerivedT]":
        return self.filter(PENDING)

    def failed(self) -> "DerivedQuerySet[DerivedT]":
        """Rows that failed for good and that a retry would run again."""
        return self.filter(FAILED, frozen=False)

    def update(self, **kwargs: Any) -> int:
        if self.filter(frozen=True).exists():
            raise FrozenError("A frozen result cannot be changed.")
        # Filtered again, for a row that is frozen between the two statements.
        return models.QuerySet.update(self.filter(frozen=False), **kwargs)

    def delete(self) -> NoReturn:
        raise TypeError("A derived row is deleted only with its source row.")

    def bulk_create(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Only the job writes a derived row. Touch its key instead.")


class Derived(models.Model):
    """Subclass this with a one-to-one primary key to the source, and the result's fields."""

    # Raised by every touch, in the edit's own transaction.
    generation = models.BigIntegerField(default=1, editable=False)
    # The generation that the stored result belongs to; 0 before the first.
    settled_generation = models.BigIntegerField(default=0, editable=False)
    # The last generation whose outcome differed from the one before.
    changed_generation = models.BigIntegerField(default=0, editable=False)
    # A failure counts only while its generation is the latest.
    parked_generation = models.BigIntegerField(default=0, editable=False)
    frozen = models.BooleanField(default=False, editable=False)
    lane = models.SmallIntegerField(default=Lane.LIVE.value, editable=False)
    stale_since_ms = models.BigIntegerField(default=0, editable=False)
    not_before_ms = models.BigIntegerField(default=0, editable=False)
    attempts = models.IntegerField(default=0, editable=False)
    crashes = models.IntegerField(default=0, editable=False)
    error = models.TextField(default="", editable=False)
    error_code = models.CharField(max_length=64, default="", editable=False)
    error_details = models.JSONField(null=True, editable=False)

    objects = DerivedQuerySet.as_manager()

    # Set by `recalc.register`: whether a change has come for a row since it was computed.
    is_outdated: ClassVar[Callable[[Any], bool]] = lambda _: False

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Only the job writes a derived row. Touch its key instead.")

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A derived row is deleted only with its source row.")

    @classmethod
    def result_fields(cls) -> list["models.Field[Any, Any]"]:
        base = Edited if issubclass(cls, Edited) else Derived
        inherited = {field.name for field in base._meta.fields}
        return [f for f in cls._meta.concrete_fields if not (f.primary_key or f.name in inherited)]

    @property
    def state(self) -> State:
        """Makes a query, as a write marks the row only through the inbox."""
        stored = State.of(self)
        if stored is State.PENDING or self.frozen or not self.is_outdated():
            return stored
        return State.PENDING


class Edited(Derived):
    """A `Derived` whose job is also told, by `on_edit`, of edits that change no result."""

    # Above the generation of the last outcome, until a run has seen the latest edit.
    edited_generation = models.BigIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        abstract = True


@receiver(class_prepared)
def _add_indexes(sender: type[models.Model], **_: Any) -> None:
    """Index the stale and failed rows. `Meta` cannot, as only the subclass names the key."""
    options = sender._meta
    if not issubclass(sender, Derived) or options.proxy:
        return
    key, prefix = options.pk.name, truncate_name(options.db_table, 23)
    by_time = ["lane", "not_before_ms", key]
    add_indexes(
        sender,
        models.Index(fields=by_time, condition=PENDING, name=f"{prefix}_stale"),
        models.Index(fields=[key], condition=FAILED, name=f"{prefix}_parked"),
    )


@receiver(class_prepared)
def _guard_against_fixtures(sender: type[models.Model], **_: Any) -> None:
    if issubclass(sender, Derived):
        pre_save.connect(_before_loading, sender)


def _before_loading(sender: type[Derived], instance: Derived, using: str, **_: Any) -> None:
    """`loaddata` goes round `save`. Its result may be old, so it counts only if it is frozen."""
    rows = sender.objects.using(using).filter(pk=instance.pk)
    stored = (rows.select_for_update() if connections[using].in_atomic_block else rows).first()
    if stored and (stored.frozen or (stored.settled_generation and not instance.frozen)):
        for field in sender._meta.concrete_fields:
            setattr(instance, field.attname, getattr(stored, field.attname))
    elif not instance.frozen:
        instance.generation = max(instance.generation, stored.generation if stored else 0) + 1

"""What declared jobs share: options, and a state table that `migrate` makes for them."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from django.apps.registry import Apps
from django.db import models
from django.db.backends.utils import truncate_name

from recalc.job import Job
from recalc.watching.paths import Model

if TYPE_CHECKING:
    from recalc.models import Derived

Input = TypeVar("Input")

STATE_TABLE_PREFIX = "recalc_state_"
MAX_TABLE_NAME = 63


class Timing(TypedDict, total=False):
    name: str
    quiet_ms: int
    max_wait_ms: int
    batch_size: int


class Options(Timing, total=False):
    ignores: Sequence[Model]
    version: str


class DeclaredJob(Job[Input]):
    source: Model
    # The source's own fields that hold the result.
    columns: Sequence[str] = ()

    def __init__(self, default_name: str, options: Timing) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(
                f"Unknown option {min(unknown)}. Use {', '.join(Options.__annotations__)}."
            )
        vars(self).update({"name": default_name, **options})
        if not re.fullmatch(r"\w+", self.name, re.ASCII):
            raise ValueError(
                f"{self.name!r} cannot name a job. Give a name= of letters and digits."
            )

    def _state_model(self, key: "models.Field[Any, Any] | None") -> type["Derived"]:
        from recalc.models import Derived

        class Meta:
            # In a registry of its own, where `makemigrations` does not look.
            apps = Apps()
            app_label = "recalc"
            db_table = truncate_name(STATE_TABLE_PREFIX + self.name, MAX_TABLE_NAME)

        body = {"__module__": __name__, "Meta": Meta, "key": _key_like(key)}
        return type("State", (Derived,), body)


def _key_like(field: "models.Field[Any, Any] | None") -> "models.Field[Any, Any]":
    """The column is named for its kind, by which `migrate` sees that the kind has changed."""
    while isinstance(field, models.ForeignKey):
        field = field.target_field
    if isinstance(field, models.IntegerField):
        return models.BigIntegerField(primary_key=True, db_column="integer_key")
    if field is None or isinstance(field, models.CharField | models.TextField):
        return models.TextField(primary_key=True, db_column="text_key")
    if isinstance(field, models.UUIDField):
        return models.UUIDField(primary_key=True, db_column="uuid_key")
    if isinstance(field, models.DateField) and not isinstance(field, models.DateTimeField):
        return models.DateField(primary_key=True, db_column="date_key")
    raise TypeError(f"The primary key {field} must be an integer, text, a UUID or a date.")

"""System checks for models whose writes would go unnoticed, or whose results cannot be stored."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.core.exceptions import FieldDoesNotExist
from django.db import models

from recalc.engine.registry import jobs
from recalc.sources import Touching, TouchingQuerySet

# A message, a hint and an id.
Fault = tuple[str, str, str]

_STORABLE = (
    *(models.BooleanField, models.IntegerField, models.DecimalField, models.FloatField),
    *(models.DateField, models.TimeField, models.DurationField, models.UUIDField),
    *(models.CharField, models.TextField, models.JSONField, models.ForeignKey),
)
_HEARD = (models.CASCADE, models.PROTECT, models.RESTRICT, models.DO_NOTHING)


@checks.register("recalc")
def check_sources_and_results(**_: Any) -> list[checks.CheckMessage]:
    found = [(job.model, fault) for job in jobs.values() for fault in result_faults(job.model)]
    for model in apps.get_models():
        if issubclass(model, Touching):
            found += [(model, fault) for fault in source_faults(model)]  # type: ignore[misc]
    return [
        checks.Error(text, hint, model, f"recalc.{code}") for model, (text, hint, code) in found
    ]


def source_faults(model: type[Touching]) -> Iterator[Fault]:
    if not isinstance(model.touches, dict) or not model.touches:
        hint = 'Map each job to the field that holds its key: touches = {"rating": "product"}.'
        yield "`touches` names no job.", hint, "E020"
        return
    for job, field in model.touches.items():
        yield from _link_faults(model, job, field)
    yield from _manager_faults(model)
    for parent in model._meta.fields:
        if isinstance(parent, models.ForeignKey):
            on_delete = parent.remote_field.on_delete
            # Django runs only the lazy ones through the model's manager.
            if on_delete not in _HEARD and not getattr(on_delete, "lazy_sub_objs", False):
                hint = "Use CASCADE, PROTECT, RESTRICT, SET_NULL, or SET with a plain value."
                yield f"The on_delete of {parent.name!r} writes without touching.", hint, "E026"


def _link_faults(model: type[Touching], job: str, name: str) -> Iterator[Fault]:
    if job not in jobs:
        known = ", ".join(jobs) or "none"
        hint = f"Import the module that registers it in AppConfig.ready(). Registered: {known}."
        yield f"`touches` names the unknown job {job!r}.", hint, "E021"
        return
    key = jobs[job].model._meta.pk
    if not isinstance(key, models.OneToOneField):
        return  # Reported as recalc.E005.
    source = key.target_field.model
    hint = f'Name a foreign key to {source.__name__}, or "pk" on {source.__name__} itself.'
    try:
        field = model._meta.pk if name == "pk" else model._meta.get_field(str(name))
    except FieldDoesNotExist:
        yield f"`touches` names the unknown field {name!r}.", hint, "E022"
        return
    if isinstance(field, models.ForeignKey) and field.target_field == key.target_field:
        holds_key = True
    elif field == model._meta.pk:
        holds_key = issubclass(model, source)
    else:
        holds_key = field in model._meta.fields and not field.is_relation
    if not holds_key:
        yield f"{name!r} does not hold a key of the job {job!r}.", hint, "E023"


def _manager_faults(model: type[Touching]) -> Iterator[Fault]:
    managers = {manager.name: manager for manager in (*model._meta.managers, model._base_manager)}
    for manager in managers.values():
        if not isinstance(manager.get_queryset(), TouchingQuerySet):
            hint = "Build it from a subclass of recalc.sources.TouchingQuerySet."
            yield f"The manager {manager.name!r} writes without touching.", hint, "E024"
    if model._base_manager.get_queryset().query.has_filters():
        hint = "Set Meta.base_manager_name to a touching manager that filters nothing."
        yield f"The base manager {model._base_manager.name!r} hides rows.", hint, "E025"


def result_faults(model: type[models.Model]) -> Iterator[Fault]:
    for field in model._meta.concrete_fields:
        if not isinstance(field, _STORABLE):
            hint = "Use a number, text, date, time, duration, UUID, boolean, JSON or foreign key."
            yield (
                f"A result cannot be stored in the {type(field).__name__} {field.name!r}.",
                hint,
                "E027",
            )

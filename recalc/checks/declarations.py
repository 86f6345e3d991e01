"""System checks for jobs whose inputs cannot be watched, or whose results cannot be stored."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, models, router

from recalc.declarations.base import DeclaredJob
from recalc.engine.registry import RegisteredJob, jobs
from recalc.sources import Touching

# A message, a hint and an id.
Fault = tuple[str, str, str]

_STORABLE = (
    *(models.BooleanField, models.IntegerField, models.DecimalField, models.FloatField),
    *(models.DateField, models.TimeField, models.DurationField, models.UUIDField),
    *(models.CharField, models.TextField, models.JSONField, models.ForeignKey),
)


@checks.register("recalc")
def check_declarations(**_: Any) -> list[checks.CheckMessage]:
    found: list[tuple[Any, Fault]] = []
    for model in apps.get_models():
        if issubclass(model, Touching):
            found += [(model, fault) for fault in source_faults(model)]
    # Each step relies on the one before.
    for faults_of in _job_faults, _dependency_faults:
        found = found or [(job.name, fault) for job in jobs.values() for fault in faults_of(job)]
    return [checks.Error(text, hint, obj, f"recalc.{code}") for obj, (text, hint, code) in found]


def _job_faults(job: RegisteredJob) -> Iterator[Fault]:
    own = job.definition
    if not (isinstance(own, DeclaredJob) or isinstance(job.model._meta.pk, models.OneToOneField)):
        hint = "Add a OneToOneField with primary_key=True and on_delete=CASCADE."
        yield "A derived model's primary key must be its source row.", hint, "E005"
        return
    try:
        watches, results = job.watches, [job.source._meta.get_field(name) for name in job.columns]
    except (ImproperlyConfigured, FieldDoesNotExist) as error:
        yield str(error), "Correct the job's fields or depends_on.", "E024"
        return
    yield from result_faults(results or job.model._meta.concrete_fields)
    if len({field.model for field in results}) > 1:
        yield "The result's fields are in different tables.", "Declare a job for each.", "E027"
    for model in {watch.model for watch in watches}:
        if router.db_for_write(model) != DEFAULT_DB_ALIAS:
            hint = "Touch the job's rows by hand when it changes, and add it to `ignores`."
            yield f"{model._meta.label} is not in the default database.", hint, "E025"


def _dependency_faults(job: RegisteredJob) -> Iterator[Fault]:
    written = {
        column for watch in job.watches for column in watch.results if not column.primary_key
    }
    for other in jobs.values():
        if other is not job and any(written & watch.results for watch in other.watches):
            yield f"{other.name} stores its result in the same field.", "Remove one.", "E028"
    if cycle := _cycle([job]):
        hint = "Name the fields that each job reads, and not the whole of a related row."
        yield f"Results depend on one another in a cycle: {' → '.join(cycle)}.", hint, "E026"


def _cycle(path: list[RegisteredJob]) -> list[str] | None:
    for _, other in path[-1].upstream():
        if other is path[0]:
            return [each.name for each in (*path, other)]
        if other not in path and (cycle := _cycle([*path, other])):
            return cycle
    return None


def source_faults(model: type[Touching]) -> Iterator[Fault]:
    if not isinstance(model.touches, dict) or not model.touches:
        hint = 'Map each job to the field that holds its key: touches = {"rating": "product"}.'
        yield "`touches` names no job.", hint, "E020"
        return
    for job, field in model.touches.items():
        yield from _link_faults(model, job, field)


def _link_faults(model: type[Touching], job: str, name: str) -> Iterator[Fault]:
    if job not in jobs:
        known = ", ".join(jobs) or "none"
        hint = f"Import the module that registers it in AppConfig.ready(). Registered: {known}."
        yield f"`touches` names the unknown job {job!r}.", hint, "E021"
        return
    if not (jobs[job].has_own_model or isinstance(jobs[job].definition, DeclaredJob)):
        return  # Reported as recalc.E005.
    source = jobs[job].source
    hint = f'Name a foreign key to {source.__name__}, or "pk" on {source.__name__} itself.'
    try:
        field = model._meta.pk if name == "pk" else model._meta.get_field(str(name))
    except FieldDoesNotExist:
        yield f"`touches` names the unknown field {name!r}.", hint, "E022"
        return
    if isinstance(field, models.ForeignKey) and field.target_field == source._meta.pk:
        holds_key = True
    elif field == model._meta.pk:
        holds_key = issubclass(model, source)
    else:
        holds_key = field in model._meta.fields and not field.is_relation
    if not holds_key:
        yield f"{name!r} does not hold a key of the job {job!r}.", hint, "E023"


def result_faults(fields: Iterable[Any]) -> Iterator[Fault]:
    for field in fields:
        if not isinstance(field, _STORABLE):
            hint = "Use a number, text, date, time, duration, UUID, boolean, JSON or foreign key."
            yield (
                f"A result cannot be stored in the {type(field).__name__} {field.name!r}.",
                hint,
                "E027",
            )
